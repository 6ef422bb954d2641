// Marked text: a draft in which each pasted "!", "/" and "@" is held as a lone surrogate. Only the
// typed ones are syntax, and a mark stays with its character through every edit.
const STAND_INS = { "!": "\udffd", "/": "\udffe", "@": "\udfff" };
const SIGNS = Object.fromEntries(Object.entries(STAND_INS).map(([sign, mark]) => [mark, sign]));
const NOT_TYPED = /^(insertFromPaste|insertFromDrop|insertFromYank|history)/;

export function unmarked(marked) {
  return marked.replace(/[\udffd-\udfff]/gu, (mark) => SIGNS[mark]);
}

// As the server has it: the plain text, and the places of the marks, counted in code points.
export function toMessage(marked) {
  const pasted = [...marked].flatMap((character, at) => (character in SIGNS ? [at] : []));
  return { text: unmarked(marked), pasted };
}

// Follows the edits of a text area. Read and write `marked` in place of its value.
export class MarkedBox {
  #box;
  #marked = "";
  #selectionStart = Infinity;

  constructor(box) {
    this.#box = box;
    box.addEventListener("beforeinput", () => (this.#selectionStart = box.selectionStart));
    box.addEventListener("input", (event) => {
      const lines = event.data?.length > 1 && event.data.includes("\n"); // a phone's clipboard key
      this.#follow(lines || NOT_TYPED.test(event.inputType));
    });
  }

  get marked() {
    if (unmarked(this.#marked) !== this.#box.value) this.#follow(true); // the browser refilled it
    return this.#marked;
  }

  set marked(text) {
    this.#marked = text;
    this.#box.value = unmarked(text);
  }

  #follow(wasPasted) {
    const [before, after] = [unmarked(this.#marked), this.#box.value];
    const shorter = Math.min(before.length, after.length);
    const mostAtEnd = Math.min(shorter, after.length - this.#box.selectionEnd);
    let [start, end] = [0, 0];
    while (end < mostAtEnd && before.at(-1 - end) === after.at(-1 - end)) end++;
    const mostAtStart = Math.min(shorter - end, this.#selectionStart);
    while (start < mostAtStart && before[start] === after[start]) start++;
    let added = after.slice(start, after.length - end);
    if (wasPasted) added = added.replace(/[!/@]/g, (sign) => STAND_INS[sign]);
    this.#marked = this.#marked.slice(0, start) + added + this.#marked.slice(before.length - end);
    this.#selectionStart = Infinity;
  }
}
