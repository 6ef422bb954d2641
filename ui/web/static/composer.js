// The input box. It shows the draft of one scope, and every edit goes to the draft store.
import { $, byTouch, flash, make } from "./dom.js";
import { newKey } from "./draft_store.js";
import { MarkedBox } from "./pasted.js";

const MAX_FILES = 8;
const MAX_FILE_BYTES = 12_000_000; // of all the files of a message

export class Composer {
  #store;
  #deliver;
  #box = new MarkedBox($("text"));
  #files = []; // their keys
  #facts = {};
  scope = null; // until the page knows which session it shows

  constructor(store, deliver) {
    this.#store = store;
    this.#deliver = deliver;
    $("composer").onsubmit = (event) => this.#submit(event, true);
    $("queue").onclick = (event) => this.#submit(event, false);
    $("text").oninput = () => this.#save();
    $("text").onkeydown = (event) => {
      // On a phone there is no shift+enter, so enter makes a line and the button sends.
      const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || byTouch.matches);
      if (event.key === "Enter" && sends && !event.isComposing) this.#submit(event, !event.altKey);
    };
    $("text").onpaste = (event) => this.#attach(event, event.clipboardData.files);
    $("main").ondragover = (event) => event.preventDefault();
    $("main").ondrop = (event) => this.#attach(event, event.dataTransfer.files);
    $("attach").onclick = () => $("picker").click();
    $("picker").onchange = (event) => this.#attach(event, $("picker").files);
  }

  turnTo(scope) {
    if (this.scope === null && this.#box.marked) this.#add(scope, this.#box.marked, []);
    this.scope = scope;
    this.restore();
  }

  // Move a draft to another scope.
  carry(from, to) {
    for (const [key, draft] of from === to ? [] : this.#store.list(from, "draft")) {
      if (this.#store.isWhole(from, draft)) this.#move(from, key, to);
    }
  }

  // Show the draft as the store has it.
  restore() {
    if (this.scope === null) return;
    const drafts = this.#store.list(this.scope, "draft").map(([, draft]) => draft);
    const text = [...new Set(drafts.map((draft) => draft.text))].filter(Boolean).join("\n\n");
    const files = new Set(drafts.flatMap((draft) => draft.files));
    if (text !== this.#box.marked) this.#box.marked = text;
    const isGone = (key) => !this.#store.get(this.scope, key) && this.#store.isWhole(this.scope, { files: [key] });
    this.#files = [...files].filter((key) => !isGone(key));
    this.#showFiles();
  }

  follow(facts) {
    this.#facts = facts;
    $("text").placeholder = facts.running ? "Steer this turn…" : "Message Reprise…";
    for (const option of $("mode").options) {
      option.hidden = option.disabled = !!facts.modes && !facts.modes.includes(option.value);
    }
    $("mode").value = facts.mode;
    $("figures").textContent = facts.figures;
    this.#refresh();
  }

  // A pending message becomes a draft again, ahead of what was typed since.
  handBack(scope, key) {
    const message = this.#store.get(scope, key);
    if (message) this.#move(scope, key, message.session === this.scope ? this.scope : scope);
    this.restore();
  }

  #move(from, key, to) {
    const { text, files } = this.#store.get(from, key);
    const moved = from === to ? [] : files;
    const copies = Object.fromEntries(moved.map((file) => [file, this.#store.get(from, file) ?? null]));
    this.#store.change(to, { ...copies, [key.replace(/^\w+/, "draft")]: { text, files } });
    this.#store.change(from, Object.fromEntries([key, ...moved].map((one) => [one, null])));
  }

  #add(scope, text, files) {
    this.#store.change(scope, { [newKey("draft")]: { text, files } });
  }

  #save() {
    const [text, files] = [this.#box.marked, this.#files];
    const draft = text || files.length ? { [newKey("draft")]: { text, files } } : {};
    if (this.scope !== null) this.#store.change(this.scope, draft, "draft");
    this.#refresh();
  }

  #submit(event, steer) {
    event.preventDefault();
    const [text, files] = [this.#box.marked, this.#files];
    if (this.scope === null || !(text.trim() || files.length)) return;
    flash("");
    this.#deliver(this.scope, { text, files, steer });
    this.restore();
  }

  async #attach(event, chosen) {
    const [files, scope] = [[...chosen], this.scope];
    if (files.length) event.preventDefault();
    $("picker").value = "";
    for (const file of files) {
      if (this.#files.length >= MAX_FILES) return flash(`A message takes ${MAX_FILES} files at most`);
      try {
        if (scope === null) throw new Error("the page is not connected yet");
        const sizes = this.#files.map((key) => 0.75 * (this.#store.get(this.scope, key)?.data.length ?? 0));
        if (sizes.reduce((a, b) => a + b, file.size) > MAX_FILE_BYTES) {
          throw new Error("a message's files may be 12 MB in all");
        }
        const key = newKey("file");
        this.#store.change(scope, { [key]: { name: file.name.slice(-200), data: await inBase64(file) } });
        this.#add(scope, "", [key]);
      } catch (error) {
        flash(`Cannot attach ${file.name}: ${error.message}`);
      }
      this.restore();
    }
  }

  #showFiles() {
    const chips = this.#files.map((key) => {
      const onclick = () => {
        this.#files = this.#files.filter((other) => other !== key);
        this.#store.change(this.scope, { [key]: null });
        this.#save();
        this.#showFiles();
      };
      const name = this.#store.get(this.scope, key)?.name ?? "A file";
      const [textContent, ariaLabel] = [`${name} ×`, `Remove ${name}`];
      return make("button", { type: "button", className: "small", textContent, ariaLabel, onclick });
    });
    $("files").replaceChildren(...chips);
    this.#refresh();
  }

  #refresh() {
    const { running, writable } = this.#facts;
    const box = $("text");
    const filled = Boolean(box.value.trim() || this.#files.length);
    $("composer").hidden = writable === false && !filled;
    $("send").disabled = !filled;
    $("queue").hidden = !(running && filled);
    $("stop").hidden = !(running && writable);
    $("mode").disabled = !writable;
    if (!CSS.supports("field-sizing", "content")) {
      box.style.height = "auto";
      box.style.height = `${box.scrollHeight}px`;
    }
  }
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
