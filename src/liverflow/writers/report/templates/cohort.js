// The search, on the first page alone: it knows the rows of the others, whose forms lead here.

const MOST_LISTED = 200;
const otherRows = JSON.parse(document.getElementById("other-rows").textContent);
const [input, output] = ["form input", "form output"].map((selector) => document.querySelector(selector));

function search() {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  const cards = [...document.querySelectorAll("article")];
  for (const card of cards) card.hidden = !matches(card.querySelector("data").value);
  const others = words.length ? otherRows.filter((row) => matches(row.words)) : [];
  const items = others.slice(0, MOST_LISTED).map(({ href, name, status }) => {
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("a"), { href, textContent: name }), ` · ${status}`);
    return item;
  });
  document.getElementById("elsewhere").replaceChildren(...items);
  const found = cards.filter((card) => !card.hidden).length + others.length;
  output.value = words.length ? `${found} found${others.length > items.length ? "; not all are listed" : ""}` : "";
}

input.value = new URLSearchParams(location.search).get("search") ?? "";
input.oninput = search;
input.form.onsubmit = (event) => event.preventDefault();
search();
