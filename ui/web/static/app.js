// Joins the parts of the page, and keeps track of which session is on show.
import { Cards } from "./cards.js";
import { Composer } from "./composer.js";
import { fromMessage } from "./pasted.js";
import { $, flash, rest, update } from "./dom.js";
import { Connection, Lost } from "./connection.js";
import { Jobs, Sessions } from "./lists.js";
import { Transcript } from "./transcript.js";
import { hasNewSecret, transport } from "./transport.js";

const PAGING = { PageUp: -1, PageDown: 1 };
const shown = { session: null, tip: null, facts: {} };
let clockOffset = 0; // through a tunnel, the server's clock is another machine's
let opening = 0; // requests to show a session that are not yet answered

const connection = new Connection(transport, { frame: paint, connected, offline, refused });
const ask = (request) => connection.ask({ session: shown.session, ...request });
const transcript = new Transcript(ask);
const composer = new Composer(send);
const cards = new Cards(act);
const jobs = new Jobs(ask, act);
const sessions = new Sessions((request) => connection.ask(request));

function refused() {
  $("app").hidden = true;
  $("locked").hidden = false;
}

function offline(why) {
  $("offline").textContent = why ? `Not connected: ${why}.` : "Not connected. Trying again…";
  $("offline").hidden = false;
}

async function connected() {
  await show(location.hash.slice(1) || shown.session);
  $("offline").hidden = connection.online; // not sooner: after a crash, what is in sight is not yet true
  sessions.refresh();
}

async function show(session, move = false) {
  const again = session !== null && session === shown.session;
  const known = again ? { tip: shown.tip, unsaved: shown.tip === null } : {};
  opening++;
  try {
    await connection.ask({ do: "show", session, move, ...known });
  } catch (error) {
    if (error instanceof Lost) return;
    flash(error.message);
    remember();
    if (session !== "new" && (again || shown.session === null)) await show("new");
  } finally {
    opening--;
  }
}

// A session with no message is not saved, so there is nothing for a reload to come back to.
function remember() {
  history.replaceState(null, "", shown.tip === null ? location.pathname : `#${shown.session}`);
}

function paint(frame) {
  if (frame.error) flash(frame.error);
  if (!frame.session) return;
  const turned = frame.session !== shown.session;
  const moved = turned || (frame.tip === null) !== (shown.tip === null);
  if (turned) {
    composer.turnTo(frame.session, { fromNew: shown.tip === null, toNew: frame.tip === null });
    sessions.mark(frame.session);
  }
  Object.assign(shown, { session: frame.session, tip: frame.tip });
  clockOffset = frame.now - Date.now() / 1000;
  if (moved && !opening) remember();
  if ("facts" in frame) follow(frame.facts);
  if ("status" in frame) update($("status"), frame.status);
  if ("cards" in frame) cards.paint(frame.cards);
  transcript.paint(frame);
  tick();
  if (turned) rest();
}

function follow(facts) {
  const before = shown.facts;
  shown.facts = facts;
  document.title = `${facts.waiting ? "● " : facts.running ? "… " : ""}${facts.title} · Reprise`;
  $("title").textContent = facts.title;
  $("where").textContent = [facts.model, facts.folder].filter(Boolean).join(" · ");
  $("workspace").textContent = facts.folder;
  Object.assign($("sandbox"), { textContent: facts.sandbox, hidden: !facts.sandbox });
  const writing = document.activeElement === $("text");
  composer.follow(facts);
  if (facts.writable !== before.writable && (writing || document.activeElement === $("scroller"))) rest();
  jobs.follow(facts);
  if (before.running && !facts.running) $("spoken").textContent = "The turn has ended";
  if (["title", "running", "waiting"].some((key) => before[key] !== facts[key])) sessions.refresh();
}

function tick() {
  const now = Date.now() / 1000 + clockOffset;
  for (const clock of $("status").querySelectorAll("time")) {
    const { since, until } = clock.dataset;
    const seconds = Math.max(0, since ? Math.floor(now - since) : Math.ceil(until - now));
    const minutes = Math.floor(seconds / 60);
    let span = seconds < 60 ? `${seconds}s` : `${minutes}m ${seconds % 60}s`;
    if (minutes >= 60) span = `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
    clock.textContent = since ? span : `in ${span}`;
  }
}

async function send(request) {
  const { session } = shown;
  transcript.follow();
  const reply = await ask(request);
  const { note, question, opened, returned, link: risky } = reply;
  if (question) return confirm(question.text) && send({ ...request, agreed: question.digest });
  if (returned?.length) {
    const to = opened?.unsaved ? "new" : (opened?.session ?? session);
    composer.handBack(to, returned.map(fromMessage));
  }
  if (opened) location.hash = opened.session;
  if (reply.jobs) jobs.open();
  if (note) flash(note, "note");
  if (!risky) return;
  if (!confirm(`${risky.warning}. Send that file?`)) throw new Error("The message was not sent");
  return send({ ...request, links: [...(request.links ?? []), risky.target] });
}

async function act(request) {
  const { session } = shown;
  try {
    const { returned } = await ask(request);
    if (returned) composer.handBack(session, returned.map(fromMessage));
  } catch (error) {
    flash(error.message);
    composer.follow(shown.facts);
  }
}

function startAnew() {
  sessions.slide(false);
  location.hash = "new";
}

$("new").onclick = startAnew;
$("mode").onchange = () => act({ do: "mode", mode: $("mode").value });
$("sheet").addEventListener("click", ({ target }) => {
  const text = target.closest(".notice button")?.dataset.line;
  if (text) send({ do: "send", text }).catch((error) => flash(error.message));
});
$("dock").addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-do]");
  if (!button) return;
  const action = button.dataset.do;
  if (action === "take_over") flash("Asking for the session…", "note");
  if (action === "reopen" || action === "move") await show(shown.session, action === "move");
  else await act({ do: action });
  if (action === "take_over" && $("flash").className === "note") flash("");
  rest();
});
addEventListener("hashchange", () => {
  flash("");
  if (hasNewSecret()) location.reload();
  else show(location.hash.slice(1) || null);
});
addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing || $("jobs").open) return;
  const alt = event.altKey && !event.ctrlKey && event.code;
  const { running, writable } = shown.facts;
  if ((event.ctrlKey || event.metaKey) && event.key === "k") sessions.search();
  else if (alt === "KeyN" && isShortcut(event)) startAnew();
  else if (alt === "KeyJ" && isShortcut(event)) jobs.open();
  else if (alt === "KeyA" && isShortcut(event)) cards.focus();
  else if (event.key in PAGING && isResting(event.target)) transcript.turnPage(PAGING[event.key]);
  else if (event.key === "Escape" && running && writable) act({ do: "stop" });
  else return;
  event.preventDefault();
});

// A draft that is too long for its box needs the paging keys itself.
function isResting(target) {
  return target === document.body || (target === $("text") && target.scrollHeight <= target.clientHeight + 1);
}

// On a Mac, alt with a letter types another one, which a text box should get.
function isShortcut(event) {
  return /^[a-z]$/.test(event.key) || !event.target.matches("textarea, input");
}

setInterval(tick, 500);
$("app").hidden = !transport;
$("locked").hidden = Boolean(transport);
if (transport) connection.connect();
