// Messages that are not yet saved. Each shows as pending, and is sent until the server answers.
// Its key goes with it, by which the server takes it only once, even across a restart.
import { Lost } from "./connection.js";
import { $, flash, make, rest } from "./dom.js";
import { newKey } from "./draft_store.js";
import { toMessage, unmarked } from "./pasted.js";

const RETRY_MS = 1000;

export class Outbox {
  #store;
  #page;
  #fresh = new Set(); // keys that this page made, and whose fate this server would know
  #tried = new Set();
  #onTheWay = new Set();
  #followed = new Set();

  // `page` has shown(), send(request), show(session) and handBack(scope, key).
  // `shown()` gives the `scope` of the box, the `session` that it writes to, if that is open yet,
  // and whether it is `writable`.
  constructor(store, page) {
    this.#store = store;
    this.#page = page;
  }

  add(scope, message) {
    const key = newKey("send");
    this.#fresh.add(key);
    this.#store.change(scope, { [key]: message }, "draft");
    this.deliver();
  }

  // Send what can be sent now, and show what is pending.
  deliver() {
    const { scope, session, writable } = this.#page.shown();
    const rows = [];
    let canSend = Boolean(session && writable);
    for (const from of new Set(["new", scope])) {
      for (const [key, message] of this.#store.list(from, "send")) {
        const to = message.session ?? (from === scope ? session : undefined);
        const isHere = session ? to === session : from === scope || to === scope;
        if (isHere) canSend &&= this.#store.isWhole(from, message); // later ones wait for it
        if (isHere && canSend) this.#send(from, key, { ...message, session });
        if (isHere) rows.push(this.#row(from, key, message));
        else if (from === scope && !this.#onTheWay.has(key) && !this.#followed.has(key)) {
          // A first message belongs to the session that it was tried on, where it may be saved.
          this.#followed.add(key);
          this.#page.show(to);
        }
      }
    }
    $("pending").replaceChildren(...rows);
  }

  async #send(scope, key, message) {
    if (this.#onTheWay.has(key)) return;
    this.#onTheWay.add(key);
    this.#tried.add(key);
    if (!this.#store.get(scope, key).session) this.#store.change(scope, { [key]: message });
    this.#store.flush();
    const { text, steer, session } = message;
    const files = message.files.map((file) => this.#store.get(scope, file)).filter(Boolean);
    const again = !this.#fresh.has(key);
    try {
      const reply = await this.#page.send({ do: "send", session, key, again, ...toMessage(text), steer, files });
      if (reply?.unsure) {
        this.#fresh.delete(key);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      } else this.#store.change(scope, Object.fromEntries([key, ...message.files].map((one) => [one, null])));
    } catch (error) {
      if (!(error instanceof Lost)) {
        flash(error.message);
        this.#page.handBack(scope, key);
      }
    }
    this.#onTheWay.delete(key);
    this.#store.flush();
    this.deliver();
  }

  #row(scope, key, message) {
    const names = message.files.map((file) => this.#store.get(scope, file)?.name);
    const row = make("p", { className: "queued" });
    const textContent = [unmarked(message.text), ...names].filter(Boolean).join(" · ");
    row.append(make("b", { textContent: "Pending" }), make("span", { textContent, dir: "auto" }));
    const isUnsent = this.#fresh.has(key) && !this.#tried.has(key);
    if (isUnsent || this.#page.shown().writable === false) {
      const onclick = () => {
        this.#page.handBack(scope, key);
        this.deliver();
        rest();
      };
      row.append(make("button", { className: "small", textContent: "Take back", onclick }));
    }
    return row;
  }
}
