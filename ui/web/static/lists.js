// The list of sessions and the jobs. Both are asked for again while they are in sight.
import { $, rest, update } from "./dom.js";

const SESSIONS_EVERY_MS = 2500;
const JOBS_EVERY_MS = 700;
const PAGE = 50;
const MOST = 1000;
const narrow = matchMedia("(max-width: 760px)");

export class Sessions {
  #ask;
  #limit = PAGE;
  #asking = null;
  #outdated = false;
  #current = null;

  constructor(ask) {
    this.#ask = ask;
    $("search").oninput = $("everywhere").onchange = () => this.refresh(PAGE);
    $("more").onclick = () => this.refresh(Math.min(MOST, 2 * this.#limit));
    $("menu").onclick = () => this.slide(true);
    $("shade").onclick = $("sessions").onclick = narrow.onchange = () => this.slide(false);
    $("side").onkeydown = (event) => this.#key(event);
    setInterval(() => document.hidden || this.refresh(), SESSIONS_EVERY_MS);
  }

  // On a narrow screen the list is a drawer.
  slide(out) {
    const shown = out && narrow.matches;
    $("app").classList.toggle("drawer", shown);
    $("menu").ariaExpanded = $("main").inert = shown;
    if (shown) $("new").focus();
  }

  search() {
    this.slide(true);
    $("search").focus();
    $("search").select();
  }

  mark(session = this.#current) {
    this.#current = session;
    for (const link of $("sessions").querySelectorAll("a")) {
      link.ariaCurrent = link.hash === `#${session}` ? "page" : null;
    }
  }

  refresh(limit = this.#limit) {
    this.#limit = limit;
    this.#outdated = true;
    this.#asking ??= this.#catchUp();
  }

  async #catchUp() {
    while (this.#outdated) {
      this.#outdated = false;
      const [words, everywhere] = [$("search").value.trim(), $("everywhere").checked];
      const request = { do: "sessions", words, everywhere, limit: this.#limit };
      const page = await this.#ask(request).catch(() => null);
      if (!page) break;
      update($("sessions"), page.html);
      this.mark();
      $("more").hidden = !page.more || this.#limit === MOST;
      $("none").hidden = page.html !== "";
      $("none").textContent = words ? "No matches" : "No sessions here yet";
    }
    this.#asking = null;
  }

  // The list in sight may still be that of a few letters ago.
  async #openFirst() {
    await this.#asking;
    $("sessions").querySelector("a")?.click();
  }

  #key(event) {
    const stops = [$("search"), ...$("sessions").querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
    else if (event.key === "Enter" && event.target === $("search")) this.#openFirst();
    else if (event.key === "Escape") {
      this.slide(false);
      rest();
    } else return;
    event.preventDefault();
  }
}

export class Jobs {
  #ask;
  #chosen = null;
  #timer;

  constructor(ask, act) {
    this.#ask = ask;
    $("show-jobs").onclick = () => this.open();
    $("jobs").onclick = async ({ target }) => {
      const { job, stopJob } = target.closest("button")?.dataset ?? {};
      if (target === $("jobs") || target.matches("a")) return $("jobs").close();
      if (stopJob) await act({ do: "stop_job", job: stopJob });
      this.#chosen = job ?? stopJob ?? this.#chosen;
      this.#refresh();
    };
  }

  follow({ jobs, jobsRunning }) {
    const count = jobsRunning || jobs;
    const label = `${count} job${count === 1 ? "" : "s"}${jobsRunning ? " running" : ""}`;
    Object.assign($("show-jobs"), { hidden: !jobs, textContent: label });
    $("show-jobs").classList.toggle("live", jobsRunning > 0);
  }

  open() {
    this.#chosen = null;
    $("job-list").replaceChildren();
    $("job-log").replaceChildren();
    $("jobs").showModal();
    this.#refresh();
  }

  async #refresh() {
    if (!$("jobs").open) return;
    const asked = this.#chosen;
    const page = await this.#ask({ do: "jobs", job: asked }).catch(() => null);
    if (page && asked === this.#chosen) this.#show(page);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#refresh(), JOBS_EVERY_MS);
  }

  #show(page) {
    const log = $("job-log");
    const text = page.job ? page.log || "No output yet" : "This conversation has no jobs";
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
    update($("job-list"), page.html);
    // The text stays still while it is being read.
    if ((atEnd || page.job !== log.dataset.job) && text !== log.textContent) {
      log.textContent = text;
      log.scrollTop = log.scrollHeight;
    }
    this.#chosen = log.dataset.job = page.job;
  }
}
