// The browser table. The server draws; this page only shows pictures and turns clicks into moves.
// Each legal move has a gesture: the targets to click, in order. A target that is not on the table is a button.

import { element, fill, setUpForm } from "./setup.js";

const $ = (id) => document.getElementById(id);
const phone = matchMedia("(max-width: 700px)");
const SUITS = { C: "♣ clubs", D: "♦ diamonds", H: "♥ hearts", S: "♠ spades" };
const NOUNS = { card: "a card", rank: "a card", suit: "a suit", seat: "a player", place: "a card to draw", pile: "a pile" };

let view = null; // the server's last answer
let picks = [];
let busy = false;
let usingKeys = false;

async function call(method, path, body) {
  const response = await fetch(`api/${path}${phone.matches ? "?narrow" : ""}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// Each tab has its own sessionStorage, which survives a reload.
const gamePath = () => `games/${sessionStorage.game}`;

const guarded = (task) => async (...given) => {
  $("error").hidden = true;
  try {
    await task(...given);
  } catch (error) {
    Object.assign($("error"), { hidden: false, textContent: error.message });
    if (error.status === 404) showSetup();
    else if (view) await call("GET", gamePath()).then(show, () => {});
  }
};

function showSetup() {
  delete sessionStorage.game;
  view = null;
  $("game").hidden = $("new-game").hidden = true;
  $("setup").hidden = false;
}

function setBusy(now) {
  busy = now;
  $("game").ariaBusy = now;
  $("ask-hint").disabled = now || Boolean(view?.result);
  if (now) {
    $("buttons").replaceChildren();
    $("hint").replaceChildren();
    $("prompt").textContent = "Playing…";
  }
}

function addToLog(...lines) {
  $("log").append(...lines.filter(Boolean).map((line) => element("li", {}, line)));
  $("log").scrollTop = $("log").scrollHeight;
}

async function show(answer) {
  view = answer;
  $("setup").hidden = true;
  $("game").hidden = $("new-game").hidden = false;
  $("opponents").textContent = answer.opponents.join(", ");
  fill($("adviser"), answer.advisers);
  setBusy(true);
  for (const frame of answer.frames.slice(0, -1)) {
    if ($("pace").value === "0") break;
    $("table").innerHTML = frame.table;
    addToLog(frame.words);
    await new Promise((resume) => setTimeout(resume, $("pace").value));
    if (view !== answer) return;
  }
  $("table").innerHTML = answer.table;
  $("log").replaceChildren();
  addToLog(...answer.log);
  Object.assign($("replay"), { hidden: !answer.result, href: `api/${gamePath()}/replay` });
  picks = [];
  setBusy(false);
  offerMoves();
}

const openMoves = () => view.moves.filter((move) => picks.every((pick, index) => move.gesture[index] === pick));

function caption(target) {
  const [, kind, what = kind] = target.match(/^([^:]*)(?::(.*))?$/s);
  return { suit: SUITS[what], seat: `player_${what}`, rank: what === "T" ? "10" : what }[kind] ?? what;
}

function offerMoves() {
  const next = new Set(openMoves().map((move) => move.gesture[picks.length]));
  const buttons = new Set(next);
  for (const shape of $("table").querySelectorAll("[data-target]")) {
    const { target } = shape.dataset;
    buttons.delete(target);
    shape.classList.toggle("legal", next.has(target));
    shape.classList.toggle("picked", picks.includes(target));
    for (const [name, value] of Object.entries({ tabindex: 0, role: "button", "aria-label": caption(target) })) {
      if (next.has(target)) shape.setAttribute(name, value);
      else shape.removeAttribute(name);
    }
  }
  $("buttons").replaceChildren();
  for (const target of buttons) {
    const button = element("button", { className: "legal" }, caption(target));
    button.dataset.target = target;
    $("buttons").append(button);
  }
  if (picks.length) $("buttons").append(element("button", { onclick: undoPicks }, "undo"));
  const nouns = new Set([...next].map((target) => NOUNS[target.split(":")[0]]).filter(Boolean));
  $("prompt").textContent = view.result || (nouns.size ? `Choose ${[...nouns].join(" or ")}.` : "Your move:");
  if (usingKeys) document.querySelector(".legal")?.focus();
}

function undoPicks() {
  picks = [];
  offerMoves();
}

const pick = guarded(async (target) => {
  const startsAMove = view.moves.some((move) => move.gesture[0] === target);
  if (openMoves().some((move) => move.gesture[picks.length] === target)) picks.push(target);
  else if (startsAMove) picks = [target];
  else return;
  const open = openMoves();
  // A lone way to go on is taken at once, unless it is a word that the player should see first.
  if (open.length > 1 || open[0].gesture[picks.length]?.startsWith("say:")) return offerMoves();
  setBusy(true);
  await show(await call("POST", `${gamePath()}/move`, { turn: view.turn, action: open[0].action }));
});

$("game").onclick = (event) => {
  const target = event.target.closest("[data-target]")?.dataset.target;
  if (target && !busy) pick(target);
};
document.onpointerdown = () => (usingKeys = false);

document.onkeydown = (event) => {
  if (!view || $("rules").open || event.target.matches("select, input") || event.ctrlKey || event.metaKey) return;
  usingKeys = true;
  const legal = [...document.querySelectorAll(".legal")];
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (busy) return;
  if (step) legal.at((legal.indexOf(event.target) + step) % legal.length)?.focus();
  else if (["Enter", " "].includes(event.key) && legal.includes(event.target)) pick(event.target.dataset.target);
  else if (event.key === "Escape") undoPicks();
  else if (event.key.toLowerCase() === "h") $("ask-hint").click();
  else return;
  event.preventDefault();
};

$("ask-hint").onclick = guarded(async () => {
  const asked = view;
  const chances = await call("POST", `${gamePath()}/hint`, { agent: $("adviser").value });
  if (view !== asked) return;
  const row = ({ name, chance }) =>
    element("li", {}, element("meter", { value: chance }), `${Math.round(100 * chance)}% ${name}`);
  $("hint").replaceChildren(...chances.filter(({ chance }, index) => index < 5 && (index === 0 || chance >= 0.005)).map(row));
});

$("show-rules").onclick = guarded(async () => {
  $("rules").querySelector("article").innerHTML = await call("GET", `rules/${view?.game ?? $("setup").elements.game.value}`);
  $("rules").showModal();
});

$("new-game").onclick = guarded(async () => {
  await call("DELETE", gamePath());
  showSetup();
});

const resume = guarded(async () => sessionStorage.game && show(await call("GET", gamePath())));
phone.onchange = resume;
$("pace").value = localStorage.pace ?? $("pace").value;
$("pace").onchange = () => (localStorage.pace = $("pace").value);

const readForm = setUpForm($("setup"), await call("GET", "catalogue"));
$("setup").onsubmit = guarded(async (event) => {
  event.preventDefault();
  const deal = $("setup").querySelector(".go");
  Object.assign(deal, { disabled: true, textContent: "Dealing… (a game compiles the first time)" });
  try {
    const answer = await call("POST", "games", readForm());
    sessionStorage.game = answer.id;
    $("log").replaceChildren();
    show(answer);
  } finally {
    Object.assign(deal, { disabled: false, textContent: "Deal" });
  }
});
if (sessionStorage.game) await resume();
else showSetup();
