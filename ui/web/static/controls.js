// The session's menu, and every button that runs a slash command, which it names in data-command.
import { $, flash, make } from "./dom.js";

export class Controls {
  #ask;
  #run;
  #panel;
  #facts = {};

  // `run` sends a request, and shows its reply.
  constructor(ask, run, panel) {
    this.#ask = ask;
    this.#run = run;
    this.#panel = panel;
    $("actions").onclick = () => this.#openMenu();
    addEventListener("click", ({ target }) => {
      const button = target.closest("[data-command], [data-export], [data-rename]");
      if (button) this.#whileBusy(button, () => this.#press(button.dataset));
    });
  }

  follow(facts) {
    this.#facts = facts;
    document.body.classList.toggle("view-only", !facts.writable);
  }

  #openMenu() {
    const menu = this.#panel.show(this.#facts.title, $("session-menu").content.cloneNode(true));
    menu.querySelector("[data-command='/model'] small").textContent = this.#facts.model;
  }

  async #whileBusy(button, work) {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    this.#panel.warn("");
    await work().catch((error) => this.#panel.warn(error.message));
    button.ariaBusy = null;
  }

  async #press({ command, agreed, file, export: format }) {
    if (format) return this.#download(format);
    if (!command) return this.#askForTitle();
    await this.#run({ do: "command", line: command, agreed });
    const chosen = file && $("panel").querySelector(`[data-file="${CSS.escape(file)}"]`);
    if (!chosen) return;
    chosen.open = true;
    chosen.scrollIntoView();
  }

  #askForTitle() {
    const value = this.#facts.title;
    const box = make("input", { value, ariaLabel: "Title", dir: "auto", required: true, pattern: ".*\\S.*" });
    const save = make("button", { className: "primary", textContent: "Rename" });
    const form = make("form", { className: "rename" });
    form.append(box, save);
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#whileBusy(save, () => this.#press({ command: `/name -- ${box.value}` }));
    };
    this.#panel.show("Rename this session", form);
    box.focus();
    box.select();
  }

  // The file comes in a message like all else, since through a relay there is no server to link to.
  async #download(format) {
    const { name, text, note } = await this.#ask({ do: "export", format });
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    make("a", { href, download: name }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
    this.#panel.close();
    flash(note, "note");
  }
}
