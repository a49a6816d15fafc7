// The form that starts a game. Its fields come from the server's catalogue.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function fill(select, values, labels = values) {
  const chosen = select.value;
  select.replaceChildren(...values.map((value, index) => new Option(labels[index], value)));
  if (values.map(String).includes(chosen)) select.value = chosen;
}

const range = (low, high) => Array.from({ length: high - low + 1 }, (_, index) => low + index);

function field(option) {
  let input = element("input");
  if (option.kind === "bool") {
    Object.assign(input, { type: "checkbox", checked: option.default });
  } else if (option.kind === "str" || option.name === "num_players") {
    input = element("select");
    fill(input, option.kind === "str" ? option.choices : range(option.low, option.high));
    input.value = option.default;
  } else if (option.kind === "tuple") {
    input.value = option.default ? JSON.stringify(option.default) : "";
  } else {
    const step = option.kind === "int" ? 1 : "any";
    Object.assign(input, { type: "number", min: option.low, max: option.high, step, value: option.default ?? "" });
  }
  input.name = option.name;
  const title = option.name === "num_players" ? "Players" : option.name;
  return element("label", {}, title, element("small", {}, option.meaning), input);
}

function valueOf(option, input) {
  if (option.kind === "bool") return input.checked;
  const text = input.value.trim();
  if (text === "") return option.default;
  if (option.kind !== "tuple") return option.kind === "str" ? text : Number(text);
  try {
    return JSON.parse(text.startsWith("[") ? text : `[${text}]`);
  } catch {
    throw new Error(`${option.name} must be a list of numbers, such as [0.5, 1].`);
  }
}

// Returns a function that reads the form as a request for a new game.
export function setUpForm(form, catalogue) {
  const fields = form.elements;
  const chosen = () => catalogue.find((game) => game.name === fields.game.value);
  let preferred = null; // games offer different opponents, so only the player's own choice carries over
  fields.opponents.onchange = () => (preferred = fields.opponents.value);

  function showSeats() {
    const seats = range(0, fields.num_players.value - 1);
    fill(fields.seat, seats, seats.map((seat) => `player_${seat}`));
  }

  function showOptions() {
    form.querySelector("#options").replaceChildren(...chosen().options.map(field));
    fill(fields.opponents, chosen().agents);
    fields.opponents.value = chosen().agents.includes(preferred) ? preferred : chosen().agents[0];
    fields.num_players.onchange = showSeats;
    showSeats();
  }

  fill(fields.game, catalogue.map((game) => game.name), catalogue.map((game) => game.title));
  fields.game.onchange = showOptions;
  showOptions();
  return () => ({
    game: fields.game.value,
    options: Object.fromEntries(chosen().options.map((option) => [option.name, valueOf(option, fields[option.name])])),
    opponents: fields.opponents.value,
    seat: Number(fields.seat.value),
    seed: fields.seed.value === "" ? null : Number(fields.seed.value),
  });
}
