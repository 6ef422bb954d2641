// Joins the parts of the page, and keeps track of which session is on show.
import { Cards } from "./cards.js";
import { Composer } from "./composer.js";
import { Controls } from "./controls.js";
import { $, flash, rest, update } from "./dom.js";
import { Connection, Lost } from "./connection.js";
import { DraftStore } from "./draft_store.js";
import { Outbox } from "./outbox.js";
import { Jobs, Sessions } from "./lists.js";
import { Mentions } from "./mentions.js";
import { Panel } from "./panel.js";
import { RunningWork } from "./running.js";
import { Transcript } from "./transcript.js";
import { hasNewSecret, transport } from "./transport.js";
import { VERSION } from "./version.js"; // made by site.py

const PAGING = { PageUp: -1, PageDown: 1 };
const shown = { session: null, tip: null, facts: {} };
let clockOffset = 0; // through a tunnel, the server's clock is another machine's
let opening = 0; // requests to show a session that are not yet answered
let served = {}; // the answer to the last of them: the `session`, and the `place` of its drafts

const connection = new Connection(transport, { frame: paint, connected, offline, stopped, refused });
const ask = (request) => connection.ask({ session: shown.session, ...request });
const transcript = new Transcript(ask);
const drafts = new DraftStore(connection);
const composer = new Composer(drafts, (scope, message) => outbox.add(scope, message));
const outbox = new Outbox(drafts, {
  shown: () => (isSettled() ? { scope: ownScope(), session: shown.session, writable: shown.facts.writable } : { scope: composer.scope }),
  send,
  show: (session) => show(session, { unsaved: true }),
  handBack: (scope, key) => composer.handBack(scope, key),
});
const cards = new Cards(act, drafts);
const jobs = new Jobs(ask, act);
const sessions = new Sessions((request) => connection.ask(request));
const panel = new Panel();
const controls = new Controls(ask, runCommand, panel);
const runningWork = new RunningWork(ask, panel, drafts);
const mentions = new Mentions(ask);

function refused() {
  panel.close();
  $("app").hidden = true;
  $("locked").hidden = false;
}

function offline(why) {
  $("offline").textContent = why ? `Not connected: ${why}.` : "Not connected. Trying again…";
  $("offline").hidden = false;
  outbox.deliver();
}

function stopped() {
  $("offline").textContent = "Reprise has stopped serving this page. To go on, run /web or reprise web, and open the new address.";
}

async function connected() {
  // Pending messages go out before the page turns to a session that was picked meanwhile.
  if (shown.session !== null && wanted() !== shown.session) await show(shown.session, { inPassing: true });
  await show(wanted());
  $("offline").hidden = connection.online; // not sooner: after a crash, what is in sight is not yet true
  sessions.refresh();
}

function wanted() {
  return location.hash.slice(1) || history.state?.session || null;
}

// Whether the server, the conversation in sight and the box are all at one session.
function isSettled() {
  return connection.online && !opening && served.session === shown.session;
}

async function show(session, { move = false, unsaved = false, inPassing = false } = {}) {
  const again = session !== null && session === shown.session;
  const tip = again ? shown.tip : null;
  unsaved ||= again ? tip === null : history.state?.session === session && !location.hash;
  if (session !== null && !again) composer.turnTo(unsaved ? "new" : session); // for what is typed meanwhile
  opening++;
  try {
    served = await connection.ask({ do: "show", session, move, tip, unsaved });
    $("mismatch").hidden = served.version === VERSION;
    await drafts.open(served.place);
  } catch (error) {
    if (error instanceof Lost) return void (served = {});
    flash(error.message);
    if (session !== "new" && (again || shown.session === null)) await show("new");
  } finally {
    opening--;
  }
  if (inPassing) outbox.deliver();
  else settle();
}

// A session with no message is not saved, so its id stays out of the address, and its draft is
// that of the next such session.
function ownScope() {
  return shown.tip === null ? "new" : shown.session;
}

// Bring the address and the box in line with the session in sight.
async function settle() {
  if (!isSettled()) return;
  // If the session is the same and its scope is not, it has just been saved.
  const [from, to] = [history.state?.session === shown.session ? composer.scope : ownScope(), ownScope()];
  const state = { session: shown.session, place: served.place };
  history.replaceState(state, "", shown.tip === null ? location.pathname : `#${shown.session}`);
  composer.carry(from, to);
  turnBox(to);
  await readDrafts();
  if (composer.scope === to) composer.carry(from, to); // what only the server had
  composer.restore();
}

function turnBox(scope) {
  composer.turnTo(scope);
  outbox.deliver();
}

async function readDrafts() {
  await drafts.read(["new", composer.scope]).catch(() => {}); // the next connection reads them
  showDrafts();
}

function showDrafts() {
  composer.restore();
  cards.restore();
  outbox.deliver();
}

function paint(frame) {
  if (frame.error) flash(frame.error);
  if (!frame.session) return;
  const turned = frame.session !== shown.session;
  const moved = turned || (frame.tip === null) !== (shown.tip === null);
  if (turned) {
    sessions.mark(frame.session);
    panel.close();
    mentions.close();
  }
  Object.assign(shown, { session: frame.session, tip: frame.tip });
  clockOffset = frame.now - Date.now() / 1000;
  if (moved) settle();
  if ("facts" in frame) follow(frame.facts);
  if ("status" in frame) update($("status"), frame.status);
  if ("cards" in frame) cards.paint(frame.cards, frame.session);
  if (moved || "facts" in frame) outbox.deliver();
  if ("outcome" in frame) update($("outcome"), frame.outcome);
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
  controls.follow(facts);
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
  transcript.follow();
  const { session } = shown;
  const reply = await ask(request);
  const risky = reply.link;
  if (!risky) return present(reply, session);
  if (!confirm(`${risky.warning}. Send that file?`)) throw new Error("The message was not sent");
  return send({ ...request, links: [...(request.links ?? []), risky.target] });
}

async function runCommand(request) {
  const { session } = shown;
  const reply = await ask(request);
  if (!reply.panel) panel.close();
  present(reply, session);
}

// What a command that ran in `session` has to show.
function present(reply, session) {
  const { note, opened, returned } = reply;
  if (reply.panel && session === shown.session) panel.show(reply.panel.title, reply.panel.html);
  if (reply.running) runningWork.open();
  if (opened) {
    composer.carry(composer.scope, opened.unsaved ? "new" : opened.session); // it was typed meanwhile
    history.pushState({ session: opened.session }, "", opened.unsaved ? location.pathname : `#${opened.session}`);
    show(opened.session);
  }
  if (returned) readDrafts();
  if (reply.jobs) jobs.open();
  if (note) flash(note, "note");
  return reply;
}

async function act(request) {
  try {
    if ((await ask(request)).returned) await readDrafts();
    return true;
  } catch (error) {
    flash(error.message);
    composer.follow(shown.facts);
  }
}

function startAnew() {
  sessions.slide(false);
  location.hash = "new";
  turnBox("new");
  rest();
}

$("new").onclick = startAnew;
$("mode").onchange = () => act({ do: "mode", mode: $("mode").value });
$("running").onclick = () => sessions.slide(false);
$("dock").addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-do]");
  if (!button) return;
  const action = button.dataset.do;
  if (action === "take_over") flash("Asking for the session…", "note");
  if (action === "reopen" || action === "move") await show(shown.session, { move: action === "move" });
  else await act({ do: action });
  if (action === "take_over" && $("flash").className === "note") flash("");
  rest();
});
addEventListener("hashchange", () => {
  flash("");
  if (hasNewSecret()) location.reload();
  else show(wanted());
});
addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  const alt = event.altKey && !event.ctrlKey && event.code;
  const { running, writable } = shown.facts;
  if ((event.ctrlKey || event.metaKey) && event.key === "k") sessions.search();
  else if (alt === "KeyN" && isShortcut(event)) startAnew();
  else if (alt === "KeyJ" && isShortcut(event)) jobs.open();
  else if (alt === "KeyA" && isShortcut(event)) cards.focus();
  else if (event.key in PAGING && isResting(event.target)) transcript.turnPage(PAGING[event.key]);
  else if (event.key === "Escape" && !event.repeat && running && writable) act({ do: "stop" });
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
if (transport) {
  // After a reload, what was typed is in sight even while the line is down.
  drafts.open(history.state?.place)?.then(showDrafts);
  if (wanted()) turnBox(location.hash.slice(1) || "new");
  connection.connect();
  // A relay takes some seconds to say that nobody is there.
  setTimeout(() => {
    if (connection.online || $("offline").textContent) return;
    Object.assign($("offline"), { textContent: "Connecting…", hidden: false });
  }, 1000);
}
