// Accepting, rejecting and skipping, the notes that go with them, and taking the last verdict back.

/** @import { Page } from "liverflow/review/scripts/page.js" */
/** @import { Opened, Verdict } from "liverflow/review/scripts/types.js" */
import { isJudged } from "liverflow/review/scripts/queue.js";
import { ask, prefaced } from "liverflow/review/scripts/requests.js";
import { NOT_SEEN, say } from "liverflow/review/scripts/wording.js";
import { byId, element, inputById, one } from "liverflow/writers/report/scripts/dom.js";

// A verdict sooner than this after the scan appears, or after the last verdict, is a slip of the finger.
export const LEAST_LOOK_MS = 300;

/** @type {Record<string, Verdict | null>} by their buttons */
const VERDICTS = { accept: "accepted", reject: "rejected", skip: "skipped", withdraw: null };

/** @typedef {{ opened: Opened, verdict: Verdict | null, before: Verdict | null }} Given */

export class Verdicts {
  note = inputById("note");
  judgedAt = -Infinity;
  /** @type {Given | null} */
  last = null;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    for (const [id, verdict] of Object.entries(VERDICTS)) {
      byId(id).onclick = (click) => {
        const isSecondClick = click.detail > 1;
        if (!isSecondClick) this.judge(verdict);
      };
    }
    byId("take-back").onclick = () => this.takeBack();
    this.note.onkeydown = ({ key }) => {
      if (key === "Enter") page.viewer.focus();
    };
    addEventListener("pagehide", () => this.keepNote({ keepalive: true }));
  }

  /**
   * The next scan comes at once, while this one is stored.
   * @param {Verdict | null} verdict null withdraws one
   */
  judge(verdict) {
    const { page } = this;
    const { opened } = page;
    if (!opened || (verdict && performance.now() - this.judgedAt < LEAST_LOOK_MS)) return;
    if (verdict !== "skipped" && !page.hasBeenSeen) {
      say(NOT_SEEN);
      return;
    }
    const next = verdict ? page.queue.nextToJudge() : null;
    if (page.isReady) this.give({ opened, verdict, before: opened.entry.verdict }, next === null);
    else this.keepNote({ skips: true });
    if (next) page.open(next);
  }

  /**
   * @param {Given} given
   * @param {boolean} isLast in the queue
   */
  give(given, isLast) {
    const { page } = this;
    const { opened, verdict, before } = given;
    const { entry } = opened;
    const sent = { verdict, note: this.note.value, resect: page.panel.newOperation };
    this.note.value = "";
    this.judgedAt = performance.now();
    page.viewer.focus(); // or Enter would press the button again
    say("");
    this.showLast(isJudged(given) ? given : null);
    const stands = verdict === "skipped" && isJudged(entry) ? before : verdict;
    page.queue.update(entry, { verdict: stands, unsaved: entry.unsaved && verdict !== "accepted" });
    page.inTurn(opened, async () => {
      try {
        await page.store(opened, "verdict", sent);
      } catch (error) {
        this.showAsRefused(given, sent.note);
        throw prefaced(`Not ${verdict ?? "withdrawn"}.`, error);
      }
      if (verdict && isLast && opened === page.opened) say(page.queue.lastWords());
    });
  }

  /**
   * @param {Given} given
   * @param {string} note
   */
  showAsRefused({ opened, before }, note) {
    const { entry, state } = opened;
    this.page.queue.update(entry, { verdict: before, unsaved: Boolean(state?.canUndo) });
    if (this.last?.opened === opened) this.showLast(null);
    if (entry === this.page.opened?.entry) this.note.value ||= note;
    else entry.unsentNote = note;
  }

  /** A note that was typed is stored when its scan is left, with or without a verdict. */
  keepNote({ keepalive = false, skips = false } = {}) {
    const { page } = this;
    const { opened } = page;
    const note = this.note.value.trim();
    this.note.value = "";
    if (!opened) return;
    const { entry } = opened;
    if (!note && !(skips && entry.id)) return;
    const send = async () => {
      const sent = { id: entry.id, key: entry.key, note, skips };
      const answer = await ask("note", sent, { keepalive }).catch((error) => {
        entry.unsentNote = note;
        throw prefaced("The note is not stored.", error);
      });
      page.queue.update(entry, answer.entry);
      if (entry === page.opened?.entry && !entry.id) page.panel.show();
    };
    if (keepalive) send();
    else page.inTurn(opened, send);
  }

  /** @param {Given | null} last */
  showLast(last) {
    this.last = last;
    byId("last").hidden = !last;
    if (!last) return;
    const name = element("bdi", {}, last.opened.entry.name);
    one("#last span", HTMLElement).replaceChildren(`You ${last.verdict} `, name, ".");
  }

  /** Returns to the scan that was just judged. A rejection that an acceptance had ended stands again. */
  takeBack() {
    if (!this.last) return;
    const { page } = this;
    const { opened, before } = this.last;
    this.showLast(null);
    page.inTurn(opened, () =>
      page.store(opened, "verdict", { verdict: before === "rejected" ? before : null }),
    );
    page.open(opened.entry);
  }
}
