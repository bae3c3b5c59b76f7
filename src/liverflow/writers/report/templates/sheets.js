// The name on the printed sheets, and the way back to the index.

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
