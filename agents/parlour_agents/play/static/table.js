// The live table: shows the server's frames at the player's pace, stops at each score sheet, and runs the clock.

import { drawLine, drawSheet, drawTable, element } from "./draw.js";
import { Chooser, button, say } from "./moves.js";
import { $, call, guarded } from "./requests.js";
import { reviewButton } from "./review.js";
import { offerGames, showPage, showRules } from "./setup.js";

const LONGEST_WAIT = 7; // Many frames in a row are sped up, to take no longer than this many frames.
const DOUBLE_CLICK = 450; // milliseconds

let table = null; // the open game: who sits where, and the server's last answer
let frame, chooser, timer;
let recent = []; // the lines since the player's last move
let skipping = false;
let clockRuns = false;
let wake = () => {};

// The game's id is in sessionStorage. Each tab has its own sessionStorage, which survives a reload.
const path = (rest = "") => `games/${sessionStorage.game}${rest}`;
const pace = () => Number($("pace").value);
const clock = () => (table.idle === null ? 0 : Number($("clock").value));
const isOver = () => Boolean(frame?.sheet?.over);

function addLines(lines) {
  recent = [...recent, ...lines].slice(-12);
  $("log").append(...lines.map((line) => drawLine(table, line)));
  $("recent").replaceChildren(...recent.map((line) => drawLine(table, line)));
  for (const id of ["log", "recent"]) $(id).scrollTop = $(id).scrollHeight;
}

function draw(next, duration) {
  frame = next;
  drawTable($("table"), table, frame, duration);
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
    if (!clock() || table.is_out) waitForOthers();
    await new Promise((resume) => setTimeout((wake = resume), pause));
    if (table !== own) return;
  }
  if (frame.sheet) showSheet();
  else if (answer.menu) offerMoves();
  else {
    waitForOthers();
    await send("/play", { skip: skipping });
  }
}

// A request may have been carried out though its answer was lost. The turn is then stale, and the table is read again.
const request = guarded(async (route, body) => {
  const own = table;
  setBusy(true);
  try {
    const answer = await call("POST", path(route), body);
    if (table === own) await show(answer);
  } catch (error) {
    if (table !== own) return;
    if (error.status === 409) return resume();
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
  if (action !== table.idle || !clock()) recent = [];
  send("/play", { action });
}

function offerMoves() {
  setBusy(false);
  skipping = false;
  $("ask-hint").disabled = false;
  const extras = table.can_take_back ? [button("Take it back", () => send("/back"))] : [];
  if (clock()) extras.push(button(clockRuns ? "Pause" : "Start the clock", () => setClock(!clockRuns), clockRuns ? "" : "go"));
  chooser = new Chooser({ table, frame, menu: table.menu, extras, hidden: clock() ? table.idle : null, play });
  if (clock() && clockRuns) {
    timer = setTimeout(play, clock(), table.idle);
    $("ticker").append(element("div", { style: `animation-duration: ${clock()}ms` }));
  }
}

function setClock(runs) {
  clockRuns = runs;
  if (chooser) offerMoves();
}

function showSheet() {
  setBusy(false);
  skipping = false;
  const shownAt = performance.now();
  const once = (words, task, className) =>
    button(words, (event) => (event.detail < 2 || performance.now() - shownAt > DOUBLE_CLICK) && task(), className);
  const goOn = (skip) => () => {
    [skipping, recent] = [skip, []];
    send("/play", { skip });
  };
  const link = (words, properties) => element("a", { className: "button", ...properties }, words);
  let buttons = [once("Next deal", goOn(false), "go")];
  if (isOver()) {
    const watch = link("Watch the replay", { href: `api/${path("/replay.html")}`, target: "_blank", id: "replay" });
    const save = link("Save the replay", { href: `api/${path("/replay")}`, download: "replay.json" });
    const review = table.can_review ? [reviewButton(path("/review"))] : [];
    buttons = [once("Play again", playAgain, "go"), ...review, watch, save];
  } else if (table.is_out) {
    buttons = [once("Watch the rest", goOn(false)), once("Skip to the end", goOn(true), "go")];
  }
  const look = button("See the table", () => $("sheet").classList.toggle("folded"), "aside");
  $("sheet").replaceChildren(drawSheet(table, frame.sheet), look);
  Object.assign($("sheet"), { hidden: false, className: "" });
  $("buttons").replaceChildren(...buttons);
  say(`${frame.sheet.title}. ${frame.sheet.because}`);
  if (document.body.classList.contains("keys")) $("buttons").querySelector(".go").focus();
}

async function showGame(state) {
  [table, recent, skipping, clockRuns] = [state, [], false, false];
  $("title").textContent = table.title;
  $("clock-row").hidden = table.idle === null;
  $("clock").value = localStorage[`clock ${table.game}`] ?? 1000 * table.tick;
  $("adviser").replaceChildren(...table.advisers.map((name) => new Option(opponentTitle(name), name)));
  if (table.advisers.includes("search")) $("adviser").value = "search";
  $("who").textContent = table.seats.flatMap(({ name, agent }) => (agent ? `${name}: ${opponentTitle(agent)}` : [])).join(", ");
  $("log").replaceChildren();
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
    Object.assign(sessionStorage, { game: state.id, choices: JSON.stringify(choices) });
    showGame(state);
  } finally {
    buttons.forEach((each) => (each.disabled = false));
    $("dealing").hidden = true;
  }
}

const playAgain = guarded(() => deal({ ...JSON.parse(sessionStorage.choices), seed: null }));

function leave() {
  setBusy(false);
  delete sessionStorage.game;
  table = frame = null;
  $("title").textContent = "Parlour";
  showPage("games");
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

$("new-game").onclick = () => {
  setClock(false);
  if (table && !isOver()) $("confirm").showModal();
  else close();
};
$("end-game").onclick = close;
$("show-rules").onclick = () => {
  setClock(false);
  showRules(table.game, JSON.parse(sessionStorage.choices).options);
};
$("show-side").onclick = () => {
  setClock(false);
  $("side").classList.toggle("open");
  addLines([]);
};
document.onvisibilitychange = () => setClock(false);
onresize = () => {
  if (!table) return;
  drawTable($("table"), table, frame);
  chooser?.offer();
};

$("ask-hint").onclick = guarded(async () => {
  setClock(false);
  const asked = chooser;
  const chances = await call("POST", path("/hint"), { agent: $("adviser").value });
  const likeliest = chances.filter(({ chance }, index) => index < 3 && (index === 0 || chance >= 0.05));
  if (chooser !== asked) return;
  $("hint").replaceChildren(
    element("b", {}, `${opponentTitle($("adviser").value)} would`),
    ...likeliest.map(({ words, chance }) => element("div", {}, `${words} (${Math.round(100 * chance)}%)`)),
  );
  $("hint").hidden = false;
});
$("hint").onclick = () => ($("hint").hidden = true);

$("game").onclick = (event) => {
  const target = event.target.closest("[data-target]")?.dataset.target;
  if (target) chooser?.pick(target);
};
document.onpointerdown = () => document.body.classList.remove("keys");
document.onkeydown = (event) => {
  if (!table || document.querySelector("dialog[open]") || event.target.matches("select") || event.ctrlKey || event.metaKey) return;
  const legal = [...document.querySelectorAll(".legal")];
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const key = event.key.toLowerCase();
  if (key === "s") skip();
  else if (!chooser || event.repeat) return;
  else if (step) legal.at((legal.indexOf(event.target) + step) % legal.length)?.focus();
  else if (key === " " && clock() && clockRuns) chooser.pick(table.menu.choices.at(-1).target);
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
  if (sessionStorage.game) await resume();
  else showPage("games");
})();
