// The input box. Whatever cannot be delivered comes back into it, and each session has its draft.
import { $, byTouch, flash, make } from "./dom.js";
import { MarkedBox, toMessage } from "./pasted.js";

const MAX_FILES = 8;
const MAX_FILE_BYTES = 12_000_000;

export class Composer {
  #deliver;
  #box = new MarkedBox($("text"));
  #session = null;
  #drafts = new Map();
  #files = [];
  #facts = {};

  constructor(deliver) {
    this.#deliver = deliver;
    $("composer").onsubmit = (event) => this.#submit(event, true);
    $("queue").onclick = (event) => this.#submit(event, false);
    $("text").oninput = () => this.#refresh();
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
    addEventListener("beforeunload", (event) => {
      const texts = [$("text").value, ...[...this.#drafts.values()].map((draft) => draft.text)];
      if (texts.some((text) => text.trim())) event.preventDefault();
    });
  }

  // There is no way back to a session with no message, so its draft waits for the next such one.
  turnTo(session, { fromNew, toNew }) {
    if (this.#session !== null) {
      const [from, to] = [fromNew ? "new" : this.#session, toNew ? "new" : session];
      this.#drafts.set(from, { text: this.#box.marked, files: this.#files });
      ({ text: this.#box.marked, files: this.#files } = this.#draftOf(to));
      this.#drafts.delete(to);
    }
    this.#session = session;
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

  handBack(session, texts, files = []) {
    const here = session === this.#session;
    const draft = here ? { text: this.#box.marked, files: this.#files } : this.#draftOf(session);
    const text = [...texts, draft.text].filter((one) => one.trim()).join("\n\n");
    if (!here) return this.#drafts.set(session, { text, files: [...files, ...draft.files] });
    this.#box.marked = text;
    this.#files.unshift(...files);
    this.#showFiles();
  }

  #draftOf(session) {
    return this.#drafts.get(session) ?? { text: "", files: [] };
  }

  async #submit(event, steer) {
    event.preventDefault();
    const [session, text, files] = [this.#session, this.#box.marked, this.#files];
    if (!text.trim() && !files.length) return;
    [this.#box.marked, this.#files] = ["", []];
    this.#showFiles();
    flash("");
    try {
      await this.#deliver({ do: "send", ...toMessage(text), steer, files });
    } catch (error) {
      flash(error.message);
      this.handBack(session, [text], files);
    }
  }

  async #attach(event, chosen) {
    const files = [...chosen];
    if (files.length) event.preventDefault();
    $("picker").value = "";
    for (const file of files) {
      if (this.#files.length >= MAX_FILES) return flash(`A message takes ${MAX_FILES} files at most`);
      try {
        if (file.size > MAX_FILE_BYTES) throw new Error("it is over 12 MB");
        const data = await inBase64(file);
        this.#files.push({ name: file.name.slice(-200), data });
      } catch (error) {
        flash(`Cannot attach ${file.name}: ${error.message}`);
      }
      this.#showFiles();
    }
  }

  #showFiles() {
    const chips = this.#files.map((file) => {
      const onclick = () => {
        this.#files = this.#files.filter((other) => other !== file);
        this.#showFiles();
      };
      const [textContent, ariaLabel] = [`${file.name} ×`, `Remove ${file.name}`];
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
