// The connection to the server. It comes back by itself, and asks again for what went unanswered:
// the server carries out each numbered request once.
const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
const SILENCE_MS = 25_000; // the server says something every ten seconds
const STALE_MS = 60_000; // a stop or an approval this old may no longer be meant
const REFUSED = 4000;
const REVOKED = 4001;
const STOPPED = 4002;
const NEVER_REPEATED = new Set(["show", "sessions", "jobs", "bye", "drafts", "keep"]);

export class Lost extends Error {}

export class Connection {
  #transport;
  #handlers;
  #socket;
  #tab = inheritedName() ?? newName();
  #number = Date.now(); // above those of the page that had this name before
  #waiting = new Map();
  #failures = 0;
  #refusals = 0;
  #timer;
  online = false;

  // `handlers` has frame(message), connected(), offline(why), stopped() and refused().
  constructor(transport, handlers) {
    this.#transport = transport;
    this.#handlers = handlers;
    const hurry = () => !this.#socket && this.#transport && this.connect();
    addEventListener("online", hurry);
    addEventListener("visibilitychange", hurry);
    addEventListener("pagehide", () => {
      this.ask({ do: "bye" }).catch(() => {});
      inStorage((storage) => storage.setItem("tab", this.#tab));
    });
    addEventListener("pageshow", inheritedName);
  }

  connect() {
    const socket = (this.#socket = this.#transport.open(this.#tab));
    this.#expect();
    socket.onopen = async () => {
      this.online = true;
      const unanswered = [...this.#waiting.values()];
      await this.#handlers.connected();
      if (socket === this.#socket) unanswered.forEach((one) => this.#repeat(one));
    };
    socket.onmessage = ({ data }) => {
      this.#failures = this.#refusals = 0;
      this.#expect();
      this.#receive(JSON.parse(data));
    };
    socket.onclose = ({ code, reason }) => {
      this.#drop(code === REFUSED ? reason : "");
      if (code === REVOKED) this.#end(this.#handlers.refused);
      if (code === STOPPED) this.#end(this.#handlers.stopped);
    };
  }

  ask(request) {
    return new Promise((resolve, reject) => {
      if (!this.online) throw new Lost("not connected; try again in a moment");
      const id = ++this.#number;
      const text = JSON.stringify({ id, ...request });
      if (new Blob([text]).size > MAX_MESSAGE_BYTES) {
        throw new Error("a message and its files may be at most 12 MB");
      }
      this.#waiting.set(id, { id, kind: request.do, key: request.key, text, resolve, reject, at: Date.now() });
      this.#socket.send(text);
    });
  }

  #receive(message) {
    const asked = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if (message.id === undefined) this.#handlers.frame(message);
    else if (message.error) asked?.reject(new Error(message.error));
    else asked?.resolve(message);
  }

  #repeat(asked) {
    if (Date.now() - asked.at > STALE_MS) this.#giveUp(asked);
    else this.#socket.send(asked.text);
  }

  #giveUp(asked) {
    this.#waiting.delete(asked.id);
    asked.reject(new Lost("the connection was lost"));
  }

  #expect() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#drop(""), SILENCE_MS);
  }

  #drop(why) {
    const wasOnline = this.online;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
    this.online = false;
    for (const asked of this.#waiting.values()) {
      if (NEVER_REPEATED.has(asked.kind) || asked.key) this.#giveUp(asked); // the outbox repeats its own
    }
    this.#handlers.offline(why);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.connect(), Math.min(5000, 200 * 2 ** this.#failures++));
    if (!wasOnline) this.#checkSecret();
  }

  async #checkSecret() {
    const refused = await this.#transport.seemsRefused();
    this.#refusals = refused && !this.online ? this.#refusals + 1 : 0;
    if (this.#refusals >= 3 && !this.#socket) this.#end(this.#handlers.refused);
  }

  #end(tell) {
    clearTimeout(this.#timer);
    this.#transport = null;
    tell();
  }
}

// After a reload the page is the same tab to the server, and so still holds its session. The name
// is in storage only between two pages, since a duplicated tab gets a copy of that.
function inheritedName() {
  const name = inStorage((storage) => storage.getItem("tab"));
  inStorage((storage) => storage.removeItem("tab"));
  return name;
}

function newName() {
  return [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

function inStorage(work) {
  try {
    return work(sessionStorage);
  } catch {
    return null; // storage is switched off
  }
}
