// The options and the downloads of the open scan.

function describe(page) {
  const { entry } = page.opened;
  return { id: entry.id, name: entry.name, hasResult: page.isReady };
}

// Shows the refusal of `task` in the dialog.
async function within(dialog, task) {
  const alert = dialog.querySelector("[role=alert]");
  alert.textContent = "";
  dialog.style.cursor = "progress";
  await task().catch(({ message }) => (alert.textContent = message[0].toUpperCase() + message.slice(1)));
  dialog.style.cursor = "";
}

function typedNumber({ value }, name) {
  if (!value.trim()) return null;
  if (!/^\d+([.,]\d+)?$/.test(value.trim())) throw new Error(`Give the ${name} as a number alone.`);
  return Number(value.replace(",", "."));
}

async function showOptions(page) {
  const [scan, dialog] = [describe(page), byId("options")];
  const shown = await ask("options", scan);
  const form = dialog.querySelector("form");
  const { series, height, weight, operation, structures } = form.elements;
  dialog.querySelector("legend bdi").textContent = scan.name;
  const choice = ({ id, title, refusal }) => Object.assign(new Option(refusal ? `${title} (${refusal})` : title, id), { disabled: Boolean(refusal) });
  series.replaceChildren(...(shown.series ? [] : [new Option("Choose a series", "")]), ...shown.allSeries.map(choice));
  series.value = shown.series ?? "";
  series.parentElement.hidden = shown.allSeries.length < 2;
  fillSelect(operation, [["", "No operation"], ...shown.operations.map(([removes, title]) => [String(removes), title])], String(shown.resect));
  [height.value, weight.value] = [shown.heightCm ?? "", shown.weightKg ?? ""];
  for (const control of [height, weight, operation]) control.disabled = !scan.hasResult;
  for (const box of structures) box.checked = shown.structures.includes(box.value);
  dialog.querySelector("[role=alert]").textContent = "";
  dialog.querySelector("[data-close]").onclick = () => dialog.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    within(dialog, async () => {
      const answers = {
        structures: [...structures].filter(({ checked }) => checked).map(({ value }) => value),
        series: series.value && series.value !== shown.series ? series.value : null,
        heightCm: typedNumber(height, "height in cm"),
        weightKg: typedNumber(weight, "weight in kg"),
        resect: operation.value ? operation.value.split(",").map(Number) : null,
      };
      await ask("choose", { ...scan, answers });
      dialog.close();
      page.planned = null; // so that the page shows the saved operation
      page.look();
    });
  };
  dialog.showModal();
}

async function showDownloads(page) {
  const [scan, dialog] = [describe(page), byId("downloads")];
  const { formats, tables } = await ask("downloads", scan);
  const fill = (id, legend, kind, titles) => {
    const button = ([name, title]) => element("button", { type: "button", value: name, onclick: () => within(dialog, () => download({ id: scan.id, [kind]: name })) }, title);
    byId(id).replaceChildren(element("legend", {}, ...legend), ...Object.entries(titles).map(button));
    byId(id).hidden = !Object.keys(titles).length;
  };
  fill("formats", ["Of ", element("bdi", {}, scan.name)], "format", formats);
  fill("tables", ["Of all scans, as CSV"], "table", tables);
  dialog.querySelector("[role=alert]").textContent = "";
  dialog.showModal();
}

async function download(sent) {
  const response = await answerTo("download", sent);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
