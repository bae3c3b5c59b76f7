// The list of lesions: going from one to the next, confirming and dismissing them, and correcting a match.

/** @import { Page } from "liverflow/review/scripts/page.js" */
/** @import { EarlierVisit, Lesion, Standing } from "liverflow/review/scripts/types.js" */
import { lesionVolume, say } from "liverflow/review/scripts/wording.js";
import {
  all,
  buttonById,
  byId,
  closestTo,
  element,
  inputById,
} from "liverflow/writers/report/scripts/dom.js";
import { sum } from "liverflow/writers/report/scripts/numbers.js";

const LEAST_FIELD_MM = 180; // shown around a lesion

export class LesionList {
  /** @type {number | null} */
  selected = null;
  /** @type {Map<number, Standing>} those that the server has not yet answered */
  decided = new Map();
  shownRows = "";
  /** @type {EarlierVisit | null} */
  shownVisit = null;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    byId("next-lesion").onclick = () => this.step(1);
    byId("confirm").onclick = () => this.decide("confirmed");
    byId("dismiss").onclick = () => this.decide("dismissed");
    byId("find").onclick = () => this.find();
    const allMarked = inputById("all-marked");
    allMarked.onchange = () => page.change("lesion", { action: "check", value: allMarked.checked });
    byId("match-anew").onclick = () => this.follow(null);
    byId("earlier-lesions").onchange = () => {
      this.follow(all("#earlier-lesions :checked", HTMLInputElement).map((box) => box.value));
    };
    byId("lesion-list").onclick = (click) => {
      const number = closestTo(click, "button")?.dataset.number;
      if (number) this.select(Number(number));
    };
  }

  get state() {
    return this.page.opened?.state?.lesions;
  }

  get lesions() {
    const listed = this.state?.list ?? [];
    return listed.map((each) => ({ ...each, standing: this.decided.get(each.number) ?? each.standing }));
  }

  get selectedLesion() {
    return this.lesions.find(({ number }) => number === this.selected);
  }

  forget() {
    this.selected = null;
    this.decided = new Map();
  }

  /** @param {number} number */
  select(number, { visit = true } = {}) {
    this.selected = number;
    this.show();
    document.querySelector("#lesion-list [aria-current=true]")?.scrollIntoView({ block: "nearest" });
    const lesion = this.selectedLesion;
    if (!lesion || !visit) return;
    const { viewer } = this.page;
    viewer.visit(lesion.positionMm);
    viewer.cursorShown = false; // it would hide a small lesion
    for (const pane of viewer.panes) pane.zoomToField(Math.max(LEAST_FIELD_MM, 2 * lesion.diameterMm));
    viewer.redraw();
  }

  /**
   * From the one after the selected, all the way round.
   * @param {number} direction 1 or -1
   */
  following(direction) {
    const lesions = direction > 0 ? this.lesions : this.lesions.toReversed();
    const place = lesions.findIndex(({ number }) => number === this.selected) + 1;
    return [...lesions.slice(place), ...lesions.slice(0, place)];
  }

  /** @param {number} direction 1 or -1 */
  step(direction) {
    const next = this.following(direction).find(({ standing }) => standing !== "dismissed");
    if (next) this.select(next.number);
  }

  /**
   * The next candidate comes at once. Nobody decides on a lesion that they have not been shown.
   * @param {Standing} standing
   */
  decide(standing) {
    const lesion = this.selectedLesion;
    if (!lesion) {
      this.step(1);
      return;
    }
    if (lesion.standing !== standing) this.send(lesion.number, standing);
    const next = this.following(1).find((each) => each.standing === "candidate");
    if (next) this.select(next.number);
    else this.show();
  }

  /**
   * @param {number} number
   * @param {Standing} standing
   */
  async send(number, standing) {
    const { decided } = this;
    decided.set(number, standing);
    await this.page.change("lesion", { action: standing, number });
    if (decided.get(number) === standing) decided.delete(number);
    this.show();
  }

  async find() {
    const { opened } = this.page;
    say("Looking for lesions…");
    await this.page.change("lesion", { action: "find" });
    if (opened !== this.page.opened) return;
    const first = this.lesions.find(({ standing }) => standing === "candidate");
    if (first) this.select(first.number);
    else if (!byId("failure").textContent)
      say("The model proposes nothing further. That does not rule out a lesion: mark any that you see.");
  }

  /** @param {string[] | null} uids of the earlier lesions; null leaves the match to the alignment */
  follow(uids) {
    this.page.change("lesion", { action: "follow", number: this.selected, value: uids });
  }

  show() {
    const { state, lesions, selected } = this;
    byId("lesions").hidden = !state;
    if (!state) return;
    byId("lesion-count").textContent = countWords(lesions);
    byId("lesion-decisions").hidden = !lesions.length;
    byId("lesion-licence").textContent = state.licence
      ? `The lesion model's licence is ${state.licence}.`
      : "";
    inputById("all-marked").checked = state.checked;
    inputById("all-marked").disabled = lesions.some(({ standing }) => standing === "candidate");
    const rows = JSON.stringify([lesions, selected]);
    if (rows !== this.shownRows) {
      byId("lesion-list").replaceChildren(
        ...lesions.map((each) => lesionRow(each, each.number === selected)),
      );
    }
    this.shownRows = rows;
    this.showMatch();
  }

  showMatch() {
    const lesion = this.selectedLesion;
    const earlier = this.page.opened?.earlier;
    const hasMatch = lesion?.standing === "confirmed" && earlier;
    byId("match").hidden = !hasMatch;
    if (!hasMatch) return;
    const uids = lesion.follows ?? earlier.matches[lesion.number] ?? [];
    const numbers = earlier.lesions.filter(({ uid }) => uids.includes(uid)).map(({ number }) => number);
    const match = numbers.length ? `lesion ${numbers.join(", ")}` : "no match";
    byId("match-words").textContent = `At visit ${earlier.visit}: ${match}, ${matchOrigin(lesion, earlier)}`;
    buttonById("match-anew").disabled = !lesion.follows;
    if (this.shownVisit !== earlier)
      byId("earlier-lesions").replaceChildren(...earlier.lesions.map(earlierChoice));
    this.shownVisit = earlier;
    for (const box of all("#earlier-lesions input", HTMLInputElement)) box.checked = uids.includes(box.value);
  }
}

/** @param {Lesion[]} lesions */
function countWords(lesions) {
  const confirmed = lesions.filter(({ standing }) => standing === "confirmed");
  const candidates = lesions.filter(({ standing }) => standing === "candidate");
  const totalMl = sum(confirmed.map(({ ml }) => ml));
  const parts = [];
  if (confirmed.length) parts.push(`${confirmed.length} confirmed, ${lesionVolume(totalMl)}`);
  if (candidates.length) parts.push(`${candidates.length} to decide`);
  return parts.join("; ");
}

/**
 * @param {Lesion} lesion
 * @param {EarlierVisit} earlier
 */
function matchOrigin(lesion, earlier) {
  if (lesion.follows) return "as stated";
  return lesion.number in earlier.matches ? "by alignment" : "to be matched on saving";
}

/**
 * @param {Lesion} lesion
 * @param {boolean} isSelected
 */
function lesionRow({ number, standing, ml, diameterMm }, isSelected) {
  const cells = [String(number), `${Math.round(diameterMm)}\u00a0mm`, lesionVolume(ml), standing];
  const button = element("button", { className: standing, ariaCurrent: String(isSelected), tabIndex: -1 });
  button.append(...cells.map((text) => element("span", {}, text)));
  button.dataset.number = String(number);
  return element("li", {}, button);
}

/** @param {{ uid: string, words: string }} lesion */
function earlierChoice({ uid, words }) {
  return element("label", {}, element("input", { type: "checkbox", value: uid }), words);
}
