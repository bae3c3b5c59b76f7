// The names on the printed sheets, and the way back to the index.

const printing = document.getElementById("printing");
document.querySelector("[popovertarget=printing]").hidden = false;
printing.oninput = ({ target }) => (document.getElementById("printed-name").textContent = target.value);
printing.onsubmit = (event) => {
  event.preventDefault();
  printing.hidePopover();
  print();
};

// The index puts its page, search, filter and place into the links that lead here.
const allScans = document.getElementById("all-scans");
const indexState = /^#from=(index(?:-\d+)?\.html\?.*)$/.exec(location.hash);
if (allScans && indexState) allScans.href = new URL(indexState[1], allScans.href);

// In a batch, only the folder's name holds the subject and the visit. It is read here so that the file need not store it.
const batchName = /\/([^/]+)-[0-9a-f]{12}\/[^/]*$/.exec(decodeURI(location.pathname))?.[1];
if (allScans && batchName && !document.querySelector(".input-name")?.textContent.startsWith(batchName)) {
  for (const name of document.querySelectorAll(".batch-name")) name.textContent = `${batchName} ·`;
}
