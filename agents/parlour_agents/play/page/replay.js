
// The controls of a replay.

const bytes = Uint8Array.from(atob($("data").textContent), (letter) => letter.charCodeAt(0));
const game = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const pieces = game.pieces.map((each) => JSON.parse(each));
const isReviewed = game.views.some((view) => view.verdicts);
let table, frames, verdicts, timer;
let marks = []; // the marked verdicts, each with the `frame` that shows the position before its move
let now = 0;

const lastStep = () => frames.at(-1).step;
// A step may have several frames. The last shows the position from which the next move is made.
const frameAfter = (step) => frames.findLastIndex((frame) => frame.step <= step);
const nextMark = () => marks.find((mark) => mark.frame > now);
const previousMark = () => marks.findLast((mark) => mark.frame < now);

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
  moveCursor(game.curve, frame.step, lastStep());
  if (isReviewed) followReview();
  $("moves").querySelectorAll(".now").forEach((line) => line.classList.remove("now"));
  const lines = $("moves").querySelectorAll(`[data-frame="${now}"]`);
  lines.forEach((line) => line.classList.add("now"));
  if (lines[0] && !lines[0].hidden) $("moves").scrollTop = lines[0].offsetTop - $("moves").clientHeight / 2;
}

function followReview() {
  const { step } = frames[now];
  const verdict = verdicts?.find((each) => each.step <= step && step < each.step + each.length);
  showVerdict(table, game.curve, verdicts, now === frameAfter(step) && verdict);
  $("previous-mark").disabled = !previousMark();
  $("next-mark").disabled = !nextMark();
}

function listMoves() {
  const markAt = new Map(marks.map((mark) => [mark.frame, mark]));
  const items = document.createDocumentFragment();
  for (const [index, frame] of frames.entries()) {
    const drawn = frame.lines.map((line) => drawLine(table, line));
    drawn.forEach((item) => item.prepend(element("small", {}, frame.step)));
    if (markAt.has(index)) drawn.push(element("li", { className: "marked" }, drawVerdict(table, game.curve, markAt.get(index))));
    drawn.forEach((item) => (item.dataset.frame = index));
    items.append(...drawn);
  }
  $("moves").replaceChildren(items);
}

function goToMark(mark) {
  setPlaying(false);
  goTo(mark.frame);
}

function search() {
  const words = $("search").value.toLowerCase().split(/\s+/);
  for (const item of $("moves").children) item.hidden = !words.every((word) => item.textContent.toLowerCase().includes(word));
}

function takeView() {
  const [view, step] = [game.views[$("view").value], frames?.[now].step ?? 0];
  const seats = game.seats.map((seat, number) => (number === view.seat ? { ...seat, name: "You" } : seat));
  [table, frames] = [{ seats, teams: game.teams, seat: view.seat, unit: game.unit }, view.frames];
  verdicts = view.verdicts;
  marks = (verdicts ?? []).filter((verdict) => verdict.isMarked).map((verdict) => ({ ...verdict, frame: frameAfter(verdict.step) }));
  $("legend").replaceChildren(...seats.map(({ name, agent }, seat) => element("b", {}, `${seat + 1}. ${name}`, agent && `: ${agent}`)));
  $("step").max = frames.length - 1;
  drawCurve(table, game.curve, lastStep(), marks);
  listMoments(table, game.curve, view.moments, marks, goTo);
  if (isReviewed) describeReview(table, game.curve, verdicts);
  listMoves();
  search();
  goTo(frameAfter(step));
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
$("previous-mark").onclick = () => previousMark() && goToMark(previousMark());
$("next-mark").onclick = () => nextMark() && goToMark(nextMark());
$("step").oninput = () => goTo(Number($("step").value));
$("graph").onclick = ({ clientX }) => {
  const box = $("graph").getBoundingClientRect();
  goTo(frameAfter(Math.round(((clientX - box.x) / box.width) * lastStep())));
};
$("moves").onclick = ({ target }) => target.closest("li") && goTo(Number(target.closest("li").dataset.frame));
// On a phone the table is above these.
for (const id of ["graph", "moments", "moves"]) $(id).addEventListener("click", () => $("table").scrollIntoView({ block: "nearest" }));
$("search").oninput = search;
$("view").onchange = takeView;
onresize = () => goTo(now);
document.onkeydown = (event) => {
  const ids = { arrowleft: "back", arrowright: "forward", home: "first", end: "last", " ": "play", n: "next-mark", p: "previous-mark" };
  const id = ids[event.key.toLowerCase()];
  if (!id || event.target.matches("#search, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  $(id).click();
};

$("seed").textContent = `Seed ${game.seed}`;
const viewName = ({ seat }) => (seat === null ? "the whole table" : `as ${game.seats[seat].name} saw it`);
$("view").replaceChildren(...game.views.map((view, index) => new Option(viewName(view), index, false, view.seat === game.viewer)));
takeView();
