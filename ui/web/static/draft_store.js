// What was typed and is not yet in a conversation. The server keeps it, as items of a scope: a
// session, or "new". The browser keeps only the changes that the server has not yet acknowledged.
//
//   draft  { text, files }                  `text` is marked, and `files` holds keys
//   file   { name, data }
//   send   { text, files, steer, session }  a message that is pending
//   card   { about, values }
//
// An edit adds an item and removes the one that it came from. So two pages that edit one draft
// overwrite nothing: both versions stay, and the next to read them shows both.
import { Lost } from "./connection.js";
import { flash } from "./dom.js";

const PAUSE_MS = 200;
const LARGE_CHARS = 100_000;

let stamp = 0;

export function newKey(kind) {
  stamp = Math.max(stamp + 1, Date.now());
  return `${kind}-${stamp}-${crypto.getRandomValues(new Uint32Array(1))[0]}`;
}

export class DraftStore {
  #connection;
  #items = new Map(); // by "scope.key"; null once removed
  #changed = new Set();
  #onTheWay = new Map();
  #read = new Set();
  #opened;
  #database;
  #timer;

  constructor(connection) {
    this.#connection = connection;
    addEventListener("visibilitychange", () => this.flush());
    addEventListener("beforeunload", (event) => {
      this.flush();
      const unsaved = [...this.#changed].some((id) => this.#items.get(id));
      if (unsaved && !(connection.online && this.#database)) event.preventDefault();
    });
  }

  // Take up the changes that an earlier page left. Without a `place`, the browser stores nothing.
  open(place) {
    if (place) this.#opened ??= this.#load(place).catch(() => {}); // storage may be switched off
    return this.#opened;
  }

  get(scope, key) {
    return this.#items.get(`${scope}.${key}`);
  }

  // Until a scope has been read, a file that one of its items names may be on the server alone.
  isWhole(scope, { files }) {
    return this.#read.has(scope) || files.every((key) => this.get(scope, key));
  }

  // Oldest first, as [key, value].
  list(scope, kind) {
    const found = [...this.#items].filter(([id, value]) => value && id.startsWith(`${scope}.${kind}-`));
    return found.map(([id, value]) => [id.slice(scope.length + 1), value]).sort(([a], [b]) => (a < b ? -1 : 1));
  }

  // `values` is by key, and null removes. All the items of the kind `replaced` are removed too.
  change(scope, values, replaced) {
    const old = replaced ? this.list(scope, replaced).map(([key]) => [key, null]) : [];
    this.#apply([...old, ...Object.entries(values)].map(([key, value]) => [`${scope}.${key}`, value]));
  }

  // Learn what the server has for these scopes.
  async read(scopes) {
    this.flush();
    const known = [...this.#items.keys()].filter((id) => {
      return this.#items.get(id) && scopes.includes(id.slice(0, id.lastIndexOf(".")));
    });
    const saved = known.filter((id) => !this.#changed.has(id));
    const { items } = await this.#connection.ask({ do: "drafts", scopes, known });
    for (const id of saved) if (!(id in items) && !this.#changed.has(id)) this.#items.delete(id);
    for (const [id, value] of Object.entries(items)) if (value && !this.#items.has(id)) this.#items.set(id, value);
    for (const scope of scopes) this.#read.add(scope);
  }

  // It does not wait for earlier replies: a line may lose those, and still carry what is sent.
  flush() {
    clearTimeout(this.#timer);
    this.#timer = null;
    if (!this.#connection.online) return;
    const small = {};
    for (const id of this.#changed) {
      const value = this.#items.get(id);
      if (this.#onTheWay.get(id) === value) continue;
      const text = value && JSON.stringify(value);
      if (text?.length > LARGE_CHARS) this.#send({ [id]: text });
      else small[id] = text;
    }
    if (Object.keys(small).length) this.#send(small);
  }

  async #send(changes) {
    const sent = Object.keys(changes).map((id) => [id, this.#items.get(id)]);
    for (const [id, value] of sent) this.#onTheWay.set(id, value);
    try {
      await this.#connection.ask({ do: "keep", changes });
      const saved = sent.filter(([id, value]) => this.#items.get(id) === value);
      for (const [id] of saved) this.#changed.delete(id);
      this.#write((table) => saved.forEach(([id]) => table.delete(id)));
    } catch (error) {
      if (!(error instanceof Lost)) flash(error.message);
    }
    for (const [id, value] of sent) if (this.#onTheWay.get(id) === value) this.#onTheWay.delete(id);
  }

  #apply(changes) {
    for (const [id, value] of changes) {
      this.#items.set(id, value);
      this.#changed.add(id);
    }
    this.#write((table) => changes.forEach((change) => table.put(change, change[0])));
    this.#timer ??= setTimeout(() => this.flush(), PAUSE_MS);
  }

  #write(work) {
    if (!this.#database) return;
    const transaction = this.#database.transaction("changes", "readwrite");
    work(transaction.objectStore("changes"));
    transaction.commit(); // now, so that a reload in the next moment does not undo it
  }

  async #load(place) {
    const opening = indexedDB.open(`drafts.${place}`);
    opening.onupgradeneeded = () => opening.result.createObjectStore("changes");
    const database = await outcome(opening);
    const left = await outcome(database.transaction("changes").objectStore("changes").getAll());
    database.onclose = () => (this.#database = null);
    this.#database = database;
    this.#apply([...left, ...[...this.#changed].map((id) => [id, this.#items.get(id)])]);
  }
}

function outcome(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
