"use strict";
// The table of edges, which follows the sliders, the search and the clicked node.

const PAGE_SIZE = 200;
const DEFAULT_SORTING = { column: "weight", descending: true };
const sorting = { ...DEFAULT_SORTING };
const getTableColumns = () => ["from", "to", ...state.view.columns];
const isNumeric = (column) => typeof state.view.edges[0]?.[column] === "number";

function getListedEdges() {
  const { node, listsAllPairs, view } = state;
  const isIncluded = node === null ? matchesQuery : (end) => end === node;
  const getSortKey = (edge) => {
    if (sorting.column === "evidence") return formatValue(edge, "evidence");
    return sorting.column === "weight" ? Math.abs(edge.weight) : edge[sorting.column];
  };
  const compare = isNumeric(sorting.column)
    ? (x, y) => x - y
    : new Intl.Collator("en", { numeric: true }).compare;
  return view.edges
    .filter((edge) => listsAllPairs || edge.differs || isDrawn(edge))
    .filter((edge) => isIncluded(edge.a) || isIncluded(edge.b))
    .sort(
      (p, q) =>
        (sorting.descending ? -1 : 1) * compare(getSortKey(p), getSortKey(q)) ||
        Math.abs(q.weight) - Math.abs(p.weight),
    );
}

function drawHeadings() {
  const row = getElement("edges").tHead.rows[0];
  row.replaceChildren();
  for (const column of getTableColumns()) {
    const head = row.appendChild(document.createElement("th"));
    const undirected = !state.view.hasDirectedEdges && { from: "column", to: "with" }[column];
    head.className = isNumeric(column) ? "number" : "";
    head.dataset.column = column;
    head.appendChild(document.createElement("button")).textContent =
      undirected || formatHeading(column);
    head.addEventListener("click", () => {
      const descending = sorting.column === column ? !sorting.descending : isNumeric(column);
      Object.assign(sorting, { column, descending });
      drawTable();
    });
  }
}

function drawTable() {
  const { tHead, tBodies } = getElement("edges");
  const direction = sorting.descending ? "descending" : "ascending";
  for (const head of tHead.rows[0].cells)
    head.setAttribute("aria-sort", head.dataset.column === sorting.column ? direction : "none");
  tBodies[0].replaceChildren();
  appendRows();
  getElement("listing").scrollTop = 0;
}

function appendRows() {
  const [listed, body, { view, node }] = [getListedEdges(), getElement("edges").tBodies[0], state];
  for (const edge of listed.slice(body.rows.length, body.rows.length + PAGE_SIZE)) {
    const row = body.insertRow();
    for (const column of getTableColumns()) {
      const box = Object.assign(row.insertCell(), { textContent: formatValue(edge, column) });
      box.className = isNumeric(column) ? "number" : column;
      box.classList.toggle("doubtful", edge.doubtful && column === "probability");
    }
  }
  const partial = view.omittedSupport !== null;
  const count =
    state.listsAllPairs || !listed.every(isDrawn)
      ? pluralize(listed.length, "pair", partial)
      : pluralize(listed.length, "edge", isTruncated());
  const searchNote = state.query ? " that match the search" : "";
  const focusNote = node === null ? searchNote : ` of ${data.nodes[node].label}`;
  getElement("listed").textContent =
    describeEmptySearch() || `Showing ${body.rows.length} of ${count}${focusNote}.`;
  getElement("more").hidden = body.rows.length === listed.length;
  getElement("held").textContent = partial
    ? `This page holds the ${formatCount(view.edges.length)} best supported of ` +
      `${formatCount(view.pairs)} pairs. The fit's own edge table has them all.`
    : "";
}

function describeEmptySearch() {
  const nothing = state.query && state.node === null && !findMatchingNodes().length;
  return nothing ? `No column matches “${getElement("search").value.trim()}”.` : "";
}

/** Text is quoted, and gets an apostrophe wherever a spreadsheet could start a formula. */
function formatCsvValue(value) {
  if (typeof value === "boolean") return value ? "TRUE" : "FALSE";
  if (typeof value !== "string") return value ?? "";
  const inert = value.replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${inert.replaceAll('"', '""')}"`;
}

/** All the rows that the table lists, under the names that `edges()` uses. */
function saveTable() {
  const columns = [...state.view.columns, "selected"];
  if (state.view.fields.includes("negligible")) columns.push("negligible");
  const bounded = columns.includes("bayes_factor");
  const rows = getListedEdges().map((edge) => [
    edge.from,
    edge.to,
    ...columns.map((column) => edge[column]),
    ...(bounded ? [["at most", "", "at least"][edge.bound + 1]] : []),
  ]);
  rows.unshift(["source", "target", ...columns, ...(bounded ? ["bayes_factor_is"] : [])]);
  const text = rows.map((row) => `${row.map(formatCsvValue).join(",")}\n`).join("");
  const mark = /[^\0-\x7f]/.test(text) ? "\ufeff" : ""; // Excel needs it to see UTF-8.
  downloadFile("edges.csv", new Blob([mark, text], { type: "text/csv" }));
}
