// The review page: opening a result, and sending its edits to the server in turn.

/** @import { EditPath, Entry, Opened, State, StorePath } from "liverflow/review/scripts/types.js" */
import { takeKey } from "liverflow/review/scripts/keys.js";
import { LesionList } from "liverflow/review/scripts/lesions.js";
import { Panel } from "liverflow/review/scripts/panel.js";
import { dropPreview } from "liverflow/review/scripts/previews.js";
import { Queue } from "liverflow/review/scripts/queue.js";
import { ask, CHANGED, messageOf, SCAN_MOVED, statusOf } from "liverflow/review/scripts/requests.js";
import { chooseTool } from "liverflow/review/scripts/tools.js";
import { LEAST_LOOK_MS, Verdicts } from "liverflow/review/scripts/verdicts.js";
import { confirmed, say, sayFailure, showTrouble } from "liverflow/review/scripts/wording.js";
import { all, byId, one, selectById } from "liverflow/writers/report/scripts/dom.js";
import { SeriesSwitch } from "liverflow/writers/report/scripts/series.js";
import { unpackPatches } from "liverflow/writers/report/scripts/unpacking.js";
import { Viewer } from "liverflow/writers/report/scripts/viewer.js";

const SURFACE_DELAY_MS = 150; // so that the surface does not hold up a run of quick edits

export class Page {
  /** @type {Opened | null} */
  opened = null;
  /** @type {Map<Entry, Promise<void>>} each entry's last task: those on one result go one at a time */
  work = new Map();
  tasksOpen = 0;
  tasksBegun = 0;
  surfaceTimer = 0;
  viewer = new Viewer();
  queue = new Queue((entry) => this.open(entry));
  panel = new Panel(this);
  lesions = new LesionList(this);
  verdicts = new Verdicts(this);
  series = new SeriesSwitch(this.viewer, selectById("series"), (place) => this.seriesImage(place));

  constructor() {
    for (const step of ["undo", "redo", "restore", "estimate"]) {
      byId(step).onclick = () => this.change("step", { step });
    }
    byId("discard").onclick = () => this.discard();
    byId("save").onclick = () => this.save();
    for (const button of all("[data-tool]", HTMLElement)) {
      button.onclick = () => this.chooseTool(button.dataset.tool ?? "look");
    }
    addEventListener("keydown", (event) => takeKey(this, event));
    addEventListener("beforeunload", (event) => {
      if (this.tasksOpen) event.preventDefault();
    });
    Object.assign(window, { page: this }); // for tests and benchmarks
  }

  /** Opens the result that the address names, or else the first that needs a verdict. */
  async start() {
    this.chooseTool("look");
    try {
      this.queue.replace(await ask("queue"));
    } catch (error) {
      showTrouble(messageOf(error));
      return;
    }
    const { entries } = this.queue;
    const named = entries.find((entry) => entry.id && hashOf(entry) === location.hash);
    const first = named ?? this.queue.nextToJudge() ?? entries.at(0);
    if (first) this.open(first);
    else this.showEmpty();
  }

  get isReady() {
    return Boolean(this.opened?.state);
  }

  get hasBeenSeen() {
    return this.opened !== null && performance.now() - this.opened.shownAt > LEAST_LOOK_MS;
  }

  /** @param {string} name */
  chooseTool(name) {
    chooseTool(this, name);
  }

  showEmpty() {
    this.opened = null;
    delete document.body.dataset.ready;
    document.title = "liverflow";
    for (const button of all("[aria-label=Verdict] button", HTMLButtonElement)) button.disabled = true;
    showTrouble("This folder holds no result yet.");
  }

  /**
   * Runs `task` after the earlier ones on the same result, which may have been left meanwhile.
   * @param {Opened} opened
   * @param {() => Promise<void>} task
   */
  inTurn(opened, task) {
    this.tasksBegun++;
    this.countTasks(1);
    const turn = Promise.resolve(this.work.get(opened.entry))
      .then(task)
      .catch((error) => this.showFailure(opened, error))
      .finally(() => this.countTasks(-1));
    this.work.set(opened.entry, turn);
    return turn;
  }

  /** @param {number} more */
  countTasks(more) {
    this.tasksOpen += more;
    document.body.ariaBusy = String(this.tasksOpen > 0);
  }

  /**
   * @param {Opened} opened
   * @param {unknown} error
   */
  showFailure(opened, error) {
    if (opened !== this.opened) {
      sayFailure(`${opened.entry.name}: ${messageOf(error)}`);
    } else if (opened.state) {
      if (statusOf(error) === CHANGED) this.open(opened.entry, { again: true });
      sayFailure(messageOf(error));
    } else if (statusOf(error) === SCAN_MOVED) {
      showTrouble(`${messageOf(error)}.\n\n${this.movedScanAdvice()}`);
    } else {
      showTrouble(messageOf(error));
    }
  }

  movedScanAdvice() {
    return "Stop liverflow, and start it with the folder that now holds the scans:\nliverflow review DIR --scans PATH";
  }

  /** @param {Entry} entry */
  whyNoResult({ name, cause }) {
    if (!cause) return "This scan has no result yet. Run the batch to make one, and then reload this page.";
    const advice = "Put that right, run the batch again, and then reload this page.";
    return `This scan has no result.\n\n${name}: ${cause}\n\n${advice}`;
  }

  /** @param {number} step 1 or -1 */
  openNeighbour(step) {
    const entry = this.queue.neighbour(step);
    if (entry) this.open(entry);
  }

  /**
   * With `again`, the reviewer stays on the same scan, and keeps the view and a note that is being typed.
   * @param {Entry} entry
   */
  open(entry, { again = false } = {}) {
    if (this.viewer.tool?.busy) this.viewer.tool.cancel();
    if (!again) {
      this.verdicts.keepNote();
      this.verdicts.note.value = entry.unsentNote ?? "";
      entry.unsentNote = "";
      this.lesions.forget();
      scrollTo(0, 0);
    }
    /** @type {Opened} */
    const opened = {
      entry,
      state: null,
      shownAt: Infinity,
      editsUnderWay: 0,
      previewBack: [],
      previewWaits: false,
      earlier: null,
    };
    this.opened = opened;
    delete document.body.dataset.ready;
    this.showSeries([]);
    this.queue.select(entry);
    history.replaceState(null, "", hashOf(entry));
    byId("message").textContent = "";
    showTrouble(entry.id ? "" : this.whyNoResult(entry));
    this.panel.show();
    if (entry.id) this.inTurn(opened, () => this.load(opened, again));
  }

  /**
   * @param {Opened} opened
   * @param {boolean} again
   */
  async load(opened, again) {
    if (opened !== this.opened) return;
    const { viewer } = this;
    const { id } = opened.entry;
    const [{ scene, state }, greys] = await Promise.all([ask("open", { id }), ask("greys", { id })]);
    const patches = await unpackPatches(scene.patches);
    if (opened !== this.opened) return;
    viewer.show(scene, greys, patches, {
      keepView: again && String(scene.shape) === String(viewer.scene.shape),
    });
    viewer.surface.show([]);
    this.showSeries(scene.series);
    this.take(opened, state);
    opened.shownAt = performance.now();
    if (state.rebased) {
      say(
        "The saved mask has changed since these edits began. They now lie on top of it: check them before you save.",
      );
    } else if (state.canUndo && !again) {
      say("The unsaved edits are back.");
    }
    if (!document.activeElement?.matches("nav *, dialog *, #note")) viewer.focus();
    document.body.dataset.ready = "true";
    this.askForEarlierVisit(opened);
    this.prepare();
  }

  /** Whether the server should do the slow part of a first Pour or Drain in advance. */
  get expectsWater() {
    return true;
  }

  /** The server reads the next scan while the reviewer looks at this one. */
  prepare() {
    if (!this.opened?.state) return;
    const sent = {
      id: this.opened.entry.id,
      next: this.queue.nextToJudge()?.id,
      forWater: this.expectsWater,
    };
    ask("prepare", sent).catch(() => null); // a fault shows on opening
  }

  /** @param {{ id: string, title: string }[]} series */
  showSeries(series) {
    selectById("series").replaceChildren(...series.map(({ id, title }) => new Option(title, id)));
    one("label:has(#series)", HTMLElement).hidden = !series.length;
    this.series.restart();
  }

  /** @param {number} place */
  async seriesImage(place) {
    const sent = { id: this.opened?.entry.id, series: selectById("series").options[place].value };
    say("Aligning the series…");
    try {
      const image = await ask("series", sent);
      say("");
      return image;
    } catch (error) {
      sayFailure(messageOf(error));
      return null;
    }
  }

  /** @param {Opened} opened */
  async askForEarlierVisit(opened) {
    opened.earlier = await ask("earlier", { id: opened.entry.id }).catch(() => null);
    if (opened === this.opened) this.lesions.show();
  }

  /** @param {Opened} opened */
  askForSurfaceSoon(opened) {
    clearTimeout(this.surfaceTimer);
    const timer = setTimeout(async () => {
      if (opened !== this.opened) return;
      const meshes = await ask("surfaces", { id: opened.entry.id }).catch(() => []);
      if (opened === this.opened && timer === this.surfaceTimer) this.viewer.surface.show(meshes);
    }, SURFACE_DELAY_MS);
    this.surfaceTimer = timer;
  }

  /**
   * @param {Opened} opened
   * @param {State} state
   */
  take(opened, state) {
    opened.state = state;
    this.queue.update(opened.entry, state.entry);
    byId("table-warning").textContent = state.tableWarning;
    if (opened !== this.opened) return;
    this.panel.show();
    this.askForSurfaceSoon(opened);
  }

  /**
   * A request that names the revision which the reviewer has seen.
   * @template {EditPath | StorePath | "preview"} Path
   * @param {Opened} opened
   * @param {Path} path
   * @param {object} sent
   */
  request(opened, path, sent) {
    return ask(path, { ...sent, id: opened.entry.id, revision: opened.state?.revision });
  }

  /**
   * An edit of the open result, which stays unsaved.
   * @param {EditPath} path
   * @param {object} sent
   */
  async change(path, sent) {
    const { opened } = this;
    if (!opened?.state) return;
    opened.editsUnderWay++;
    this.panel.enableControls(opened);
    await this.inTurn(opened, async () => {
      const answer = await this.request(opened, path, sent)
        .finally(() => opened.editsUnderWay--)
        .catch((error) => {
          if (opened === this.opened) dropPreview(this);
          throw error;
        });
      const patches = await unpackPatches(answer.patches);
      if (opened === this.opened) {
        this.viewer.apply([...opened.previewBack.splice(0), ...patches]);
        const hasChanged = patches.length > 0 || answer.state.revision !== opened.state?.revision;
        say(hasChanged || answer.selected || path === "lesion" ? "" : unchangedWords(sent));
      }
      this.take(opened, answer.state);
      if (answer.selected && opened === this.opened) this.lesions.select(answer.selected, { visit: false });
    });
  }

  async discard() {
    const { opened } = this;
    const agrees = await confirmed(`Discard the unsaved edits of ${opened?.entry.name}?`, "Discard");
    if (agrees && opened === this.opened) this.change("step", { step: "discard" });
  }

  /**
   * A request after which the masks are read from the folder anew.
   * @param {Opened} opened
   * @param {StorePath} path
   * @param {Record<string, unknown>} sent
   */
  async store(opened, path, sent) {
    const { scene, state } = await this.request(opened, path, sent);
    const patches = await unpackPatches(scene.patches);
    if (opened === this.opened) this.viewer.show(scene, this.viewer.greys, patches, { keepView: true });
    this.take(opened, state);
    if (opened === this.opened) this.askForEarlierVisit(opened);
  }

  save() {
    const { opened } = this;
    if (!opened) return;
    const resect = this.panel.newOperation;
    say("Saving…");
    this.inTurn(opened, async () => {
      await this.store(opened, "save", { resect });
      const more = opened.entry.cause || "Every output is made anew, and the earlier masks are kept.";
      if (opened === this.opened) say(`Saved. ${more}`);
    });
  }

  /** @param {number} number of a revision */
  bringBack(number) {
    const { opened } = this;
    if (!opened) return;
    this.inTurn(opened, async () => {
      await this.store(opened, "restore", { number });
      if (opened === this.opened) say(`The masks of revision ${number} are back.`);
    });
  }
}

/** @param {Entry} entry */
function hashOf({ id }) {
  return `#${encodeURIComponent(id?.toWellFormed() ?? "")}`;
}

/** @param {{ tool?: string }} sent */
function unchangedWords({ tool }) {
  return tool === "water"
    ? "That changed nothing. Click in the part that is wrong, or drag."
    : "That changed nothing.";
}
