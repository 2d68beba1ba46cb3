"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// The page holds each vector figure once.
for (const figure of all("figure")) {
  figure.querySelector("a[download$='.svg']").href = figure.querySelector("img").src;
}

const views = all("#switch input");
function showView() {
  for (const view of views) {
    document.getElementById("figure-" + view.value).classList.toggle("unchosen", !view.checked);
  }
}
views.forEach((view) => view.addEventListener("change", showView));
addEventListener("pageshow", showView);
showView();

// Numbers sort before words, and empty cells last, whichever way the column runs.
function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  all("th", heading.parentElement).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => {
    const { dataset, textContent: text } = row.cells[heading.cellIndex];
    const number = Number(dataset.value?.replace("inf", "Infinity"));
    return { row, text, number, kind: Number.isNaN(number) ? (text ? 1 : 2) : 0 };
  });
  const order = (a, b) => (a.kind ? a.text.localeCompare(b.text) : (a.number > b.number) - (a.number < b.number));
  keyed.sort((a, b) => a.kind - b.kind || sign * order(a, b));
  body.append(...keyed.map(({ row }) => row));
}
for (const button of all("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = all("details:not([open])");
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
