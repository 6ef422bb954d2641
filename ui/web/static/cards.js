// A card never takes the focus, and takes no answer in its first moment: a click or a key that
// was meant for something else must not approve a command.
import { $, flash, rest, update } from "./dom.js";
import { newKey } from "./draft_store.js";

const PAUSE_MS = 600;

export class Cards {
  #act;
  #store;
  #holder;
  #shown;
  #session;

  constructor(act, store, cards = $("cards")) {
    this.#act = act;
    this.#store = store;
    this.#holder = cards;
    cards.onsubmit = (event) => event.preventDefault();
    cards.onclick = ({ target }) => {
      if (target.dataset.choice) this.#answer(target.dataset.choice, target.dataset.mode);
      else if (target.matches(".reopen")) this.#showReason(true);
    };
    cards.onkeydown = (event) => {
      if (event.key === "Escape" && event.target.matches("input, textarea") && !event.isComposing) {
        event.preventDefault(); // it leaves the field, and does not stop the turn
        event.target.blur();
        if (event.target.name === "reason") this.#showReason(false);
        return rest();
      }
      if (event.key !== "Enter" || !event.target.matches("input") || event.isComposing) return;
      event.preventDefault();
      this.#answer(event.target.name === "reason" ? "reject" : "once");
    };
    cards.oninput = ({ target }) => {
      // Where one answer is wanted, words of one's own and a choice exclude each other.
      const question = target.closest("fieldset");
      if (target.type === "radio") question.querySelector("[type=text]").value = "";
      else for (const one of question?.querySelectorAll("[type=radio]") ?? []) one.checked = false;
      const values = this.#fields().map((field) => field[heldIn(field)]);
      this.#store.change(this.#session, { [newKey("card")]: { about: this.#shown.dataset.about, values } }, "card");
    };
  }

  paint(html, session) {
    this.#session = session;
    const hadFocus = this.#holder.contains(document.activeElement);
    update(this.#holder, html);
    const card = this.#holder.querySelector("form");
    if (card === this.#shown) return;
    this.#shown = card;
    if (hadFocus) rest();
    if (!card) return;
    this.restore();
    $("spoken").textContent = card.ariaLabel;
    this.#enable(card, false);
    setTimeout(() => this.#enable(card, true), PAUSE_MS);
  }

  // Fill in the answer that was begun for this card.
  restore() {
    const begun = this.#store.list(this.#session, "card").findLast(([, one]) => one.about === this.#shown?.dataset.about);
    if (begun) this.#fields().forEach((field, at) => (field[heldIn(field)] = begun[1].values[at] ?? ""));
  }

  focus() {
    this.#shown?.querySelector("fieldset input, button")?.focus();
  }

  // A closed field keeps its text, which the button in its place shows.
  #showReason(isOpen) {
    const field = this.#shown.elements.reason;
    const textContent = field.value ? `Reason: ${field.value}` : "Give a reason";
    Object.assign(this.#shown.querySelector(".reopen"), { textContent, hidden: isOpen });
    field.hidden = !isOpen;
    if (isOpen) field.focus();
  }

  #fields() {
    return [...this.#shown.querySelectorAll("input, textarea")];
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
    const session = this.#session;
    const isTaken = await this.#act({ do: "answer", card: card.dataset.card, choice, mode, plan, reason, answers });
    const begun = this.#store.list(session, "card").filter(([, one]) => one.about === card.dataset.about);
    if (isTaken) this.#store.change(session, Object.fromEntries(begun.map(([key]) => [key, null])));
  }
}

function heldIn(field) {
  return ["radio", "checkbox"].includes(field.type) ? "checked" : "value";
}
