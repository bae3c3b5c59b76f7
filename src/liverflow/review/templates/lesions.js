// The list of lesions: going from one to the next, confirming and dismissing them, and correcting a match.

const LEAST_FIELD_MM = 180; // shown around a lesion

function lesionVolume(ml) {
  return `${ml.toFixed(ml < 1 ? 2 : 1)}\u00a0mL`;
}

class LesionList {
  constructor(page) {
    this.page = page;
    this.selected = null; // a number
    this.decided = new Map(); // standings that the server has not yet answered
    byId("next-lesion").onclick = () => this.step(1);
    byId("confirm").onclick = () => this.decide("confirmed");
    byId("dismiss").onclick = () => this.decide("dismissed");
    byId("find").onclick = () => this.find();
    byId("all-marked").onchange = ({ target }) => page.change("lesion", { action: "check", value: target.checked });
    byId("match-anew").onclick = () => this.follow(null);
    byId("earlier-lesions").onchange = () => {
      this.follow([...document.querySelectorAll("#earlier-lesions :checked")].map((box) => box.value));
    };
    byId("lesion-list").onclick = ({ target }) => {
      const number = target.closest("button")?.dataset.number;
      if (number) this.select(Number(number));
    };
  }

  get state() {
    return this.page.opened?.state?.lesions;
  }

  get all() {
    return (this.state?.list ?? []).map((lesion) => ({ ...lesion, standing: this.decided.get(lesion.number) ?? lesion.standing }));
  }

  forget() {
    this.selected = null;
    this.decided = new Map();
  }

  select(number, { visit = true } = {}) {
    this.selected = number;
    const lesion = this.all.find((each) => each.number === number);
    this.show();
    document.querySelector("#lesion-list [aria-current=true]")?.scrollIntoView({ block: "nearest" });
    if (!lesion || !visit) return;
    const { viewer } = this.page;
    viewer.visit(lesion.positionMm);
    viewer.cursorShown = false; // it would hide a small lesion
    for (const pane of viewer.panes) closeIn(pane, Math.max(LEAST_FIELD_MM, 2 * lesion.diameterMm));
    viewer.redraw();
  }

  // From the one after the selected, all the way round.
  after(direction) {
    const all = direction > 0 ? this.all : this.all.reverse();
    const place = all.findIndex(({ number }) => number === this.selected) + 1;
    return [...all.slice(place), ...all.slice(0, place)];
  }

  step(direction) {
    const next = this.after(direction).find(({ standing }) => standing !== "dismissed");
    if (next) this.select(next.number);
  }

  // The next candidate comes at once. Nobody decides on a lesion that they have not been shown.
  decide(standing) {
    const lesion = this.all.find(({ number }) => number === this.selected);
    if (!lesion) return this.step(1);
    const { decided } = this;
    if (lesion.standing !== standing) {
      decided.set(lesion.number, standing);
      this.page.change("lesion", { action: standing, number: lesion.number }).then(() => {
        if (decided.get(lesion.number) === standing) decided.delete(lesion.number);
        this.show();
      });
    }
    const next = this.after(1).find((each) => each.standing === "candidate");
    if (next) this.select(next.number);
    else this.show();
  }

  async find() {
    const { opened } = this.page;
    this.page.say("Looking…");
    await this.page.change("lesion", { action: "find" });
    if (opened !== this.page.opened) return;
    const first = this.all.find(({ standing }) => standing === "candidate");
    if (first) this.select(first.number);
    else this.page.say("The model proposes nothing further. That does not rule out a lesion: mark any that you see.");
  }

  follow(uids) {
    this.page.change("lesion", { action: "follow", number: this.selected, value: uids });
  }

  show() {
    const { state, all } = this;
    byId("lesions").hidden = !state;
    if (!state) return;
    const lesion = all.find(({ number }) => number === this.selected);
    const [candidates, confirmed] = ["candidate", "confirmed"].map((word) => all.filter(({ standing }) => standing === word));
    const totalMl = confirmed.reduce((sum, { ml }) => sum + ml, 0);
    const counts = [confirmed.length && `${confirmed.length} confirmed, ${lesionVolume(totalMl)}`, candidates.length && `${candidates.length} to decide`];
    byId("lesion-count").textContent = counts.filter(Boolean).join("; ");
    byId("lesion-decisions").hidden = !all.length;
    byId("lesion-licence").textContent = state.licence ? `Lesion model: ${state.licence}.` : "";
    Object.assign(byId("all-marked"), { checked: state.checked, disabled: candidates.length > 0 });
    const rows = JSON.stringify([all, this.selected]);
    if (rows !== this.rows) byId("lesion-list").replaceChildren(...all.map((each) => lesionRow(each, each === lesion)));
    this.rows = rows;
    this.showMatch(lesion?.standing === "confirmed" && lesion);
  }

  showMatch(lesion) {
    const earlier = this.page.opened.earlier;
    byId("match").hidden = !lesion || !earlier;
    if (byId("match").hidden) return;
    const uids = lesion.follows ?? earlier.matches[lesion.number] ?? [];
    const numbers = earlier.lesions.filter(({ uid }) => uids.includes(uid)).map(({ number }) => number);
    const by = lesion.follows ? "as stated" : lesion.number in earlier.matches ? "by alignment" : "to be matched on saving";
    byId("match-words").textContent = `At visit ${earlier.visit}: ${numbers.length ? `lesion ${numbers.join(", ")}` : "no match"}, ${by}`;
    byId("match-anew").disabled = !lesion.follows;
    if (this.listed !== earlier) byId("earlier-lesions").replaceChildren(...earlier.lesions.map(earlierChoice));
    this.listed = earlier;
    for (const box of document.querySelectorAll("#earlier-lesions input")) box.checked = uids.includes(box.value);
  }
}

function closeIn(pane, fieldMm) {
  const widestMm = Math.max(pane.columns * pane.pixelMm[0], pane.rows * pane.pixelMm[1]);
  if (widestMm > fieldMm) Object.assign(pane, { zoom: widestMm / fieldMm, centre: pane.inPlane(pane.viewer.point) });
}

function lesionRow({ number, standing, ml, diameterMm }, isSelected) {
  const cells = [number, `${Math.round(diameterMm)}\u00a0mm`, lesionVolume(ml), standing].map((text) => element("span", {}, String(text)));
  const button = element("button", { className: standing, ariaCurrent: isSelected, tabIndex: -1 }, ...cells);
  button.dataset.number = number;
  return element("li", {}, button);
}

function earlierChoice({ uid, words }) {
  return element("label", {}, element("input", { type: "checkbox", value: uid }), words);
}
