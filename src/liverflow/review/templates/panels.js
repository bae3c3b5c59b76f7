// The words and elements of the panels beside the planes.

function previewWords({ boundary, isTide, lesion }, { more }) {
  if (boundary) return `The boundary at the ${boundary}`;
  const amount = more > 0 ? `+${more}` : String(more);
  if (lesion) return `The lesion's edge: ${more ? amount : "drag right to widen it, left to narrow it"}`;
  if (isTide) return `The whole outline: ${more ? amount : "drag right to move it"}`;
  return `Water: ${more ? amount : "fills the basin"}`;
}

function fillSelect(select, choices, value = select.value) {
  const same = String(choices.map(([name]) => name)) === String([...select.options].map((option) => option.value));
  if (!same) select.replaceChildren(...choices.map(([name, title]) => new Option(title, name)));
  select.value = choices.some(([name]) => name === value) ? value : choices[0][0];
}

function volumeRow({ title, colour, ml, percent }) {
  const share = percent === undefined ? "" : `${percent.toFixed(1)}\u00a0%`;
  const swatch = element("i", { className: "swatch", style: `background: ${colour}` });
  return element("tr", {}, element("th", { scope: "row" }, swatch, title), element("td", {}, millilitres(ml)), element("td", { className: "muted", title: share && "Of the liver less lesions" }, share));
}

function layerSwitch(layer) {
  const box = element("input", { type: "checkbox", checked: true });
  box.dataset.layer = layer;
  return element("label", {}, box, layer[0].toUpperCase() + layer.slice(1));
}

function noteItem({ author, note }) {
  return element("li", {}, element("b", {}, element("bdi", {}, author), ": "), element("bdi", {}, note));
}

function revisionItem({ number, author, time, summary, canBringBack }, bringBack) {
  const button = canBringBack ? [" ", element("button", { onclick: bringBack }, "Bring back")] : [];
  const who = element("small", { className: "muted" }, element("bdi", {}, author), `, ${new Date(time).toLocaleString()}`);
  return element("li", { value: number }, summary, ...button, element("br", {}), who);
}

function showVolume(ml, words, format = millilitres) {
  const [number, rest] = byId("volume").children;
  number.textContent = ml === null ? "No volume" : format(ml);
  rest.textContent = words;
}

// Returns the chosen operation.
function showRemnant(operations) {
  const operation = operations.find(({ removes }) => String(removes) === byId("operation").value);
  byId("remnant").textContent = operation ? `Remnant ${millilitres(operation.remnantMl)}, ${operation.remnantPercent.toFixed(1)}\u00a0% of the liver less lesions` : "";
  return operation;
}
