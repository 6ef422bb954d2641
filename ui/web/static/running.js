// The overview of running work, and the cards in it. Each is asked for again while it is in sight.
import { Cards } from "./cards.js";
import { make, update } from "./dom.js";

const EVERY_MS = 1500;
const ROUNDS_PER_COUNT = 8; // having git count the changes is the slow part

export class RunningWork {
  #ask;
  #panel;
  #drafts;

  constructor(ask, panel, drafts) {
    this.#ask = ask;
    this.#panel = panel;
    this.#drafts = drafts;
    addEventListener("click", ({ target }) => {
      if (target.closest("[data-running]")) this.open();
      else if (target.dataset.owner) this.#openCard(target.dataset);
    });
  }

  async open() {
    const list = this.#panel.show("Running work", make("p", { className: "aside", textContent: "Looking…" }));
    list.classList.add("wide");
    for (let round = 0; this.#panel.holds(list); round++) {
      if (this.#panel.isShowing(list)) {
        const page = await this.#request({ do: "running", count_changes: round % ROUNDS_PER_COUNT === 1 });
        if (page) update(list, page.html);
      }
      if (round) await pause();
    }
  }

  async #openCard({ owner, title }) {
    const view = this.#panel.show(title, "");
    view.classList.add("wide");
    const refresh = async () => {
      const page = await this.#request({ do: "running", owner });
      if (!page || !this.#panel.isShowing(view)) return;
      if (page.html) cards.paint(page.html, owner);
      else this.#panel.back();
    };
    const answer = async (request) => {
      const reply = await this.#request({ ...request, owner });
      if (reply) refresh();
      return reply;
    };
    const cards = new Cards(answer, this.#drafts, view);
    await this.#drafts.read([owner]).catch(() => {}); // an answer may have been begun
    while (this.#panel.isShowing(view)) {
      await refresh();
      await pause();
    }
  }

  #request(request) {
    return this.#ask(request).catch((error) => this.#panel.warn(error.message));
  }
}

function pause() {
  return new Promise((resolve) => setTimeout(resolve, EVERY_MS));
}
