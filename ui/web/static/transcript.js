// The conversation: rows by key, which follow the end until the reader scrolls away from it.
import { $, flash, make, update } from "./dom.js";

const NEAR_END_PX = 40;

export class Transcript {
  #ask;
  #rows = new Map();
  #older = null;
  #reading = false;
  #following = true;
  #lastTop = 0;
  #images = new IntersectionObserver((seen) => seen.forEach((one) => this.#load(one)), {
    root: $("scroller"),
    rootMargin: "400px",
  });

  constructor(ask) {
    this.#ask = ask;
    const sizes = new ResizeObserver(() => this.#settle());
    sizes.observe($("sheet"));
    sizes.observe($("scroller"));
    $("scroller").addEventListener("scroll", () => this.#scrolled());
    $("older").onclick = () => this.#readOlder();
    $("latest").onclick = () => this.follow();
    $("sheet").addEventListener("click", ({ target }) => this.#clicked(target));
  }

  paint(frame) {
    if (frame.afresh) {
      this.#images.disconnect();
      this.#rows.clear();
      $("rows").replaceChildren();
      this.#setOlder(frame.older);
      this.#following = true;
      this.#lastTop = 0;
    }
    for (const [key, html] of frame.rows) {
      if (this.#rows.has(key)) this.#fill(this.#rows.get(key), html);
      else $("rows").append(this.#row(key, html));
    }
    if ("draft" in frame) update($("draft"), frame.draft);
    $("welcome").hidden = frame.tip !== null || this.#rows.size > 0;
    this.#settle();
  }

  follow() {
    this.#following = true;
    this.#lastTop = 0;
    this.#settle();
  }

  turnPage(direction) {
    $("scroller").scrollBy(0, direction * 0.9 * $("scroller").clientHeight);
  }

  #row(key, html) {
    const row = make("div", { className: "row" });
    this.#rows.set(key, row);
    this.#fill(row, html);
    return row;
  }

  #fill(row, html) {
    update(row, html);
    for (const image of row.querySelectorAll("img:not([src])")) this.#images.observe(image);
    for (const code of row.querySelectorAll(".prose .code")) {
      code.append(make("button", { className: "copy small", textContent: "Copy" }));
    }
  }

  #clicked(target) {
    // Or what was just unfolded would be pushed up out of sight.
    if (target.closest("summary")) this.#following = false;
    if (target.matches(".copy")) {
      navigator.clipboard.writeText(target.previousElementSibling.textContent).then(
        () => flash("Copied", "note"),
        () => flash("The browser does not let this page copy"),
      );
    }
    requestAnimationFrame(() => this.#scrolled());
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = $("scroller");
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#following = true;
    else if (scrollTop < this.#lastTop) this.#following = false;
    this.#lastTop = scrollTop;
    $("latest").hidden = this.#following;
    if (scrollTop < clientHeight) this.#readOlder();
  }

  #settle() {
    const scroller = $("scroller");
    if (scroller.scrollTop < this.#lastTop) this.#scrolled(); // its event may not have come yet
    if (this.#following) scroller.scrollTop = scroller.scrollHeight;
    this.#scrolled();
  }

  #setOlder(older) {
    this.#older = older;
    $("older").hidden = older === null;
  }

  async #readOlder() {
    const before = this.#older;
    if (before === null || this.#reading) return;
    this.#reading = true;
    const page = await this.#ask({ do: "older", before }).catch((error) => flash(error.message));
    this.#reading = false;
    if (!page || before !== this.#older) return;
    const scroller = $("scroller");
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    const missing = page.rows.filter(([key]) => !this.#rows.has(key));
    $("rows").prepend(...missing.map(([key, html]) => this.#row(key, html)));
    this.#setOlder(page.older);
    this.#lastTop = scroller.scrollTop = scroller.scrollHeight - fromEnd;
    this.#settle();
  }

  async #load({ target, isIntersecting }) {
    if (!isIntersecting) return;
    const image = await this.#ask({ do: "image", blob: target.dataset.blob }).catch(() => null);
    if (!image) return; // it is asked for again when it next comes into view
    this.#images.unobserve(target);
    target.src = image.address;
  }
}
