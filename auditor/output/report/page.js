"use strict";
const body = document.querySelector(".types tbody");
const rows = [...body.rows];
const search = document.getElementById("search");
const region = document.getElementById("region");
const headings = [...document.querySelectorAll(".types thead th")];

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = [...row.querySelectorAll("th, td:not(.number)")].map((cell) => cell.textContent).join(" ");
    const offered = !region.value || row.dataset.regions.split(" ").includes(region.value);
    row.hidden = !offered || !words.every((word) => text.toLowerCase().includes(word));
  }
  document.getElementById("count").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} types`;
}

function sort(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((each) => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const numeric = heading.classList.contains("number");
  const value = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent.trim();
  const compare = (a, b) => (numeric ? a - b : a.localeCompare(b, "en", { numeric: true }));
  // An unknown value is not the lowest: it goes last both ways.
  body.append(...[...rows].sort((a, b) => !value(a) - !value(b) || sign * compare(value(a), value(b))));
}

headings.forEach((heading) => heading.addEventListener("click", () => sort(heading)));
search.addEventListener("input", filter);
region.addEventListener("change", filter);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
document.querySelector(".controls").hidden = false;
filter();
