// The options and the downloads of the open scan.

/** @import { AppPage } from "liverflow/app/scripts/page.js" */
/** @import { Options, Series } from "liverflow/app/scripts/types.js" */
/** @import { Opened } from "liverflow/review/scripts/types.js" */
import { fillOperations, segmentsIn } from "liverflow/review/scripts/panel.js";
import { ask, messageOf, responseTo } from "liverflow/review/scripts/requests.js";
import { capitalised } from "liverflow/review/scripts/wording.js";
import { all, byId, element, one } from "liverflow/writers/report/scripts/dom.js";

const DOWNLOAD_KEPT_MS = 60_000;

/** @param {Opened} opened */
function scanOf({ entry, state }) {
  return { id: entry.id, name: entry.name, hasResult: state !== null };
}

/** @param {HTMLDialogElement} dialog */
function showAfresh(dialog) {
  one("[role=alert]", HTMLElement, dialog).textContent = "";
  dialog.showModal();
}

/**
 * Shows the refusal of `task` in the dialog. A second press while it runs does nothing.
 * @param {HTMLDialogElement} dialog
 * @param {() => Promise<void>} task
 */
async function runIn(dialog, task) {
  if (dialog.ariaBusy === "true") return;
  const alert = one("[role=alert]", HTMLElement, dialog);
  alert.textContent = "";
  dialog.ariaBusy = "true";
  try {
    await task();
  } catch (error) {
    alert.textContent = capitalised(messageOf(error));
  }
  dialog.ariaBusy = "false";
}

/**
 * @param {HTMLInputElement} input
 * @param {string} name
 */
function typedNumber({ value }, name) {
  if (!value.trim()) return null;
  if (!/^\d+([.,]\d+)?$/.test(value.trim())) throw new Error(`Give the ${name} as a number alone.`);
  return Number(value.replace(",", "."));
}

/** @param {Series} series */
function seriesChoice({ id, title, refusal }) {
  const text = refusal ? `${title} (${refusal})` : title;
  return element("option", { value: id, disabled: Boolean(refusal) }, text);
}

class OptionsForm {
  series = one("[name=series]", HTMLSelectElement);
  height = one("[name=height]", HTMLInputElement);
  weight = one("[name=weight]", HTMLInputElement);
  operation = one("#options [name=operation]", HTMLSelectElement);
  structures = all("[name=structures]", HTMLInputElement);

  /**
   * @param {Options} shown
   * @param {boolean} hasResult
   */
  constructor(shown, hasResult) {
    this.shown = shown;
    this.series.replaceChildren(...shown.allSeries.map(seriesChoice));
    if (!shown.series) this.series.prepend(new Option("Choose a series", ""));
    this.series.value = shown.series ?? "";
    one("label:has([name=series])", HTMLElement).hidden = shown.allSeries.length < 2;
    fillOperations(this.operation, shown.operations, String(shown.resect));
    this.height.value = String(shown.heightCm ?? "");
    this.weight.value = String(shown.weightKg ?? "");
    for (const control of [this.height, this.weight, this.operation]) control.disabled = !hasResult;
    for (const box of this.structures) box.checked = shown.structures.includes(box.value);
  }

  answers() {
    const series = this.series.value;
    return {
      structures: this.structures.filter(({ checked }) => checked).map(({ value }) => value),
      series: series && series !== this.shown.series ? series : null,
      heightCm: typedNumber(this.height, "height in cm"),
      weightKg: typedNumber(this.weight, "weight in kg"),
      resect: this.operation.value ? segmentsIn(this.operation.value) : null,
    };
  }
}

/**
 * @param {AppPage} page
 * @param {Opened} opened
 */
export async function showOptions(page, opened) {
  const scan = scanOf(opened);
  const dialog = one("#options", HTMLDialogElement);
  const form = new OptionsForm(await ask("options", scan), scan.hasResult);
  one("legend bdi", HTMLElement, dialog).textContent = scan.name;
  one("[data-close]", HTMLElement, dialog).onclick = () => dialog.close();
  dialog.onsubmit = (event) => {
    event.preventDefault();
    runIn(dialog, async () => {
      await ask("choose", { ...scan, answers: form.answers() });
      dialog.close();
      page.follow();
    });
  };
  showAfresh(dialog);
}

/** @param {Opened} opened */
export async function showDownloads(opened) {
  const scan = scanOf(opened);
  const dialog = one("#downloads", HTMLDialogElement);
  const { formats, tables } = await ask("downloads", scan);
  /**
   * @param {"format" | "table"} kind
   * @param {Record<string, string>} titles
   * @param {(string | Node)[]} legend
   */
  const offer = (kind, titles, ...legend) => {
    const buttons = Object.entries(titles).map(([name, title]) => {
      const onclick = () => runIn(dialog, () => download({ id: scan.id, [kind]: name }));
      return element("button", { type: "button", value: name, onclick }, title);
    });
    byId(`${kind}s`).replaceChildren(element("legend", {}, ...legend), ...buttons);
    byId(`${kind}s`).hidden = !buttons.length;
  };
  offer("format", formats, "Of ", element("bdi", {}, scan.name));
  offer("table", tables, "Of all scans, as CSV");
  showAfresh(dialog);
}

/** @param {object} sent */
async function download(sent) {
  const response = await responseTo("download", sent);
  const name = decodeURIComponent(response.headers.get("Content-Disposition")?.split("''")[1] ?? "");
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
}
