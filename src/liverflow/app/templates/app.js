// The review page over a workspace, whose queue changes while the page is open.

const [BUSY_LOOK_MS, IDLE_LOOK_MS] = [150, 2000];
const LEFT_OUT_NAMED = 3;

class AppPage extends Page {
  constructor(entries) {
    super(entries);
    this.dropping = new Dropping(this);
    this.status = null;
    this.awaited = null; // the drop whose first result is to be opened
    byId("demo").onclick = (click) => click.detail < 2 && this.order("demo").then((name) => name && this.expect(name));
    byId("cancel").onclick = () => (this.dropping.progress ? this.dropping.cancel() : this.order("cancel"));
    byId("continue").onclick = () => this.order("run");
    byId("show-options").onclick = () => this.afterWork(() => showOptions(this));
    byId("show-downloads").onclick = () => this.afterWork(() => showDownloads(this));
    byId("remove").onclick = () => this.remove();
    byId("quit").onclick = () => this.quit();
    this.look();
  }

  showEmpty() {
    super.showEmpty();
    byId("welcome").hidden = false;
  }

  open(entry, options) {
    byId("welcome").hidden = true;
    if (entry !== this.opened?.entry) this.awaited = null; // the user has turned to something else
    super.open(entry, options);
  }

  change(path, sent) {
    this.awaited = null;
    return super.change(path, sent);
  }

  whyNoResult({ name, cause }) {
    if (!cause) return "This scan waits for its turn. Its result will appear here.";
    return `This scan has no result.\n\n${name}: ${cause}\n\nIf the study has another series, choose it under Options. Otherwise put that right, remove this scan, and add it again.`;
  }

  // A new operation, or a save that the run has waited for, leaves the table behind the result.
  async store(opened, path, sent) {
    await super.store(opened, path, sent);
    if (!sent.resect && opened.entry.status !== "pending") return;
    opened.entry.cause = null;
    this.order("run");
  }

  refuse(words) {
    byId("refusal").textContent = words;
  }

  async order(path, sent = {}) {
    this.refuse("");
    const answer = await ask(path, sent).catch((error) => this.refuse(error.message));
    this.look();
    return answer;
  }

  async afterWork(task) {
    const { opened } = this;
    this.awaited = null;
    await this.work.get(opened.entry);
    if (opened === this.opened) await task().catch((error) => this.say("", error.message));
  }

  expect(drop) {
    this.awaited = drop;
    this.look();
  }

  // Asks how the run stands, now and from then on.
  async look() {
    clearTimeout(this.lookTimer);
    if (this.hasQuit) return;
    const turn = (this.lookTurn = {});
    try {
      const status = await ask("status", {});
      const before = this.turns;
      const entries = status.version !== this.version && (await ask("queue"));
      if (turn !== this.lookTurn) return;
      if (this.isCutOff || (status.failure && status.failure !== this.status?.failure)) this.refuse(status.failure ?? "");
      Object.assign(this, { status, isCutOff: false });
      // What the page has done meanwhile is newer than these entries.
      if (entries && before === this.turns && !this.waiting && !this.viewer.tool?.busy) {
        this.version = status.version;
        this.takeEntries(entries);
      }
      this.openAwaited();
      this.showActivity();
    } catch (error) {
      if (turn !== this.lookTurn) return;
      this.isCutOff = true;
      this.refuse(error.message);
    }
    this.lookTimer = setTimeout(() => this.look(), this.isBusy && !this.isCutOff ? BUSY_LOOK_MS : IDLE_LOOK_MS);
  }

  get isBusy() {
    return !this.status || this.status.isBusy || this.status.version !== this.version;
  }

  takeEntries(entries) {
    const entry = this.opened?.entry;
    const before = { ...entry };
    this.queue.replace(merged(this.queue.entries, entries));
    if (!this.queue.entries.length) return this.showEmpty();
    if (!this.queue.entries.includes(entry)) {
      const { awaited } = this;
      this.open(this.queue.nextToJudge() ?? this.queue.entries[0]);
      this.awaited = awaited;
    } else if (entry.id !== before.id || entry.stamp !== before.stamp || (!entry.id && entry.cause !== before.cause)) {
      this.open(entry, { again: true });
    } else {
      this.showState();
    }
  }

  openAwaited() {
    const { awaited } = this;
    if (!awaited || this.viewer.tool?.busy || byId("note").value) return;
    const own = this.queue.entries.filter(({ name }) => name === awaited || name.startsWith(`${awaited}/`));
    const first = own.find(({ id }) => id) ?? (!this.isBusy && own[0]);
    if (first || !this.isBusy) this.awaited = null;
    if (first && first !== this.opened?.entry) this.open(first);
  }

  showActivity() {
    const { isBusy, isCancelled, failure, progress, leftOut = [] } = this.status ?? {};
    const running = isBusy && { words: progress.total ? `${progress.phase}, ${progress.done} of ${progress.total}` : "Working", ...progress };
    const doing = this.dropping.progress || running;
    const isStopped = !doing && (isCancelled || Boolean(failure));
    byId("activity").hidden = !doing && !isStopped;
    const words = doing ? doing.words : "Stopped";
    if (byId("doing").textContent !== words) byId("doing").textContent = words; // or a screen reader would repeat it
    const bar = byId("activity").querySelector("progress");
    [byId("cancel").hidden, bar.hidden, byId("continue").hidden] = [isStopped, isStopped, !isStopped];
    if (doing?.done) Object.assign(bar, { max: doing.total, value: doing.done });
    else bar.removeAttribute("value");
    const more = leftOut.length > LEFT_OUT_NAMED ? `, and ${leftOut.length - LEFT_OUT_NAMED} more` : "";
    byId("left-out").textContent = leftOut.length ? `Left out, as they are no scans: ${leftOut.slice(0, LEFT_OUT_NAMED).join(", ")}${more}.` : "";
  }

  async remove() {
    const { entry } = this.opened;
    this.awaited = null;
    const question = `Remove ${entry.name}? This deletes the workspace's copy of the scan and its result, with any corrections, verdicts and notes. It cannot be undone. The files that you added it from are not touched.`;
    if (!(await confirmed(question, "Remove"))) return;
    await this.work.get(entry);
    byId("note").value = "";
    if (this.last?.opened.entry === entry) this.showLast(null);
    await this.order("remove", { id: entry.id, name: entry.name });
  }

  async quit() {
    if (this.dropping.progress && !(await confirmed("Files are still being copied. Quit without them?", "Quit"))) return;
    this.dropping.cancel();
    this.keepNote();
    await Promise.all([this.dropping.turn, ...this.work.values()]);
    Object.assign(this, { hasQuit: true, lookTurn: null, opened: null });
    await ask("quit", {}).catch(() => {}); // it has stopped already
    for (const part of document.body.children) part.hidden = true;
    document.body.append(element("p", { style: "grid-area: main; margin: auto" }, "liverflow has stopped, and your work is kept. You can close this tab."));
  }
}

// The new entries, in the objects that the page already holds for them. A scan has no ID while it waits.
function merged(known, entries) {
  const withId = new Map(known.map((entry) => [entry.id, entry]));
  const ids = new Set(entries.map(({ id }) => id));
  const others = Map.groupBy(known.filter(({ id }) => !id || !ids.has(id)), ({ name }) => name);
  return entries.map((entry) => {
    const old = (entry.id && withId.get(entry.id)) || others.get(entry.name)?.shift();
    const isMadeAgain = old?.id && !entry.id && entry.status === "pending";
    return Object.assign(old ?? {}, isMadeAgain ? { status: "pending", volumeMl: null } : entry);
  });
}
