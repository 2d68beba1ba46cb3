"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Numbers sort before words, and empty cells last, whichever way the column runs.
// A long table keeps its later rows in a template, and they are sorted with the rest.
function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  all("th", heading.parentElement).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const table = heading.closest("table");
  const body = table.tBodies[0];
  const later = table.querySelector("template")?.content;
  const shown = body.rows.length;
  const keyed = [...body.rows, ...(later?.children ?? [])].map((row) => {
    const { dataset, textContent: text } = row.cells[heading.cellIndex];
    const number = Number(dataset.value?.replace("inf", "Infinity"));
    return { row, text, number, kind: Number.isNaN(number) ? (text ? 1 : 2) : 0 };
  });
  const words = new Intl.Collator(undefined, { numeric: true });
  const order = (a, b) => (a.kind ? words.compare(a.text, b.text) : (a.number > b.number) - (a.number < b.number));
  const rows = keyed.sort((a, b) => a.kind - b.kind || sign * order(a, b)).map(({ row }) => row);
  body.replaceChildren(...rows.slice(0, shown));
  later?.replaceChildren(...rows.slice(shown));
}

// Headings become buttons only here, so that a page with scripts off has none that do nothing.
for (const heading of all("table[data-sortable] th")) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
  button.addEventListener("click", () => sortBy(heading));
  heading.replaceChildren(button);
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = all("details:not([open])");
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
