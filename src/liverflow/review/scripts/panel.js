// All that is written around the planes about the open result: its name, figures, verdict and history.

/** @import { Page } from "liverflow/review/scripts/page.js" */
/** @import { Entry, Note, Opened, Operation, Revision, State, StructureVolume } from "liverflow/review/scripts/types.js" */
/** @import { Region } from "liverflow/writers/report/scripts/types.js" */
import { capitalised, millilitres, statusWords } from "liverflow/review/scripts/wording.js";
import { all, buttonById, byId, element, one, selectById } from "liverflow/writers/report/scripts/dom.js";

export class Panel {
  // What is on screen. Making it anew would take the focus from the reviewer.
  shown = { findings: "", history: "", layers: "" };
  /** @type {{ entry: Entry, saved: string } | null} what the list of operations was last filled for */
  planned = null;
  /** @type {HTMLElement | undefined} */
  visitedFinding;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    byId("operation").oninput = () => {
      this.show();
      page.viewer.surface.draw();
    };
  }

  /** The segments that the operation removes, if the reviewer has chosen another than the saved one. */
  get newOperation() {
    const { value } = selectById("operation");
    if (!this.page.opened?.state?.operations.length || !this.holdsChoice) return null;
    return value === this.planned?.saved ? null : segmentsIn(value);
  }

  /** The reviewer's choice in the list lasts until the scan, or its saved operation, is another. */
  get holdsChoice() {
    const { entry, state } = this.page.opened ?? {};
    return this.planned?.entry === entry && this.planned?.saved === String(state?.resect);
  }

  visitNextFinding() {
    const buttons = all("[data-position]", HTMLElement);
    const last = this.visitedFinding ? buttons.indexOf(this.visitedFinding) : -1;
    this.visitedFinding = buttons.at((last + 1) % buttons.length);
    this.visitedFinding?.click();
  }

  show() {
    const { opened, lesions, viewer } = this.page;
    if (!opened) return;
    const { entry, state } = opened;
    document.title = `${entry.name} · Review · liverflow`;
    byId("name").textContent = entry.name;
    byId("details").textContent = entry.details;
    byId("status").className = entry.status;
    byId("status").textContent = statusWords(entry);
    this.enableControls(opened);
    showVerdict(state?.review);
    this.showHistory(state?.revisions ?? [], entry.notes);
    this.showFindings(state?.findings ?? "");
    lesions.show();
    if (!state) return;
    viewer.scene.lesions = state.marks;
    showVolumes(entry, state);
    fillSelect(selectById("target"), Object.entries(state.targets));
    this.showRegions(state, this.showPlanning(entry, state));
  }

  /**
   * An edit that is still on its way counts, so that a quick Undo or Save takes its turn after it.
   * @param {Opened} opened
   */
  enableControls({ state, editsUnderWay }) {
    const hasEdits = state?.canUndo || editsUnderWay > 0;
    const hasChanges = hasEdits || this.newOperation !== null;
    const enabled = {
      skip: true,
      withdraw: true,
      accept: state !== null,
      reject: state !== null,
      save: hasChanges,
      undo: hasEdits,
      redo: state?.canRedo || editsUnderWay > 0,
      discard: hasEdits,
      restore: state?.canRestore,
    };
    for (const [id, isEnabled] of Object.entries(enabled)) buttonById(id).disabled = !isEnabled;
    byId("accept").childNodes[0].textContent = hasChanges ? "Save, accept " : "Accept ";
  }

  /** @param {string} html */
  showFindings(html) {
    if (html !== this.shown.findings) byId("findings").innerHTML = html;
    this.shown.findings = html;
  }

  /**
   * @param {Revision[]} revisions
   * @param {Note[]} earlierNotes from when the scan had no result
   */
  showHistory(revisions, earlierNotes) {
    const history = JSON.stringify([revisions, earlierNotes]);
    if (history === this.shown.history) return;
    this.shown.history = history;
    byId("notes").replaceChildren(...[...earlierNotes, ...revisions].flatMap(noteItems));
    const items = revisions.map((each) => revisionItem(each, () => this.page.bringBack(each.number)));
    byId("revisions").replaceChildren(...items.toReversed());
  }

  /**
   * Returns the chosen operation.
   * @param {Entry} entry
   * @param {State} state
   */
  showPlanning(entry, { operations, resect, isEstimate }) {
    const select = selectById("operation");
    fillOperations(select, operations, this.holdsChoice ? select.value : String(resect));
    this.planned = { entry, saved: String(resect) };
    byId("estimate").hidden = operations.length > 0;
    byId("planning").hidden = !operations.length;
    const caveats = [];
    if (isEstimate) caveats.push("The segments are estimated from the liver's shape, not from its veins.");
    if (entry.status !== "ok") caveats.push("The liver's outline is in doubt, or is not whole.");
    byId("caveat").textContent = caveats.join(" ");
    return showRemnant(operations);
  }

  /**
   * @param {State} state
   * @param {Operation | undefined} operation
   */
  showRegions({ regions, volumes }, operation) {
    /** @type {Region[]} */
    const drawn = regions.filter(({ style }) => style !== "line");
    if (operation)
      drawn.push({ layer: "segments", values: operation.removes, colour: "#ffffff", style: "removed" });
    this.page.viewer.setRegions([...drawn, ...regions.filter(({ style }) => style === "line")]);
    const layers = [...new Set(volumes.map(({ layer }) => layer))];
    if (String(layers) === this.shown.layers) return;
    this.shown.layers = String(layers);
    byId("layers").replaceChildren(...(layers.length > 1 ? layers.map(layerSwitch) : []));
  }
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} choices a value and a title for each
 * @param {string} chosen
 */
function fillSelect(select, choices, chosen = select.value) {
  const values = choices.map(([value]) => value);
  const shown = [...select.options].map(({ value }) => value);
  if (JSON.stringify(values) !== JSON.stringify(shown)) {
    select.replaceChildren(...choices.map(([value, title]) => new Option(title, value)));
  }
  select.value = values.includes(chosen) ? chosen : values[0];
}

/**
 * @param {HTMLSelectElement} select
 * @param {Pick<Operation, "removes" | "title">[]} operations
 * @param {string} chosen
 */
export function fillOperations(select, operations, chosen) {
  const choices = operations.map(({ removes, title }) => [String(removes), title]);
  fillSelect(select, [["", "No operation"], ...choices], chosen);
}

/** @param {string} value of a list of operations */
export function segmentsIn(value) {
  return value ? value.split(",").map(Number) : [];
}

/**
 * @param {number | null} ml
 * @param {string} words
 */
export function showVolume(ml, words, format = millilitres) {
  const [figure, rest] = byId("volume").children;
  figure.textContent = ml === null ? "No volume" : format(ml);
  rest.textContent = words;
}

/**
 * Returns the chosen operation.
 * @param {Operation[]} operations
 */
export function showRemnant(operations) {
  const chosen = operations.find(({ removes }) => String(removes) === selectById("operation").value);
  byId("remnant").textContent = chosen
    ? `Remnant ${millilitres(chosen.remnantMl)}, ${chosen.remnantPercent.toFixed(1)}\u00a0% of the liver less lesions`
    : "";
  return chosen;
}

/**
 * @param {Entry} entry
 * @param {State} state
 */
function showVolumes({ volumeMl, intervalMl }, { volumes, canUndo }) {
  const [liver, ...others] = volumes;
  if (canUndo) {
    showVolume(liver.ml, "in the mask, unsaved");
  } else if (volumeMl === null) {
    showVolume(null, liver.ml ? `the mask holds ${millilitres(liver.ml)}` : "");
  } else {
    showVolume(volumeMl, intervalMl ? `90 % interval ${intervalMl.map(Math.round).join(" to ")}` : "");
  }
  byId("volumes").replaceChildren(...others.filter(({ layer }) => layer !== "lesion").map(volumeRow));
}

/** @param {State["review"] | undefined} review */
function showVerdict(review) {
  byId("given").hidden = !review || review.verdict === "skipped";
  if (!review) return;
  const words = one("#given span", HTMLElement);
  words.className = review.verdict;
  words.textContent = `${review.verdict} by ${review.reviewer}, ${new Date(review.time).toLocaleString()}`;
}

/** @param {StructureVolume} volume */
function volumeRow({ title, colour, ml, percent }) {
  const swatch = element("i", { className: "swatch" });
  swatch.style.background = colour;
  const share = element("td", { className: "muted" });
  if (percent !== undefined) {
    share.textContent = `${percent.toFixed(1)}\u00a0%`;
    share.title = "Of the liver less lesions";
  }
  const name = element("th", { scope: "row" }, swatch, title);
  return element("tr", {}, name, element("td", {}, millilitres(ml)), share);
}

/** @param {string} layer */
function layerSwitch(layer) {
  const box = element("input", { type: "checkbox", checked: true });
  box.dataset.layer = layer;
  return element("label", {}, box, capitalised(layer));
}

/** @param {Note} note */
function noteItems({ author, note }) {
  if (!note) return [];
  return [element("li", {}, element("b", {}, element("bdi", {}, author), ": "), element("bdi", {}, note))];
}

/**
 * @param {Revision} revision
 * @param {() => void} bringBack
 */
function revisionItem({ number, author, time, summary, canBringBack }, bringBack) {
  const item = element("li", { value: number }, summary);
  if (canBringBack) item.append(" ", element("button", { onclick: bringBack }, "Bring back"));
  const when = `, ${new Date(time).toLocaleString()}`;
  item.append(element("br", {}), element("small", { className: "muted" }, element("bdi", {}, author), when));
  return item;
}
