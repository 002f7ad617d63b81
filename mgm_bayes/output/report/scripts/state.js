"use strict";
// The data, what the reader has chosen, and which edges follow from that.
// Users' text reaches the page only through textContent and the canvas, so it is never markup.

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const FONT_SIZE = 12;
const FONT_FAMILY = "Helvetica Neue, Helvetica, sans-serif";
const INITIAL_STATE = {
  threshold: null,
  minWeight: 0,
  query: "",
  node: null,
  listsAllPairs: false,
};
const state = { ...INITIAL_STATE, view: data.views[0], colourScheme: data.colourSchemes[0] };

for (const view of data.views) {
  view.edges = view.edges.map((values, k) => {
    const edge = Object.fromEntries(view.fields.map((field, index) => [field, values[index]]));
    return { ...edge, id: `e${k}`, from: data.nodes[edge.a].label, to: data.nodes[edge.b].label };
  });
}

const formatCount = (count) => count.toLocaleString("en");
const matchesQuery = (node) => data.nodes[node].label.toLowerCase().includes(state.query);
const findMatchingNodes = () => (state.query ? state.view.nodes.filter(matchesQuery) : []);

const isDrawn = (edge) =>
  (state.threshold === null ? edge.selected : edge.support >= state.threshold) &&
  (Math.abs(edge.weight) >= state.minWeight || edge.rare);

/** Whether pairs that the page does not hold could pass the sliders. */
function isTruncated() {
  const { omittedSupport, selected, edges } = state.view;
  if (omittedSupport === null) return false;
  return state.threshold === null ? selected > edges.length : omittedSupport >= state.threshold;
}

function pluralize(count, noun, atLeast) {
  return `${atLeast ? "at least " : ""}${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Which edges are drawn, as text: for the page, its print and the saved image. */
function describeFilter() {
  const { view, threshold, minWeight } = state;
  const rules = [view.graded ? `selected (${view.supportLabel})` : "selected"];
  if (view.columns.includes("probability")) rules[0] = `${view.supportLabel} > 0.50`;
  if (threshold !== null) rules[0] = `${view.supportLabel} ≥ ${threshold.toFixed(2)}`;
  if (view.isGroup && threshold === null) rules[0] = "selected in this group";
  if (minWeight) rules.push(`|weight| ≥ ${minWeight.toFixed(2)}`);
  const count = pluralize(view.edges.filter(isDrawn).length, "edge", isTruncated());
  const text = `${view.named ? `${view.title}, ` : ""}${count}: ${rules.join(" and ")}.`;
  return text[0].toUpperCase() + text.slice(1);
}

const HEADINGS = {
  mcse: "run error",
  bayes_factor: "Bayes factor",
  difference_probability: "probability of a difference",
};
const formatHeading = (column) => HEADINGS[column] ?? column.replaceAll("_", " ");

function formatValue(edge, column) {
  const value = edge[column];
  if (column === "sign") return data.signs[value].label;
  if (column === "evidence" && edge.selected && edge.negligible) return data.slightLabels[value];
  if (typeof value !== "number") return String(value ?? "");
  if (column !== "bayes_factor") return value.toFixed(3);
  const bound = ["at most ", "", "at least "][edge.bound + 1];
  return bound + value.toLocaleString("en", { maximumSignificantDigits: 2 });
}

/** The clicked node or the search, as text; empty if there is neither. */
function describeFocus() {
  if (state.node !== null) return data.nodes[state.node].label;
  return findMatchingNodes().length
    ? `the columns that match “${getElement("search").value.trim()}”`
    : "";
}

const slugify = (text) =>
  (text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("-").replace(/(?<=^.{40}).+/u, "");

/** Each report, view and focus gets its own file name, which ends in `suffix`. */
function makeFileName(suffix) {
  const { view, node, query } = state;
  const slug = view.named ? slugify(view.title) : "";
  const collides = data.views.some((other) => other !== view && slugify(other.title) === slug);
  const focus = node === null ? query : data.nodes[node].label;
  const viewNumber = collides ? data.views.indexOf(view) + 1 : "";
  return [slugify(document.title), slug, viewNumber, slugify(focus), suffix]
    .filter(Boolean)
    .join("-");
}

function downloadFile(suffix, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: makeFileName(suffix) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
