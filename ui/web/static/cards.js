// A card never takes the focus, and takes no answer in its first moment: a click or a key that
// was meant for something else must not approve a command.
import { $, flash, rest, update } from "./dom.js";

const PAUSE_MS = 600;

export class Cards {
  #act;
  #shown;

  constructor(act) {
    this.#act = act;
    const cards = $("cards");
    cards.onsubmit = (event) => event.preventDefault();
    cards.onclick = ({ target }) => target.dataset.choice && this.#answer(target.dataset.choice, target.dataset.mode);
    cards.onkeydown = (event) => {
      if (event.key !== "Enter" || !event.target.matches("input") || event.isComposing) return;
      event.preventDefault();
      this.#answer(event.target.name === "reason" ? "reject" : "once");
    };
    cards.oninput = ({ target }) => {
      // Where one answer is wanted, words of one's own and a choice exclude each other.
      const question = target.closest("fieldset");
      if (target.type === "radio") question.querySelector("[type=text]").value = "";
      else for (const one of question?.querySelectorAll("[type=radio]") ?? []) one.checked = false;
    };
  }

  paint(html) {
    const hadFocus = $("cards").contains(document.activeElement);
    update($("cards"), html);
    const card = $("cards").querySelector("form");
    if (card === this.#shown) return;
    this.#shown = card;
    if (hadFocus) rest();
    if (!card) return;
    $("spoken").textContent = card.ariaLabel;
    this.#enable(card, false);
    setTimeout(() => this.#enable(card, true), PAUSE_MS);
  }

  focus() {
    this.#shown?.querySelector("fieldset input, button")?.focus();
  }

  #enable(card, enabled) {
    for (const button of card.querySelectorAll("button")) button.disabled = !enabled;
  }

  async #answer(choice, mode) {
    const card = this.#shown;
    if (!card?.querySelector("button:enabled")) return;
    const questions = choice === "reject" ? [] : [...card.querySelectorAll("fieldset")];
    const answers = questions.map((question) => {
      const given = [...question.querySelectorAll(":checked, [type=text]")];
      return given.map((input) => input.value.trim()).filter(Boolean).join(", ");
    });
    if (answers.includes("")) {
      questions[answers.indexOf("")].querySelector("input").focus();
      return flash("Each question needs an answer");
    }
    const reason = choice === "reject" ? (card.elements.reason?.value ?? "") : "";
    const box = card.elements.plan;
    const plan = box && box.value !== box.defaultValue ? box.value : undefined;
    flash("");
    await this.#act({ do: "answer", card: card.dataset.card, choice, mode, plan, reason, answers });
  }
}
