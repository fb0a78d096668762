// Sorts a table by the column whose heading is pressed: the best first, and on a second press the worst.
"use strict";

function compareCells(first, second, sign) {
  const [a, b] = [first, second].map((cell) => cell.dataset.value);
  if (a !== undefined && b !== undefined) return sign * (a - b);
  if (first.scope === "row") {
    return sign * first.textContent.localeCompare(second.textContent, "en", { numeric: true });
  }
  return (a === undefined) - (b === undefined); // gaps come last in either order
}

for (const table of document.querySelectorAll("table.sortable")) {
  const [body] = table.tBodies;
  const rows = [...body.rows];
  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      const heading = button.parentElement;
      const reversed = { ascending: "descending", descending: "ascending" };
      const order = reversed[heading.getAttribute("aria-sort")] ?? button.dataset.best;
      table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", order);
      const [column, sign] = [heading.cellIndex, order === "ascending" ? 1 : -1];
      body.append(...[...rows].sort((a, b) => compareCells(a.cells[column], b.cells[column], sign)));
    });
  }
}
