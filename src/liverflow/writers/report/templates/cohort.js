// The search, the filter and the reader's place are kept in the address, so that Back and a bookmark return to them.
// Only the first page searches and filters. It knows the rows of the others, whose forms and filters lead to it.

const LISTED_AT_ONCE = 200;
const all = (selector) => [...document.querySelectorAll(selector)];
const { page, firstPage, otherRows } = JSON.parse(document.getElementById("index-data").textContent);
const [input, output, more] = ["form input", "form output", "#more"].map((selector) => document.querySelector(selector));
const state = new URLSearchParams(location.search); // search, show and at
let mostListed = LISTED_AT_ONCE;

function remember(changes) {
  for (const [name, value] of Object.entries(changes)) value ? state.set(name, value) : state.delete(name);
  history.replaceState(null, "", state.size ? `?${state}` : location.pathname);
}

function listItem({ href, name, status, place }) {
  const item = document.createElement("li");
  item.dataset.place = place;
  item.append(Object.assign(document.createElement("a"), { href, textContent: name }), ` · ${status}`);
  return item;
}

function showMatches() {
  const words = (state.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const show = state.get("show");
  const matches = (row) => words.every((word) => row.words.toLowerCase().includes(word)) && (!show || Boolean(row.kinds?.split(" ").includes(show)));
  for (const element of all("[data-words]")) element.hidden = !matches(element.dataset);
  if (words.length) for (const fold of all("details")) fold.open = true;
  for (const link of all("[data-show]")) link.ariaCurrent = link.dataset.show === (show ?? "");
  const isNarrowed = words.length > 0 || Boolean(show);
  const others = isNarrowed ? otherRows.filter(matches) : [];
  mostListed = Math.max(mostListed, others.findIndex(({ place }) => place === state.get("at")) + LISTED_AT_ONCE / 2);
  document.getElementById("elsewhere").replaceChildren(...others.slice(0, mostListed).map(listItem));
  more.hidden = others.length <= mostListed;
  output.value = isNarrowed ? `${all("article:not([hidden])").length + others.length} found` : "";
}

function narrow(changes) {
  mostListed = LISTED_AT_ONCE;
  remember({ ...changes, at: "" });
  showMatches();
}

function returnToPlace() {
  const element = all("[data-place]").find(({ dataset }) => dataset.place === state.get("at"));
  if (!element) return;
  const fold = element.closest("details");
  if (fold) fold.open = true;
  element.scrollIntoView({ block: "center" });
  element.querySelector("a")?.focus({ preventScroll: true });
}

// The place is what lies in the middle of the window, unless the one that is remembered is still in sight.
function notePlace() {
  const inSight = all("[data-place]").filter((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight && element.checkVisibility();
  });
  if (inSight.some(({ dataset }) => dataset.place === state.get("at"))) return;
  remember({ at: scrollY > 0 && inSight[Math.floor(inSight.length / 2)]?.dataset.place });
}

// A report's link back to the index needs the same state.
function leave({ target }) {
  const link = target.closest("[data-place] a");
  if (!link) return;
  remember({ at: link.closest("[data-place]").dataset.place });
  link.hash = `from=${page}?${state}`;
}

for (const link of all("[data-show]")) {
  link.href = `${firstPage}?show=${link.dataset.show}`;
  link.hidden = false;
}
if (page === firstPage) {
  input.value = state.get("search") ?? "";
  input.oninput = () => narrow({ search: input.value });
  input.form.onsubmit = (event) => event.preventDefault();
  for (const link of all("[data-show]")) {
    link.onclick = (event) => {
      event.preventDefault();
      narrow({ show: link.dataset.show });
    };
  }
  more.onclick = () => {
    mostListed += 5 * LISTED_AT_ONCE;
    showMatches();
  };
  showMatches();
}
history.scrollRestoration = "manual";
returnToPlace();
let scrolling;
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(notePlace, 300);
});
for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, leave);
