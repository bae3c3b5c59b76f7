// A batch's index. The search, the filter and the reader's place are kept in the address, so that Back and a
// bookmark return to them. Only the first page searches and filters. It knows the rows of the others, whose
// forms and filters lead to it.

import { all, byId, closestTo, dataIn, element, one } from "liverflow/writers/report/scripts/dom.js";

/** @typedef {Record<"href" | "name" | "status" | "place" | "words" | "kinds", string>} Row */

const LISTED_AT_ONCE = 200;
const SCROLL_PAUSE_MS = 300;

/** @type {{ page: string, firstPage: string, otherRows: Row[] }} */
const { page, firstPage, otherRows } = dataIn("index-data");
const state = new URLSearchParams(location.search); // search, show and at
const filterLinks = all("[data-show]", HTMLAnchorElement);
let mostListed = LISTED_AT_ONCE;

/** @param {Record<string, string | undefined>} changes an empty value is forgotten */
function remember(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  history.replaceState(null, "", state.size ? `?${state}` : location.pathname);
}

/** @param {Row} row */
function listItem({ href, name, status, place }) {
  const item = element("li", {}, element("a", { href }, name), ` · ${status}`);
  item.dataset.place = place;
  return item;
}

function showMatches() {
  const searched = (state.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const shownKind = state.get("show") ?? "";
  /** @param {{ words?: string, kinds?: string }} row */
  const matches = ({ words = "", kinds = "" }) => {
    const isOfKind = !shownKind || kinds.split(" ").includes(shownKind);
    return isOfKind && searched.every((word) => words.toLowerCase().includes(word));
  };
  for (const row of all("[data-words]", HTMLElement)) row.hidden = !matches(row.dataset);
  if (searched.length) {
    for (const fold of all("details", HTMLDetailsElement)) fold.open = true;
  }
  for (const link of filterLinks) link.ariaCurrent = String(link.dataset.show === shownKind);

  const isNarrowed = searched.length > 0 || shownKind !== "";
  const others = isNarrowed ? otherRows.filter(matches) : [];
  const remembered = others.findIndex(({ place }) => place === state.get("at"));
  mostListed = Math.max(mostListed, remembered + LISTED_AT_ONCE / 2);
  byId("elsewhere").replaceChildren(...others.slice(0, mostListed).map(listItem));
  byId("more").hidden = others.length <= mostListed;
  const count = all("article:not([hidden])", HTMLElement).length + others.length;
  one("form output", HTMLOutputElement).value = isNarrowed ? `${count} found` : "";
}

/** @param {Record<string, string | undefined>} changes */
function narrow(changes) {
  mostListed = LISTED_AT_ONCE;
  remember({ ...changes, at: "" });
  showMatches();
}

function searchInPlace() {
  const input = one("form input", HTMLInputElement);
  input.value = state.get("search") ?? "";
  input.oninput = () => narrow({ search: input.value });
  input.form?.addEventListener("submit", (event) => event.preventDefault());
  for (const link of filterLinks) {
    link.onclick = (event) => {
      event.preventDefault();
      narrow({ show: link.dataset.show });
    };
  }
  byId("more").onclick = () => {
    mostListed += 5 * LISTED_AT_ONCE;
    showMatches();
  };
  showMatches();
}

function returnToPlace() {
  const row = all("[data-place]", HTMLElement).find(({ dataset }) => dataset.place === state.get("at"));
  if (!row) return;
  const fold = row.closest("details");
  if (fold) fold.open = true;
  row.scrollIntoView({ block: "center" });
  row.querySelector("a")?.focus({ preventScroll: true });
}

/** The place is what lies in the middle of the window, unless the remembered one is still in sight. */
function notePlace() {
  const inSight = all("[data-place]", HTMLElement).filter((row) => {
    const { top, bottom } = row.getBoundingClientRect();
    return bottom > 0 && top < innerHeight && row.checkVisibility();
  });
  if (inSight.some(({ dataset }) => dataset.place === state.get("at"))) return;
  const middle = inSight.at(Math.floor(inSight.length / 2));
  remember({ at: scrollY > 0 ? middle?.dataset.place : "" });
}

/**
 * A report's link back to the index needs the same state.
 * @param {Event} event
 */
function leave(event) {
  const link = closestTo(event, "[data-place] a");
  if (!(link instanceof HTMLAnchorElement)) return;
  remember({ at: closestTo(event, "[data-place]")?.dataset.place });
  link.hash = `from=${page}?${state}`;
}

for (const link of filterLinks) {
  link.href = `${firstPage}?show=${link.dataset.show}`;
  link.hidden = false;
}
if (page === firstPage) searchInPlace();
history.scrollRestoration = "manual";
returnToPlace();
let scrollTimer = 0;
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(notePlace, SCROLL_PAUSE_MS);
});
for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, leave);
