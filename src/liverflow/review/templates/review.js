// The review page: the open result, its edits and its verdict.

const LEAST_LOOK_MS = 300; // a verdict sooner than this after the scan appears, or after the last, is a slip of the finger
const NOT_SEEN = "Nothing was done, as the scan was not on screen yet.";

class Page {
  constructor(entries) {
    this.viewer = new Viewer();
    this.queue = new Queue(entries, (entry) => this.open(entry));
    this.lesions = new LesionList(this);
    this.series = new SeriesSwitch(this.viewer, byId("series"), (place) => this.seriesImage(place));
    this.opened = null; // { entry, state, previewBack }
    this.work = new Map(); // for each entry, its last request: those on one result go one at a time
    this.waiting = this.turns = 0; // requests that are open, and all that were made
    for (const step of ["undo", "redo", "restore", "estimate"]) byId(step).onclick = () => this.change("step", { step });
    byId("discard").onclick = () => this.discard();
    const verdicts = { accept: "accepted", reject: "rejected", skip: "skipped", withdraw: null };
    for (const [id, verdict] of Object.entries(verdicts)) byId(id).onclick = (click) => click.detail < 2 && this.judge(verdict);
    byId("take-back").onclick = () => this.takeBack();
    byId("save").onclick = () => this.save();
    byId("operation").oninput = () => this.showState({ surface: true });
    addEventListener("pagehide", () => this.keepNote({ keepalive: true }));
    byId("note").addEventListener("keydown", ({ key }) => key === "Enter" && this.viewer.main?.canvas.focus());
    for (const button of document.querySelectorAll("[data-tool]")) button.onclick = () => this.chooseTool(button.dataset.tool);
    addEventListener("keydown", (event) => takeKey(this, event));
    addEventListener("beforeunload", (event) => this.waiting && event.preventDefault());
    this.chooseTool("look");
    const named = entries.find((entry) => entry.id && `#${encodeURIComponent(entry.id.toWellFormed())}` === location.hash);
    const first = named ?? this.queue.nextToJudge() ?? entries[0];
    if (first) this.open(first);
    else this.showEmpty();
  }

  get isReady() {
    return Boolean(this.opened?.state);
  }

  get hasBeenSeen() {
    return this.isReady && performance.now() - this.opened.shownAt > LEAST_LOOK_MS;
  }

  say(message, failure = "") {
    byId("message").textContent = message;
    byId("failure").textContent = failure;
  }

  showEmpty() {
    this.opened = null;
    delete document.body.dataset.ready;
    document.title = "liverflow";
    for (const button of document.querySelectorAll("[aria-label=Verdict] button")) button.disabled = true;
    this.showTrouble("This folder holds no result yet.");
  }

  showTrouble(text) {
    Object.assign(byId("trouble"), { textContent: text, hidden: !text });
  }

  chooseTool(name) {
    if (this.viewer.tool?.busy) this.viewer.tool.cancel();
    this.viewer.linesOnly = name === "boundary"; // or the veins would be hidden
    this.viewer.tool = name === "ruler" ? new Ruler(this) : TOOLS[name].kind ? new Tool(name, this) : null;
    for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
    for (const option of document.querySelectorAll("[data-for]")) option.hidden = !option.dataset.for.includes(name);
    byId("hint").textContent = TOOLS[name].hint;
    this.viewer.redraw();
  }

  visitNextFinding() {
    const buttons = [...document.querySelectorAll("[data-position]")];
    this.visited = buttons[(buttons.indexOf(this.visited) + 1) % buttons.length];
    this.visited?.click();
  }

  // Runs `task` after the earlier ones on the same result, which may have been left meanwhile.
  inTurn(opened, task) {
    const attempt = async () => {
      try {
        await task();
      } catch (error) {
        const isOpen = opened === this.opened;
        if (isOpen && error.status === CHANGED && opened.state) this.open(opened.entry, { again: true });
        if (isOpen && !opened.state) this.showTrouble(troubleWith(error));
        else this.say("", isOpen ? error.message : `${opened.entry.name}: ${error.message}`);
      }
      document.body.ariaBusy = --this.waiting > 0;
    };
    this.turns++;
    document.body.ariaBusy = ++this.waiting > 0;
    const turn = Promise.resolve(this.work.get(opened.entry)).then(attempt);
    this.work.set(opened.entry, turn);
    return turn;
  }

  open(entry, { again = false } = {}) {
    if (this.viewer.tool?.busy) this.viewer.tool.cancel();
    if (!again) this.keepNote();
    if (!again) this.lesions.forget();
    if (!again) scrollTo(0, 0);
    const opened = (this.opened = { entry, state: null, previewBack: [], changes: 0 });
    delete document.body.dataset.ready;
    this.showSeries([]);
    this.queue.select(entry);
    history.replaceState(null, "", `#${encodeURIComponent(entry.id?.toWellFormed() ?? "")}`);
    if (!again) [byId("note").value, entry.unsentNote] = [entry.unsentNote ?? "", null];
    byId("message").textContent = "";
    this.showTrouble(entry.id ? "" : this.whyNoResult(entry));
    this.showState();
    if (!entry.id) return;
    this.inTurn(opened, async () => {
      if (opened !== this.opened) return;
      const [{ scene, state }, greys] = await Promise.all(["open", "greys"].map((path) => ask(path, { id: entry.id })));
      const patches = await unpackPatches(scene.patches);
      if (opened !== this.opened) return;
      this.viewer.show(scene, greys, patches, { keepView: again && String(scene.shape) === String(this.viewer.scene?.shape) });
      this.viewer.surface.show([]);
      this.showSeries(scene.series);
      this.take(opened, state);
      opened.shownAt = performance.now();
      if (state.rebased) this.say("The saved mask has changed since these edits began. They now lie on top of it: check them before you save.");
      else if (state.canUndo && !again) this.say("The unsaved edits are back.");
      if (!document.activeElement.matches("nav *, dialog *, #note")) this.viewer.main.canvas.focus({ preventScroll: true });
      document.body.dataset.ready = "true";
      this.askForEarlierVisit(opened);
      ask("prepare", { id: entry.id, next: this.queue.nextToJudge()?.id }).catch(() => {}); // a fault shows when it is opened
    });
  }

  whyNoResult({ name, cause }) {
    if (!cause) return "This scan has no result yet. Run the batch to make one, and then reload this page.";
    return `This scan has no result.\n\n${name}: ${cause}\n\nPut that right, run the batch again, and then reload this page.`;
  }

  showSeries(series) {
    byId("series").replaceChildren(...series.map(({ id, title }) => new Option(title, id)));
    byId("series").parentElement.hidden = !series.length;
    this.series.start();
  }

  async seriesImage(place) {
    const sent = { id: this.opened.entry.id, series: byId("series").options[place].value };
    this.say("Aligning the series…");
    const image = await ask("series", sent).catch((error) => this.say("", error.message));
    if (image) this.say("");
    return image;
  }

  async askForEarlierVisit(opened) {
    opened.earlier = await ask("earlier", { id: opened.entry.id }).catch(() => null);
    if (opened === this.opened) this.lesions.show();
  }

  take(opened, state, { surface = true } = {}) {
    opened.state = state;
    this.queue.update(opened.entry, state.entry);
    if (opened === this.opened) this.showState({ surface });
  }

  request(opened, path, sent) {
    return ask(path, { ...sent, id: opened.entry.id, revision: opened.state.revision });
  }

  // At most one waits its turn, and that takes the stroke as it is by then.
  preview(tool) {
    const { opened } = this;
    if (opened.previewWaits) return;
    opened.previewWaits = true;
    this.inTurn(opened, async () => {
      opened.previewWaits = false;
      const { stroke } = tool;
      if (!stroke) return;
      const answer = await this.request(opened, "preview", stroke).catch((error) => {
        tool.cancel();
        throw error;
      });
      const patches = await unpackPatches(answer.patches);
      if (tool.stroke !== stroke) return;
      this.dropPreview();
      opened.previewBack = this.viewer.apply(patches);
      tool.moreRange = answer.moreRange;
      if (answer.lesion) showVolume(answer.lesion.ml, `lesion ${answer.lesion.number}, ${Math.round(answer.lesion.diameterMm)}\u00a0mm, if you let go`, lesionVolume);
      else showVolume(answer.liverMl, "if you let go");
      if (answer.operations) showRemnant(answer.operations);
      this.say(previewWords(answer, stroke));
    });
  }

  dropPreview() {
    if (!this.isReady) return;
    this.viewer.apply(this.opened.previewBack.splice(0));
    this.showState();
  }

  commit(stroke) {
    return this.change("edit", stroke);
  }

  async change(path, sent) {
    const { opened } = this;
    if (!this.isReady) return;
    opened.changes++;
    this.enableControls();
    await this.inTurn(opened, async () => {
      const answer = await this.request(opened, path, sent)
        .finally(() => opened.changes--)
        .catch((error) => {
          this.dropPreview();
          throw error;
        });
      const patches = await unpackPatches(answer.patches);
      if (opened === this.opened) {
        this.viewer.apply([...opened.previewBack.splice(0), ...patches]);
        this.say(patches.length || path === "lesion" || answer.selected ? "" : sent.tool === "water" ? "That changed nothing. Click in the part that is wrong, or drag." : "That changed nothing.");
      }
      this.take(opened, answer.state);
      if (answer.selected && opened === this.opened) this.lesions.select(answer.selected, { visit: false });
    });
  }

  async discard() {
    const { opened } = this;
    const agreed = await confirmed(`Discard the unsaved edits of ${opened.entry.name}?`, "Discard");
    if (agreed && opened === this.opened) this.change("step", { step: "discard" });
  }

  // For requests after which the masks are read from the folder anew.
  async store(opened, path, sent) {
    const { scene, state } = await this.request(opened, path, sent);
    const patches = await unpackPatches(scene.patches);
    if (opened === this.opened) this.viewer.show(scene, this.viewer.greys, patches, { keepView: true });
    this.take(opened, state);
    if (opened === this.opened) this.askForEarlierVisit(opened);
  }

  save() {
    const { opened, newOperation: resect } = this;
    this.say("Saving…");
    this.inTurn(opened, async () => {
      await this.store(opened, "save", { resect });
      if (opened === this.opened) this.say(opened.entry.cause ? `Saved. ${opened.entry.cause}` : "Saved. Every output is made anew, and the earlier masks are kept.");
    });
  }

  // The segments that the operation removes, if the reviewer has chosen another than the saved one.
  get newOperation() {
    const { value } = byId("operation");
    const { state } = this.opened;
    if (!state?.operations.length || this.planned !== this.opened.entry || value === String(state.resect)) return undefined;
    return value ? value.split(",").map(Number) : [];
  }

  // A note that was typed is stored when its scan is left, with or without a verdict.
  keepNote({ keepalive = false, skips = false } = {}) {
    const { opened } = this;
    const note = byId("note").value.trim();
    byId("note").value = "";
    if (!opened || !(note || (skips && opened.entry.id))) return;
    const send = async () => {
      const sent = { id: opened.entry.id, key: opened.entry.key, note, skips };
      const answer = await ask("note", sent, { keepalive }).catch((error) => {
        opened.entry.unsentNote = note;
        throw Object.assign(error, { message: `The note is not stored. ${error.message}` });
      });
      this.queue.update(opened.entry, answer.entry);
      if (opened.entry === this.opened?.entry && !opened.entry.id) this.showState();
    };
    if (keepalive) send();
    else this.inTurn(opened, send);
  }

  bringBack(number) {
    const { opened } = this;
    this.inTurn(opened, async () => {
      await this.store(opened, "restore", { number });
      if (opened === this.opened) this.say(`The masks of revision ${number} are back.`);
    });
  }

  // The next scan comes at once, while this one is stored.
  judge(verdict) {
    if (verdict && performance.now() - this.judgedAt < LEAST_LOOK_MS) return;
    if (verdict !== "skipped" && !this.hasBeenSeen) return this.say(NOT_SEEN);
    if (!this.opened) return;
    const { opened, newOperation: resect } = this;
    const { entry } = opened;
    const next = verdict && this.queue.nextToJudge();
    if (this.isReady) {
      const [note, before] = [byId("note").value, entry.verdict];
      byId("note").value = "";
      this.judgedAt = performance.now();
      this.viewer.main.canvas.focus({ preventScroll: true }); // or Enter would press the button again
      this.say("");
      this.showLast(isJudged({ verdict }) && { opened, verdict, before });
      const stands = verdict === "skipped" && isJudged(entry) ? before : verdict;
      this.queue.update(entry, { verdict: stands, unsaved: entry.unsaved && verdict !== "accepted" });
      this.inTurn(opened, async () => {
        await this.store(opened, "verdict", { verdict, note, resect }).catch((error) => {
          this.queue.update(entry, { verdict: before, unsaved: opened.state.canUndo });
          if (this.last?.opened === opened) this.showLast(null);
          if (entry === this.opened.entry) byId("note").value ||= note;
          else entry.unsentNote = note;
          throw Object.assign(error, { message: `Not ${verdict ?? "withdrawn"}. ${error.message}` });
        });
        if (verdict && !next && opened === this.opened) this.say(this.queue.lastWords());
      });
    } else {
      this.keepNote({ skips: true });
    }
    if (next) this.open(next);
  }

  showLast(last) {
    this.last = last;
    byId("last").hidden = !last;
    if (last) byId("last").firstChild.replaceChildren(`You ${last.verdict} `, element("bdi", {}, last.opened.entry.name), ".");
  }

  // Returns to the scan that was just judged. A rejection that an acceptance had ended stands again.
  takeBack() {
    const { opened, before } = this.last;
    this.showLast(null);
    this.inTurn(opened, () => this.store(opened, "verdict", { verdict: before === "rejected" ? before : null }));
    this.open(opened.entry);
  }

  showState({ surface = false } = {}) {
    const { entry, state } = this.opened;
    document.title = `${entry.name} · Review · liverflow`;
    byId("name").textContent = entry.name;
    byId("details").textContent = entry.details;
    Object.assign(byId("status"), { className: entry.status, textContent: statusWords(entry) });
    this.enableControls();
    byId("given").hidden = !state?.review || state.review.verdict === "skipped";
    this.showHistory(state?.revisions ?? [], entry.notes);
    if (this.findings !== state?.findings) byId("findings").innerHTML = (this.findings = state?.findings) ?? ""; // escaped by the server
    this.lesions.show();
    if (!state) return;
    this.viewer.scene.lesions = state.marks;
    byId("estimate").hidden = state.operations.length > 0;
    if (state.review) {
      const { verdict, reviewer, time } = state.review;
      Object.assign(byId("given").firstChild, { className: verdict, textContent: `${verdict} by ${reviewer}, ${new Date(time).toLocaleString()}` });
    }
    const [liver, ...others] = state.volumes;
    if (state.canUndo) showVolume(liver.ml, "in the mask, unsaved");
    else if (entry.volumeMl === null) showVolume(null, liver.ml ? `the mask holds ${millilitres(liver.ml)}` : "");
    else showVolume(entry.volumeMl, entry.intervalMl ? `90 % interval ${entry.intervalMl.map(Math.round).join(" to ")}` : "");
    byId("volumes").replaceChildren(...others.filter(({ layer }) => layer !== "lesion").map(volumeRow));
    fillSelect(byId("target"), Object.entries(state.targets));
    this.showRegions(state, surface);
  }

  // An edit that is still on its way counts, so that a quick Undo or Save takes its turn after it.
  enableControls() {
    const { state, changes } = this.opened;
    const hasEdits = state?.canUndo || changes > 0;
    const hasChanges = hasEdits || Boolean(this.newOperation);
    const enabled = { skip: true, withdraw: true, accept: state, reject: state, save: hasChanges, undo: hasEdits, redo: state?.canRedo || changes, discard: hasEdits, restore: state?.canRestore };
    for (const [id, on] of Object.entries(enabled)) byId(id).disabled = !on;
    byId("accept").firstChild.textContent = hasChanges ? "Save, accept " : "Accept ";
  }

  showHistory(revisions, earlierNotes) {
    const listed = JSON.stringify([revisions, earlierNotes]);
    if (listed === this.listed) return;
    this.listed = listed;
    byId("notes").replaceChildren(...[...earlierNotes, ...revisions].filter(({ note }) => note).map(noteItem));
    byId("revisions").replaceChildren(...revisions.toReversed().map((revision) => revisionItem(revision, () => this.bringBack(revision.number))));
  }

  showRegions(state, surface) {
    const select = byId("operation");
    const kept = this.planned === this.opened.entry ? select.value : String(state.resect);
    this.planned = this.opened.entry;
    fillSelect(select, [["", "No operation"], ...state.operations.map(({ removes, title }) => [String(removes), title])], kept);
    const operation = showRemnant(state.operations);
    byId("planning").hidden = !state.operations.length;
    const caveats = [state.isEstimate && "Estimated from shape, not from the veins.", state.entry.status !== "ok" && "Not of a trusted, whole liver."];
    byId("caveat").textContent = caveats.filter(Boolean).join(" ");
    const removed = operation ? [{ layer: "segments", values: operation.removes, colour: "#ffffff", style: "removed" }] : [];
    const lines = state.regions.filter(({ style }) => style === "line");
    this.viewer.setRegions([...state.regions.filter((region) => !lines.includes(region)), ...removed, ...lines]);
    const layers = [...new Set(state.volumes.map(({ layer }) => layer))];
    if (String(layers) !== this.layerNames) byId("layers").replaceChildren(...(layers.length > 1 ? layers.map(layerSwitch) : []));
    this.layerNames = String(layers);
    if (surface) this.refreshSurface();
  }

  // Not at once, so that it does not hold up a run of quick edits.
  refreshSurface() {
    const { opened } = this;
    clearTimeout(this.surfaceTimer);
    const timer = (this.surfaceTimer = setTimeout(async () => {
      const meshes = opened === this.opened && (await ask("surfaces", { id: opened.entry.id }).catch(() => []));
      if (opened === this.opened && timer === this.surfaceTimer) this.viewer.surface.show(meshes);
    }, 150));
  }
}
