// The review page over a workspace, whose queue changes while the page is open.

/** @import { Status } from "liverflow/app/scripts/types.js" */
/** @import { EditPath, Entry, Opened, StorePath } from "liverflow/review/scripts/types.js" */
import { showActivity } from "liverflow/app/scripts/activity.js";
import { showDownloads, showOptions } from "liverflow/app/scripts/dialogs.js";
import { Dropping } from "liverflow/app/scripts/dropping.js";
import { Page } from "liverflow/review/scripts/page.js";
import { ask, messageOf } from "liverflow/review/scripts/requests.js";
import { EditingTool } from "liverflow/review/scripts/tools.js";
import { confirmed, sayFailure } from "liverflow/review/scripts/wording.js";
import { all, buttonById, byId } from "liverflow/writers/report/scripts/dom.js";

const AWAITING_PAUSE_MS = 40; // while the user waits for a drop's first result
const BUSY_PAUSE_MS = 250;
const IDLE_PAUSE_MS = 2000;
const IMAGE_FILE = /\.(nii|nii\.gz|nrrd|mha|png|jpe?g|tiff?)$/i; // which holds no other series

export class AppPage extends Page {
  dropping = new Dropping(this);
  /** @type {Status | null} */
  status = null;
  queueVersion = "";
  /** @type {string | null} the drop whose first result is to be opened */
  awaited = null;
  followTimer = 0;
  followings = 0; // only the latest one's answers count
  isCutOff = false;
  hasQuit = false;
  isOpeningDialog = false;

  constructor() {
    super();
    byId("demo").onclick = () => this.addDemo();
    byId("cancel").onclick = () => (this.dropping.progress ? this.dropping.cancel() : this.order("cancel"));
    byId("continue").onclick = () => this.order("run");
    byId("show-options").onclick = () => this.openDialog((opened) => showOptions(this, opened));
    byId("show-downloads").onclick = () => this.openDialog(showDownloads);
    byId("remove").onclick = () => this.remove();
    byId("quit").onclick = () => this.quit();
  }

  /** @override */
  async start() {
    await super.start();
    await this.follow();
  }

  /**
   * It doubles the server's memory, which a running batch needs too. So it waits until the tool is chosen.
   * @override
   */
  get expectsWater() {
    const { tool } = this.viewer;
    return tool instanceof EditingTool && tool.kind === "water";
  }

  /**
   * @override
   * @param {string} name
   */
  chooseTool(name) {
    super.chooseTool(name);
    if (this.expectsWater) this.prepare();
  }

  /** @override */
  showEmpty() {
    super.showEmpty();
    if (byId("welcome").hidden) buttonById("demo").disabled = false;
    byId("welcome").hidden = false;
  }

  /**
   * @override
   * @param {Entry} entry
   */
  open(entry, { again = false } = {}) {
    byId("welcome").hidden = true;
    if (entry !== this.opened?.entry) this.awaited = null; // the user has turned to something else
    super.open(entry, { again });
  }

  /**
   * @override
   * @param {EditPath} path
   * @param {object} sent
   */
  change(path, sent) {
    this.awaited = null;
    return super.change(path, sent);
  }

  /**
   * A new operation, or a save that the run has waited for, leaves the table behind the result.
   * @override
   * @param {Opened} opened
   * @param {StorePath} path
   * @param {Record<string, unknown>} sent
   */
  async store(opened, path, sent) {
    await super.store(opened, path, sent);
    if (!sent.resect && opened.entry.status !== "pending") return;
    opened.entry.cause = null;
    this.order("run");
  }

  /** @override */
  movedScanAdvice() {
    return "The workspace's copy of this scan has been moved or changed. Put it back, or add the scan again.";
  }

  /**
   * @override
   * @param {Entry} entry
   */
  whyNoResult({ name, cause }) {
    if (!cause) return "This scan waits for its turn. Its result will appear here.";
    const advice = IMAGE_FILE.test(name)
      ? "Put that right, remove this scan, and add it again."
      : "If the study has another series, choose it under Options. Otherwise put that right, remove this scan, and add it again.";
    return `This scan has no result.\n\n${name}: ${cause}\n\n${advice}`;
  }

  /** @param {string} words */
  refuse(words) {
    byId("refusal").textContent = words;
  }

  /**
   * A request that changes what the app is doing.
   * @param {"run" | "cancel" | "demo" | "remove"} path
   */
  async order(path, sent = {}) {
    this.refuse("");
    const answer = await ask(path, sent).catch((error) => this.refuse(messageOf(error)));
    this.follow();
    return answer;
  }

  /** @param {(opened: Opened) => Promise<void>} task */
  async openDialog(task) {
    const { opened } = this;
    if (!opened || this.isOpeningDialog) return;
    this.awaited = null;
    this.isOpeningDialog = true;
    await this.work.get(opened.entry);
    if (opened === this.opened) await task(opened).catch((error) => sayFailure(messageOf(error)));
    this.isOpeningDialog = false;
  }

  /** The button stays off until the workspace is empty again, so that a second press adds no second demo. */
  async addDemo() {
    buttonById("demo").disabled = true;
    const name = await this.order("demo");
    if (name) this.expect(name);
    else buttonById("demo").disabled = false;
  }

  /** @param {string} drop */
  expect(drop) {
    this.awaited = drop;
    this.follow();
  }

  get isBusy() {
    return !this.status || this.status.isBusy || this.status.version !== this.queueVersion;
  }

  /** Asks how the run stands, now and from then on. */
  async follow() {
    clearTimeout(this.followTimer);
    if (this.hasQuit) return;
    const following = ++this.followings;
    try {
      const status = await ask("status", {});
      const { tasksBegun } = this;
      const entries = status.version === this.queueVersion ? null : await ask("queue");
      if (following !== this.followings) return;
      this.takeStatus(status);
      // What the page has done meanwhile is newer than these entries.
      const hasRested = tasksBegun === this.tasksBegun && !this.tasksOpen && !this.viewer.tool?.busy;
      if (entries && hasRested) {
        this.queueVersion = status.version;
        this.takeEntries(entries);
      }
      this.openAwaited();
      this.showActivity();
    } catch (error) {
      if (following !== this.followings) return;
      this.isCutOff = true;
      this.refuse(messageOf(error));
    }
    this.followTimer = setTimeout(() => this.follow(), this.pauseMs);
  }

  get pauseMs() {
    if (!this.isBusy || this.isCutOff) return IDLE_PAUSE_MS;
    return this.awaited ? AWAITING_PAUSE_MS : BUSY_PAUSE_MS;
  }

  /** @param {Status} status */
  takeStatus(status) {
    const hasNewFailure = status.failure && status.failure !== this.status?.failure;
    if (this.isCutOff || hasNewFailure) this.refuse(status.failure ?? "");
    this.status = status;
    this.isCutOff = false;
  }

  /** @param {Entry[]} entries */
  takeEntries(entries) {
    const entry = this.opened?.entry;
    const before = entry && whatOpens(entry);
    this.queue.replace(merged(this.queue.entries, entries));
    if (!entries.length) {
      this.showEmpty();
    } else if (!entry || !this.queue.entries.includes(entry)) {
      const { awaited } = this;
      this.open(this.queue.nextToJudge() ?? this.queue.entries[0]);
      this.awaited = awaited; // the user has not chosen this
    } else if (whatOpens(entry) !== before) {
      this.open(entry, { again: true });
    } else {
      this.panel.show();
    }
  }

  /** A drop's first result, as soon as there is one; or in the end, its first failure. */
  openAwaited() {
    const { awaited, isBusy } = this;
    if (!awaited || this.viewer.tool?.busy || this.verdicts.note.value) return;
    const own = this.queue.entries.filter(({ name }) => name === awaited || name.startsWith(`${awaited}/`));
    const result = own.find(({ id }) => id);
    if (!result && isBusy) return;
    this.awaited = null;
    const first = result ?? own.at(0);
    if (first && first !== this.opened?.entry) this.open(first);
  }

  showActivity() {
    showActivity(this.status, this.dropping.progress);
  }

  async remove() {
    if (!this.opened) return;
    const { entry } = this.opened;
    this.awaited = null;
    const question = `Remove ${entry.name}? This deletes the workspace's copy of the scan and its result, with any corrections, verdicts and notes. It cannot be undone. The files that you added it from are not touched.`;
    if (!(await confirmed(question, "Remove"))) return;
    await this.work.get(entry);
    this.verdicts.note.value = "";
    if (this.verdicts.last?.opened.entry === entry) this.verdicts.showLast(null);
    await this.order("remove", { id: entry.id, name: entry.name });
  }

  async quit() {
    const question = "Files are still being copied. Quit without them?";
    if (this.dropping.progress && !(await confirmed(question, "Quit"))) return;
    this.dropping.cancel();
    this.verdicts.keepNote();
    await Promise.all([this.dropping.lastDrop, ...this.work.values()]);
    this.hasQuit = true;
    this.followings++;
    this.opened = null;
    await ask("quit", {}).catch(() => null); // it has stopped already
    for (const part of all("body > *", HTMLElement)) part.hidden = part.id !== "stopped";
  }
}

/**
 * When this changes, the entry has to be opened anew.
 * @param {Entry} entry
 */
function whatOpens({ id, stamp, cause }) {
  return JSON.stringify([id, stamp, id ? null : cause]);
}

/**
 * The new entries, in the objects that the page already holds for them. A scan has no ID while it waits.
 * @param {Entry[]} known
 * @param {Entry[]} entries
 */
function merged(known, entries) {
  const ids = new Set(entries.map(({ id }) => id));
  const knownById = new Map(known.map((entry) => [entry.id, entry]));
  const unmatched = known.filter(({ id }) => !id || !ids.has(id));
  const unmatchedByName = Map.groupBy(unmatched, ({ name }) => name);
  return entries.map((entry) => {
    const old = (entry.id && knownById.get(entry.id)) || unmatchedByName.get(entry.name)?.shift();
    if (!old) return entry;
    const isMadeAgain = old.id && !entry.id && entry.status === "pending";
    return Object.assign(old, isMadeAgain ? { status: "pending", volumeMl: null } : entry);
  });
}
