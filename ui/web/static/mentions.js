// Completes the @file before the cursor. The server says what a mention is, and which files fit.
import { $, make } from "./dom.js";

const LONGEST = 500;

export class Mentions {
  #ask;
  #found = { typed: "", files: [] };
  #index = 0;
  #wanted = null; // the text before the cursor, while its completions are wanted
  #asking = false;

  constructor(ask) {
    this.#ask = ask;
    $("text").addEventListener("input", (event) => (/Paste|Drop/.test(event.inputType) ? this.close() : this.#follow()));
    $("text").addEventListener("blur", () => this.close());
    $("text").addEventListener("click", () => this.close());
    $("composer").addEventListener("submit", () => this.close());
    $("composer").addEventListener("keydown", (event) => this.#key(event), { capture: true });
    // The box keeps the focus, and so a phone keeps its keyboard up.
    $("mentions").onmousedown = $("mention").onmousedown = (event) => event.preventDefault();
    $("mention").onclick = () => type(/\S$/.test(beforeCursor()) ? " @" : "@", 0);
  }

  close() {
    this.#wanted = null;
    this.#show({ typed: "", files: [] });
  }

  async #follow() {
    if (!beforeCursor().includes("@")) return this.close();
    this.#wanted = beforeCursor();
    if (this.#asking) return;
    this.#asking = true;
    for (let before; this.#wanted !== null && this.#wanted !== before; ) {
      before = this.#wanted;
      const found = await this.#ask({ do: "files", before }).catch(() => ({ typed: "", files: [] }));
      if (before === this.#wanted && before === beforeCursor()) this.#show(found);
    }
    this.#asking = false;
  }

  #show(found, index = 0) {
    [this.#found, this.#index] = [found, index];
    const options = found.files.map(([name], at) =>
      make("li", { textContent: name, role: "option", ariaSelected: at === index, onclick: () => this.#accept(at) }),
    );
    $("mentions").replaceChildren(...options);
    options[index]?.scrollIntoView({ block: "nearest" });
  }

  // The list may be that of a few letters ago, so all from its mention's start is replaced.
  #accept(index) {
    const { typed, files } = this.#found;
    const start = beforeCursor().lastIndexOf(typed);
    this.close();
    if (start >= 0) type(files[index][1], beforeCursor().length - start);
  }

  #key(event) {
    const { typed, files } = this.#found;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const isPlain = !(event.shiftKey || event.altKey || event.ctrlKey || event.metaKey);
    if (event.isComposing || event.key === "Shift") return;
    // Enter sends a name that is whole already, or one that the list has not caught up with.
    const completes = files.length && beforeCursor().endsWith(typed) && files[this.#index][1].trim() !== typed;
    if (files.length && step) this.#show(this.#found, (this.#index + step + files.length) % files.length);
    else if (files.length && event.key === "Escape") this.close();
    else if (isPlain && ((event.key === "Tab" && files.length) || (event.key === "Enter" && completes))) this.#accept(this.#index);
    else return void (/^(Enter|Arrow|Home|End)/.test(event.key) && this.close());
    event.preventDefault();
    event.stopPropagation();
  }
}

function beforeCursor() {
  return $("text").value.slice(0, $("text").selectionEnd).slice(-LONGEST);
}

// In place of so many characters before the cursor, and with the events of typing it.
function type(text, replaced) {
  const box = $("text");
  box.focus();
  box.setSelectionRange(box.selectionEnd - replaced, box.selectionEnd);
  box.dispatchEvent(new InputEvent("beforeinput", { inputType: "insertText" }));
  box.setRangeText(text, box.selectionStart, box.selectionEnd, "end");
  box.dispatchEvent(new InputEvent("input", { inputType: "insertText", bubbles: true }));
}
