// The list of results, with its search, filter and progress.

const LISTED = 60; // rows in the page at a time, around the open one

const byId = (id) => document.getElementById(id);
const millilitres = (ml) => `${ml.toFixed(ml < 10 ? 1 : 0)}\u00a0mL`;
const statusWords = (entry) => (entry.status === "edited" ? "edited elsewhere" : entry.status.replace("_", " "));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isJudged = (entry) => entry.verdict === "accepted" || entry.verdict === "rejected";
const FILTERS = {
  All: () => true,
  "To do": (entry) => entry.id && (!isJudged(entry) || entry.unsaved),
  "Unsaved edits": (entry) => entry.unsaved,
  ...Object.fromEntries(["accepted", "rejected", "skipped"].map((word) => [word, (entry) => entry.verdict === word])),
  ...Object.fromEntries(["doubtful", "no liver", "failed", "partial", "ok", "pending"].map((word) => [word, (entry) => statusWords(entry) === word])),
};

class Queue {
  constructor(entries, choose) {
    Object.assign(this, { entries, choose, current: null, first: 0 });
    [this.search, this.filter, this.list] = ["search", "filter", "queue"].map(byId);
    this.filter.append(...Object.keys(FILTERS).map((name) => new Option(name, name)));
    this.search.oninput = this.filter.oninput = () => this.show(0);
    this.search.addEventListener("keydown", ({ key }) => key === "Enter" && this.matching()[0] && choose(this.matching()[0]));
    this.show(0);
  }

  matching() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = this.entries.filter(FILTERS[this.filter.value]);
    return words.length ? found.filter((entry) => words.every((word) => entry.words.toLowerCase().includes(word))) : found;
  }

  // The nearest match after the open result, or before it. That itself need not match any more.
  neighbour(step, wanted = () => true) {
    const matches = new Set(this.matching());
    const [here, count] = [this.entries.indexOf(this.current), this.entries.length];
    for (let away = 1; away <= count; away++) {
      const entry = this.entries[(here + away * step + count) % count];
      if (entry !== this.current && matches.has(entry) && wanted(entry)) return entry;
    }
  }

  // Those that were skipped come round again at the end. Under a filter by verdict, it is simply the next.
  nextToJudge() {
    if (["accepted", "rejected", "skipped"].includes(this.filter.value)) return this.neighbour(1);
    return this.neighbour(1, (entry) => entry.id && !entry.verdict) ?? this.neighbour(1, FILTERS["To do"]);
  }

  // What to say when `nextToJudge` has found none.
  lastWords() {
    const left = this.entries.filter((entry) => entry !== this.current && FILTERS["To do"](entry)).length;
    if (!left) return "That was the last one to review.";
    return `That was the last match. Clear the search and the filter to see ${left === 1 ? "the scan that is" : `the ${left} scans that are`} still to review.`;
  }

  select(entry) {
    this.current = entry;
    const place = this.matching().indexOf(entry);
    const listed = place < 0 || (place >= this.first && place < this.first + LISTED);
    this.show(listed ? this.first : place - (place % LISTED));
    // Only the list scrolls. In a narrow window it lies far below the image.
    const row = this.list.querySelector("[aria-current=true]")?.getBoundingClientRect();
    const { top, bottom } = this.list.getBoundingClientRect();
    if (row) this.list.scrollTop += Math.min(row.top - top, 0) + Math.max(row.bottom - bottom, 0);
  }

  replace(entries) {
    this.entries = entries;
    this.show(this.first);
  }

  update(entry, changes) {
    Object.assign(entry, changes);
    this.show(this.first);
  }

  show(first) {
    const matches = this.matching();
    this.first = first < matches.length ? first : 0;
    const turn = (to, words) => element("button", { className: "muted", onclick: () => this.turnTo(to) }, words);
    const later = matches.length - this.first - LISTED;
    const buttons = [
      this.first > 0 && turn(this.first - LISTED, `${this.first} before these`),
      ...matches.slice(this.first, this.first + LISTED).map((entry) => this.button(entry)),
      later > 0 && turn(this.first + LISTED, `${later} more`),
    ].filter(Boolean);
    const focused = [...this.list.querySelectorAll("button")].indexOf(document.activeElement);
    this.list.replaceChildren(...buttons.map((button) => element("li", {}, button)));
    buttons[focused]?.focus({ preventScroll: true });
    if (!matches.length && this.entries.length) this.list.append(element("li", { className: "muted" }, "Nothing matches."));
    const [judged, all] = [isJudged, (entry) => entry.id].map((test) => this.entries.filter(test).length);
    byId("progress").textContent = `${judged} of ${all} reviewed`;
    Object.assign(byId("reviewed"), { max: all || 1, value: judged });
    for (const option of this.filter.options) {
      option.text = `${option.value[0].toUpperCase()}${option.value.slice(1)} (${this.entries.filter(FILTERS[option.value]).length})`;
    }
  }

  turnTo(first) {
    this.show(first);
    this.list.querySelector("button").focus();
  }

  button(entry) {
    const marks = [
      element("span", { className: entry.status }, statusWords(entry)),
      entry.volumeMl !== null && millilitres(entry.volumeMl),
      entry.verdict && element("b", { className: entry.verdict }, entry.verdict),
      entry.unsaved && element("b", { className: "unsaved" }, "unsaved"),
    ].filter(Boolean);
    return element(
      "button",
      { ariaCurrent: String(entry === this.current), onclick: () => this.choose(entry) },
      element("bdi", {}, entry.name),
      element("small", {}, element("bdi", {}, entry.details)),
      element("small", {}, ...marks.flatMap((mark, index) => (index ? [" · ", mark] : [mark]))),
    );
  }
}
