// The dialog for menus, lists, diffs and previews. Each view that it has shown can be gone back to.
import { $, flash, make, parsed, rest } from "./dom.js";

const PAUSE_MS = 600; // as on a card: the second half of a double tap must not confirm

export class Panel {
  #views = [];

  constructor() {
    $("panel-back").onclick = () => this.back();
    $("panel").onclose = () => $("panel").open || rest();
    $("panel").onclick = ({ target }) => {
      if (target === $("panel") || target.closest("a[href], [data-close]")) this.close();
    };
    $("panel").oninput = ({ target }) => target.type === "search" && narrow(target.value);
  }

  // `content` is a node, or markup from the server. Returns the element that holds it.
  show(title, content) {
    const body = make("div", { className: "view", tabIndex: -1 });
    body.append(typeof content === "string" ? parsed(content) : content);
    if (!$("panel").open) this.#views = [];
    this.#views.push({ title, body });
    this.#paint();
    const confirm = body.querySelector("[data-agreed]");
    if (confirm) {
      confirm.disabled = true;
      setTimeout(() => (confirm.disabled = false), PAUSE_MS);
    }
    return body;
  }

  back() {
    this.#views.pop();
    this.#paint();
  }

  close() {
    $("panel").close();
  }

  holds(body) {
    return $("panel").open && this.#views.some((view) => view.body === body);
  }

  isShowing(body) {
    return $("panel").open && body.isConnected;
  }

  // The page's own line for errors is behind the dialog.
  warn(text) {
    if (!$("panel").open) return flash(text);
    const sentence = text.charAt(0).toUpperCase() + text.slice(1);
    Object.assign($("panel-error"), { textContent: sentence, hidden: !text });
  }

  #paint() {
    const { title, body } = this.#views.at(-1);
    $("panel-title").textContent = title;
    $("panel-back").hidden = this.#views.length < 2;
    $("panel-body").replaceChildren(body);
    if (!$("panel").open) $("panel").showModal();
    this.warn("");
    body.focus(); // not a button: a key that was meant for something else must not confirm
  }
}

function narrow(query) {
  const words = query.toLowerCase().split(/\s+/);
  for (const item of $("panel-body").querySelectorAll(".options li")) {
    item.hidden = !words.every((word) => item.textContent.toLowerCase().includes(word));
  }
}
