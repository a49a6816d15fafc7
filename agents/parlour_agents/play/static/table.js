// The live table: shows the server's frames at the player's pace, stops at each score sheet, and runs the clock.

import { drawLine, drawSheet, drawTable, element } from "./draw.js";
import { Chooser, button, say } from "./moves.js";
import { goToFrontPage, showPage } from "./pages.js";
import { ignoreLatePresses, whenReleased } from "./presses.js";
import { $, call, guarded } from "./requests.js";
import { reviewButton } from "./review.js";
import { offerGames, showForm, showRules } from "./setup.js";

const LONGEST_WAIT = 7; // Many frames in a row are sped up, to take no longer than this many frames.
const NOTICE = 1500; // milliseconds for which "Too late" is shown
const SEEN = 300; // milliseconds for which Skip must have shown, before anyone can be aiming at it

let table = null; // the open game: who sits where, and the server's last answer
let frame, chooser, timer, noticeTimer;
let recent = []; // the lines since the player's last move
let skipping = false;
let clockRuns = false;
let wake = () => {};
let skipShownAt = null;
let lastAction = null; // the action in the player's last request
let slapAwaitsAnswer = false; // whether the player has slapped while the next tick was being fetched
let isFetching = false;

// The game's id is in sessionStorage. Each tab has its own sessionStorage, which survives a reload.
const path = (rest = "") => `games/${sessionStorage.game}${rest}`;
const pace = () => Number($("pace").value);
const clock = () => (table.idle === null ? 0 : Number($("clock").value));
const isOver = () => Boolean(frame?.sheet?.over);
const canRace = () => table.is_race && !table.is_out && !frame?.sheet;
const slapChoice = () => table.menu?.choices.find(({ action }) => action !== table.idle);

// A notice covers the recent lines. Without a `duration`, it stays until the player's next move.
function notify(words, duration = null) {
  clearTimeout(noticeTimer);
  Object.assign($("notice"), { textContent: words, hidden: !words });
  if (duration) noticeTimer = setTimeout(notify, duration, "");
}

function redraw(duration = 0) {
  const scrolled = $("table").querySelector(".felt")?.scrollTop;
  drawTable($("table"), table, frame, duration);
  $("table").querySelector(".felt").scrollTop = scrolled;
}

function addLines(lines) {
  recent = [...recent, ...lines].slice(-12);
  $("log").append(...lines.map((line) => drawLine(table, line)));
  $("recent").replaceChildren(...recent.map((line) => drawLine(table, line)));
  for (const id of ["log", "recent"]) $(id).scrollTop = $(id).scrollHeight;
}

function draw(next, duration) {
  frame = next;
  redraw(duration);
  addLines(frame.lines);
}

function setBusy(busy) {
  clearTimeout(timer);
  chooser = null;
  $("game").ariaBusy = busy;
  $("ask-hint").disabled = true;
  $("hint").hidden = $("sheet").hidden = true;
  $("ticker").replaceChildren();
}

function waitForOthers() {
  if (canRace()) return say("Wait for the next card.");
  skipShownAt ??= performance.now();
  $("buttons").replaceChildren(button(table.is_out ? "Skip to the end" : "Skip", skip, "aside"));
  say(table.is_out ? "You are out. The others play on." : "The others are playing.");
}

function skip() {
  skipping = true;
  wake();
}

async function show(answer) {
  const own = Object.assign(table, answer);
  const pause = pace() * Math.min(1, LONGEST_WAIT / answer.frames.length);
  for (const [index, next] of answer.frames.entries()) {
    draw(next, skipping ? 0 : Math.min(450, 0.7 * pause));
    const isLast = index === answer.frames.length - 1;
    if (skipping || !pause || (isLast && answer.menu) || !next.lines.length) continue;
    if (canRace() || !clock() || table.is_out) waitForOthers();
    await new Promise((resume) => setTimeout((wake = resume), pause));
    await whenReleased();
    if (table !== own) return;
  }
  if (!frame.sheet && !answer.menu) {
    waitForOthers();
    return send("/play", { skip: skipping });
  }
  if (skipShownAt !== null && performance.now() - skipShownAt > SEEN) ignoreLatePresses();
  skipShownAt = null;
  if (frame.sheet) showSheet();
  else offerMoves();
}

// A slap that came during a request counts on the next tick, unless its card has closed, which adds a line to the log.
async function receive(answer) {
  const hasSlapped = slapAwaitsAnswer;
  slapAwaitsAnswer = false;
  const isSameCard = answer.menu && answer.frames.every(({ lines }) => !lines.length);
  if (hasSlapped && !isSameCard) notify("Too late.", NOTICE);
  await show(answer);
  if (hasSlapped && isSameCard) slap();
}

function slap() {
  if (chooser) chooser.pick(slapChoice()?.target);
  else if (lastAction !== table.idle) return; // The player's own slap is being shown.
  else if (isFetching) slapAwaitsAnswer = true;
  else notify("Too late.", NOTICE);
}

function press(target) {
  if (chooser) chooser.pick(target);
  else if (canRace() && target === slapChoice()?.target) slap();
  else if (clock() && lastAction === table.idle && !table.is_race) notify("Too late.", NOTICE);
}

// The server refused a request because the page was out of date.
async function catchUp(error) {
  notify(error.message);
  await resume();
}

// A request may have been carried out though its answer was lost. The turn is then stale, and the table is read again.
const request = guarded(async (route, body) => {
  const own = table;
  setBusy(true);
  try {
    isFetching = true;
    const answer = await call("POST", path(route), body);
    await whenReleased();
    isFetching = false;
    if (table === own) await receive(answer);
  } catch (error) {
    isFetching = slapAwaitsAnswer = false;
    if (table !== own) return;
    if (error.status === 409) return catchUp(error);
    if (error.status === 404) leave();
    else {
      say("The request failed.", true);
      $("buttons").replaceChildren(button("Try again", () => request(route, body), "go"));
    }
    throw error;
  }
});
const send = (route, body = {}) => request(route, { turn: table.turn, ...body });

function play(action) {
  lastAction = action;
  if (action !== table.idle || !clock()) {
    recent = [];
    notify("");
  }
  send("/play", { action });
}

async function runOut() {
  const waiting = chooser;
  await whenReleased();
  if (chooser === waiting) play(table.idle);
}

function offerMoves() {
  setBusy(false);
  skipping = false;
  $("ask-hint").disabled = false;
  const extras = table.can_take_back ? [button("Take it back", () => send("/back"))] : [];
  if (clock()) extras.push(clockButton());
  chooser = new Chooser({ table, frame, menu: table.menu, extras, hidden: clock() ? table.idle : null, play });
  if (clock() && clockRuns) {
    timer = setTimeout(runOut, clock());
    $("ticker").append(element("div", { style: `animation-duration: ${clock()}ms` }));
  }
}

function clockButton() {
  const made = button(clockRuns ? "Pause" : "Start the clock", () => setClock(!clockRuns), clockRuns ? "" : "go");
  return Object.assign(made, { id: "switch-clock" });
}

function setClock(runs) {
  clockRuns = runs;
  if (chooser) offerMoves();
  else $("switch-clock")?.replaceWith(clockButton());
}

function showSheet() {
  setBusy(false);
  skipping = false;
  const goOn = (skip) => () => {
    [skipping, recent] = [skip, []];
    $("buttons").replaceChildren();
    notify("");
    send("/play", { skip });
  };
  const link = (words, properties) => element("a", { className: "button", ...properties }, words);
  let buttons = [button("Next deal", goOn(false), "go")];
  if (isOver()) {
    const watch = link("Watch the replay", { href: `api/${path("/replay.html")}`, target: "_blank", id: "replay" });
    const save = link("Save the replay", { href: `api/${path("/replay")}`, download: "replay.json" });
    const review = table.can_review ? [reviewButton(path("/review"))] : [];
    buttons = [button("Play again", playAgain, "go"), ...review, watch, save];
  } else if (table.is_out) {
    buttons = [button("Watch the rest", goOn(false)), button("Skip to the end", goOn(true), "go")];
  }
  const look = button("See the table", () => {
    const isFolded = $("sheet").classList.toggle("folded");
    look.textContent = isFolded ? "See the scores" : "See the table";
  });
  $("sheet").replaceChildren(drawSheet(table, frame.sheet));
  Object.assign($("sheet"), { hidden: false, className: "" });
  $("buttons").replaceChildren(...buttons, look);
  say(`${frame.sheet.title}.`);
  if (document.body.classList.contains("keys")) $("buttons").querySelector(".go").focus();
}

async function showGame(state) {
  [table, recent, skipping, clockRuns, skipShownAt] = [state, [], false, false, null];
  $("title").textContent = table.title;
  $("clock-row").hidden = table.idle === null;
  $("race-keys").hidden = !table.is_race;
  $("clock").value = localStorage[`clock ${table.game}`] ?? 1000 * table.tick;
  $("adviser").replaceChildren(...table.advisers.map((name) => new Option(opponentTitle(name), name)));
  $("adviser").value = ["td", "search", table.advisers[0]].find((name) => table.advisers.includes(name));
  $("who").textContent = table.seats.flatMap(({ name, agent }) => (agent ? `${name}: ${opponentTitle(agent)}` : [])).join(", ");
  $("log").replaceChildren();
  $("buttons").replaceChildren();
  showPage("game");
  setBusy(true);
  addLines(table.log);
  await show(state);
}

async function deal(choices) {
  const buttons = [...document.querySelectorAll(".go")];
  buttons.forEach((each) => (each.disabled = true));
  $("dealing").hidden = false;
  try {
    const state = await call("POST", "tables", choices);
    if (sessionStorage.game) await call("DELETE", path());
    Object.assign(sessionStorage, { game: state.id, choices: JSON.stringify(choices) });
    notify("");
    showGame(state);
  } finally {
    buttons.forEach((each) => (each.disabled = false));
    $("dealing").hidden = true;
  }
}

const playAgain = guarded(() => deal({ ...JSON.parse(sessionStorage.choices), seed: null }));

// The game stays open on the server, and the page stops showing it.
function putAside() {
  setBusy(false);
  table = frame = null;
  $("title").textContent = "Parlour";
}

function leave() {
  putAside();
  delete sessionStorage.game;
  goToFrontPage();
}

const close = guarded(async () => {
  if (table) await call("DELETE", path());
  leave();
});

const resume = guarded(async () => {
  try {
    await showGame(await call("GET", path("/table")));
  } catch (error) {
    if (error.status === 404) leave();
    throw error;
  }
});

// Shows the page that the browser's history names, after a reload or a press of Back or Forward.
async function followHistory() {
  const { page, game } = history.state ?? { page: "game" };
  const offered = catalogue.find(({ name }) => name === game);
  putAside();
  if (page === "game" && sessionStorage.game) await resume();
  else if (page === "setup" && offered) showForm(offered, deal);
  else showPage("games");
}

$("new-game").onclick = () => {
  if (!table) return goToFrontPage();
  setClock(false);
  if (isOver()) close();
  else $("confirm").showModal();
};
$("end-game").onclick = close;
$("resume").onclick = resume;
$("show-rules").onclick = guarded(() => {
  setClock(false);
  return showRules(table.game, JSON.parse(sessionStorage.choices).options);
});
$("close-side").onclick = () => $("side").classList.remove("open");
$("show-side").onclick = () => {
  setClock(false);
  $("side").classList.toggle("open");
  addLines([]);
};
document.onvisibilitychange = () => setClock(false);
onresize = () => {
  if (!table) return;
  redraw();
  chooser?.offer();
};

$("ask-hint").onclick = guarded(async () => {
  setClock(false);
  const asked = chooser;
  let chances;
  try {
    chances = await call("POST", path("/hint"), { agent: $("adviser").value, turn: table.turn });
  } catch (error) {
    if (chooser !== asked) return;
    if (error.status === 409) return catchUp(error);
    throw error;
  }
  const likeliest = chances.filter(({ chance }, index) => index < 3 && (index === 0 || chance >= 0.05));
  if (chooser !== asked) return;
  $("hint").replaceChildren(
    element("b", {}, `${opponentTitle($("adviser").value)} would`),
    ...likeliest.map(({ words, chance }) => element("div", {}, `${words} (${Math.round(100 * chance)}%)`)),
  );
  notify("");
  $("hint").hidden = false;
});
$("hint").onclick = () => ($("hint").hidden = true);
$("notice").onclick = () => notify("");

$("game").onclick = (event) => {
  const target = event.target.closest("[data-target]")?.dataset.target;
  if (target) press(target);
};
document.onpointerdown = () => document.body.classList.remove("keys");
document.onkeydown = (event) => {
  if (!table || document.querySelector("dialog[open]") || event.target.matches("select") || event.ctrlKey || event.metaKey) return;
  const legal = [...document.querySelectorAll(".legal")];
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const key = event.key.toLowerCase();
  if (key === "s") skip();
  else if (key === " " && canRace()) slap();
  else if (!chooser || event.repeat) return;
  else if (step) legal.at((legal.indexOf(event.target) + step) % legal.length)?.focus();
  else if (["enter", " "].includes(key) && legal.includes(event.target)) chooser.pick(event.target.dataset.target);
  else if (key === "escape") table.can_take_back ? send("/back") : chooser.undo();
  else if (key === "h") $("ask-hint").click();
  else if (key === "p") setClock(!clockRuns);
  else return;
  document.body.classList.toggle("keys", Boolean(step) || document.body.classList.contains("keys"));
  event.preventDefault();
};

$("pace").value = localStorage.pace ?? $("pace").value;
$("pace").onchange = () => (localStorage.pace = $("pace").value);
$("clock").onchange = () => {
  localStorage[`clock ${table.game}`] = $("clock").value;
  setClock(false);
};

let catalogue = [];
const opponentTitle = (name) => catalogue.find((game) => game.name === table.game)?.opponents[name]?.title ?? name;
guarded(async () => {
  catalogue = await call("GET", "catalogue");
  offerGames(catalogue, deal);
  onpopstate = followHistory;
  await followHistory();
})();
