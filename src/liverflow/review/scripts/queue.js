// The list of results, with its search, filter and progress.

/** @import { Entry } from "liverflow/review/scripts/types.js" */
import { capitalised, millilitres, statusWords } from "liverflow/review/scripts/wording.js";
import { all, byId, element, inputById, one, selectById } from "liverflow/writers/report/scripts/dom.js";

const LISTED = 60; // rows in the page at a time, around the open one
const VERDICTS = ["accepted", "rejected", "skipped"];
const STATUSES = ["doubtful", "no liver", "failed", "partial", "ok", "pending"];

/** @param {Pick<Entry, "verdict">} entry */
export function isJudged({ verdict }) {
  return verdict === "accepted" || verdict === "rejected";
}

/** @param {Entry} entry */
function isToDo(entry) {
  return entry.id !== null && (!isJudged(entry) || entry.unsaved);
}

/** @type {Record<string, (entry: Entry) => boolean>} */
const FILTERS = { All: () => true, "To do": isToDo, "Unsaved edits": (entry) => entry.unsaved };
for (const verdict of VERDICTS) FILTERS[verdict] = (entry) => entry.verdict === verdict;
for (const status of STATUSES) FILTERS[status] = (entry) => statusWords(entry) === status;

export class Queue {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Entry | null} */
  current = null;
  first = 0; // of the matches that are listed
  search = inputById("search");
  filter = selectById("filter");
  list = byId("queue");

  /** @param {(entry: Entry) => void} choose */
  constructor(choose) {
    this.choose = choose;
    this.filter.append(...Object.keys(FILTERS).map((name) => new Option(name, name)));
    this.search.oninput = () => this.show(0);
    this.filter.oninput = () => this.show(0);
    this.search.onkeydown = ({ key }) => {
      const best = key === "Enter" && this.matching().at(0);
      if (best) choose(best);
    };
  }

  matching() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    return this.entries
      .filter(FILTERS[this.filter.value])
      .filter((entry) => words.every((word) => entry.words.toLowerCase().includes(word)));
  }

  /**
   * The nearest match after the open result, or before it. That itself need not match any more.
   * @param {number} step 1 or -1
   * @param {(entry: Entry) => boolean} isWanted
   */
  neighbour(step, isWanted = () => true) {
    const matches = new Set(this.matching());
    const here = this.current ? this.entries.indexOf(this.current) : -1;
    const count = this.entries.length;
    for (let away = 1; away <= count; away++) {
      const entry = this.entries[(here + away * step + count) % count];
      if (entry !== this.current && matches.has(entry) && isWanted(entry)) return entry;
    }
    return null;
  }

  /** Those that were skipped come round again at the end. Under a filter by verdict, it is simply the next. */
  nextToJudge() {
    if (VERDICTS.includes(this.filter.value)) return this.neighbour(1);
    return this.neighbour(1, (entry) => entry.id !== null && !entry.verdict) ?? this.neighbour(1, isToDo);
  }

  /** What to say when `nextToJudge` has found none. */
  lastWords() {
    const left = this.entries.filter((entry) => entry !== this.current && isToDo(entry)).length;
    if (!left) return "That was the last one to review.";
    const scans = left === 1 ? "the scan that is" : `the ${left} scans that are`;
    return `That was the last match. Clear the search and the filter to see ${scans} still to review.`;
  }

  /** @param {Entry} entry */
  select(entry) {
    this.current = entry;
    const place = this.matching().indexOf(entry);
    const isListed = place < 0 || (place >= this.first && place < this.first + LISTED);
    this.show(isListed ? this.first : place - (place % LISTED));
    // Only the list scrolls. In a narrow window it lies far below the image.
    const row = this.list.querySelector("[aria-current=true]")?.getBoundingClientRect();
    const { top, bottom } = this.list.getBoundingClientRect();
    if (row) this.list.scrollTop += Math.min(row.top - top, 0) + Math.max(row.bottom - bottom, 0);
  }

  /** @param {Entry[]} entries */
  replace(entries) {
    this.entries = entries;
    this.show(this.first);
  }

  /**
   * @param {Entry} entry
   * @param {Partial<Entry>} changes
   */
  update(entry, changes) {
    Object.assign(entry, changes);
    this.show(this.first);
  }

  /** @param {number} first */
  show(first) {
    const matches = this.matching();
    this.first = first < matches.length ? first : 0;
    const buttons = matches.slice(this.first, this.first + LISTED).map((entry) => this.entryButton(entry));
    const later = matches.length - this.first - LISTED;
    if (this.first > 0) buttons.unshift(this.turnButton(this.first - LISTED, `${this.first} before these`));
    if (later > 0) buttons.push(this.turnButton(this.first + LISTED, `${later} more`));
    const focused = all("button", HTMLButtonElement, this.list).findIndex((each) => each.matches(":focus"));
    this.list.replaceChildren(...buttons.map((button) => element("li", {}, button)));
    buttons[focused]?.focus({ preventScroll: true });
    if (!matches.length && this.entries.length) {
      this.list.append(element("li", { className: "muted" }, "Nothing matches."));
    }
    this.showCounts();
  }

  showCounts() {
    const judged = this.entries.filter(isJudged).length;
    const results = this.entries.filter((entry) => entry.id).length;
    byId("progress").textContent = `${judged} of ${results} reviewed`;
    const bar = one("#reviewed", HTMLProgressElement);
    bar.max = results || 1;
    bar.value = judged;
    for (const option of this.filter.options) {
      option.text = `${capitalised(option.value)} (${this.entries.filter(FILTERS[option.value]).length})`;
    }
  }

  /**
   * @param {number} first
   * @param {string} words
   */
  turnButton(first, words) {
    const onclick = () => {
      this.show(first);
      one("button", HTMLButtonElement, this.list).focus();
    };
    return element("button", { className: "muted", onclick }, words);
  }

  /** @param {Entry} entry */
  entryButton(entry) {
    const marks = element("small", {}, element("span", { className: entry.status }, statusWords(entry)));
    if (entry.volumeMl !== null) marks.append(" · ", millilitres(entry.volumeMl));
    if (entry.verdict) marks.append(" · ", element("b", { className: entry.verdict }, entry.verdict));
    if (entry.unsaved) marks.append(" · ", element("b", { className: "unsaved" }, "unsaved"));
    return element(
      "button",
      { ariaCurrent: String(entry === this.current), onclick: () => this.choose(entry) },
      element("bdi", {}, entry.name),
      element("small", {}, element("bdi", {}, entry.details)),
      marks,
    );
  }
}
