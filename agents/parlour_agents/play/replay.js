// The controls of a replay. The page puts draw.js before this file, in one script.

const $ = (id) => document.getElementById(id);
const INKS = ["#ffd257", "#58c2ff", "#ff8a80", "#9be7b0", "#d7a8ff", "#ffffff", "#ffab5e"];
const MOMENTS = 4;
const bytes = Uint8Array.from(atob($("data").textContent), (letter) => letter.charCodeAt(0));
const game = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const pieces = game.pieces.map((each) => JSON.parse(each));
let table, frames, timer;
let now = 0;

// Partners share a colour, since their lines on the graph would hide each other.
const teamNumber = (seat) => game.teams.indexOf(teamOf(game, seat));
const ink = (seat) => INKS[teamNumber(seat) % INKS.length];

function unpacked(frame) {
  const scene = Object.fromEntries(Object.entries(frame.scene).map(([name, number]) => [name, pieces[number]]));
  return { ...frame, scene: { ...scene, seats: scene.seats.map((number) => pieces[number]) } };
}

function goTo(index) {
  const [before, last] = [now, frames.length - 1];
  now = Math.max(0, Math.min(index, last));
  const frame = unpacked(frames[now]);
  drawTable($("table"), table, frame, now === before + 1 ? Math.min(450, 0.7 * $("speed").value) : 0);
  const look = element("button", { onclick: () => $("sheet").classList.toggle("folded") }, "See the table");
  $("sheet").replaceChildren(frame.sheet ? drawSheet(table, frame.sheet) : "", look);
  Object.assign($("sheet"), { hidden: !frame.sheet, className: "" });
  $("recent").replaceChildren(...frame.lines.map((line) => drawLine(table, line)));
  $("step").value = now;
  $("count").textContent = `Step ${frame.step} of ${frames[last].step}`;
  $("cursor").setAttribute("d", `M${(100 * now) / Math.max(1, last)} 0v100`);
  $("moves").querySelectorAll(".now").forEach((line) => line.classList.remove("now"));
  const lines = $("moves").querySelectorAll(`[data-frame="${now}"]`);
  lines.forEach((line) => line.classList.add("now"));
  if (lines[0] && !lines[0].hidden) $("moves").scrollTop = lines[0].offsetTop - $("moves").clientHeight / 2;
}

function drawGraph() {
  const totals = table.seats.map(() => 0);
  const points = frames.map((frame) => {
    frame.lines.forEach((line) => Object.entries(line.gains).forEach(([seat, amount]) => (totals[seat] += amount)));
    return frame.sheet?.over ? frame.sheet.totals : [...totals];
  });
  const [low, high] = [Math.min, Math.max].map((most) => points.reduce((found, each) => most(found, ...each), 0));
  const height = (total) => 95 - (90 * (total - low)) / (high - low || 1);
  const paths = table.seats.map((_, seat) => {
    const steps = points.map((each, index) => `H${(100 * index) / Math.max(1, points.length - 1)}V${height(each[seat])}`);
    return `<path d="M0 ${height(points[0][seat])}${steps.join("")}" stroke="${ink(seat)}" stroke-dasharray="${teamNumber(seat) < INKS.length ? "" : "4 3"}"/>`;
  });
  $("graph").innerHTML = `${paths.join("")}<path id="cursor" stroke="#fff8"/>`;
  $("scale").textContent = `Each player's score, from ${+low.toFixed(2)} to ${+high.toFixed(2)}. Click the graph to jump.`;
}

function listMoves() {
  const lines = frames.flatMap((frame, index) => frame.lines.map((line) => ({ line, index, step: frame.step })));
  const items = document.createDocumentFragment();
  for (const { line, index, step } of lines) {
    const item = drawLine(table, line);
    item.prepend(element("small", {}, step));
    item.dataset.frame = index;
    items.append(item);
  }
  $("moves").replaceChildren(items);
  const swing = ({ line }) => Math.max(0, ...Object.values(line.gains).map(Math.abs));
  const biggest = lines.filter((each) => each.step && swing(each)).reverse().sort((a, b) => swing(b) - swing(a)).slice(0, MOMENTS);
  const jump = ({ line, index, step }) => element("button", { onclick: () => goTo(index), title: line.text }, `Step ${step}: ${line.text}`);
  $("moments").replaceChildren(biggest.length ? element("small", {}, "Largest changes in the score") : "", ...biggest.sort((a, b) => a.index - b.index).map(jump));
}

function search() {
  const words = $("search").value.toLowerCase().split(/\s+/);
  for (const item of $("moves").children) item.hidden = !words.every((word) => item.textContent.toLowerCase().includes(word));
}

function takeView() {
  const [view, step] = [game.views[$("view").value], frames?.[now].step ?? 0];
  const seats = game.seats.map((seat, number) => (number === view.seat ? { ...seat, name: "You" } : seat));
  [table, frames] = [{ seats, teams: game.teams, seat: view.seat, unit: game.unit }, view.frames];
  const played = ({ name, agent }, seat) => element("b", { style: `color: ${ink(seat)}` }, `${seat + 1}. ${name}`, agent && `: ${agent}`);
  $("legend").replaceChildren(...seats.map(played));
  $("step").max = frames.length - 1;
  drawGraph();
  listMoves();
  search();
  goTo(frames.findLastIndex((frame) => frame.step <= step));
}

function setPlaying(plays) {
  clearTimeout(timer);
  const advance = () => {
    goTo(now + 1);
    setPlaying(now < frames.length - 1);
  };
  timer = plays && setTimeout(advance, $("speed").value * (frames[now].sheet ? 3 : 1));
  $("play").textContent = plays ? "Pause" : "Play";
}

$("play").onclick = () => {
  if (!timer && now === frames.length - 1) goTo(0);
  setPlaying(!timer);
};
$("first").onclick = () => goTo(0);
$("back").onclick = () => goTo(now - 1);
$("forward").onclick = () => goTo(now + 1);
$("last").onclick = () => goTo(Infinity);
$("step").oninput = () => goTo(Number($("step").value));
$("graph").onclick = ({ clientX }) => {
  const box = $("graph").getBoundingClientRect();
  goTo(Math.round(((clientX - box.x) / box.width) * (frames.length - 1)));
};
$("moves").onclick = ({ target }) => target.closest("li") && goTo(Number(target.closest("li").dataset.frame));
// On a phone the table is above these.
for (const id of ["graph", "moments", "moves"]) $(id).addEventListener("click", () => $("table").scrollIntoView({ block: "nearest" }));
$("search").oninput = search;
$("view").onchange = takeView;
onresize = () => goTo(now);
document.onkeydown = (event) => {
  const id = { ArrowLeft: "back", ArrowRight: "forward", Home: "first", End: "last", " ": "play" }[event.key];
  if (!id || event.target.matches("#search, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  $(id).click();
};

$("seed").textContent = `Seed ${game.seed}`;
const viewName = ({ seat }) => (seat === null ? "the whole table" : `as ${game.seats[seat].name} saw it`);
$("view").replaceChildren(...game.views.map((view, index) => new Option(viewName(view), index, false, view.seat === game.viewer)));
takeView();
