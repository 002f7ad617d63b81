"use strict";
// What each control changes.

const addListener = (id, event, handler) => getElement(id).addEventListener(event, handler);

function redrawAll(changes) {
  Object.assign(state, changes);
  getElement("details").hidden = true;
  drawNetwork();
  drawLegend();
  drawTable();
}

/** Focus a node, or with null the search results. The edges that are drawn stay. */
function focusNode(node) {
  state.node = node;
  highlightFocus();
  drawLegend();
  drawTable();
}

function showView(view, changes = {}) {
  Object.assign(sorting, DEFAULT_SORTING);
  state.view = view;
  drawHeadings();
  redrawAll({ node: null, ...changes });
  fitViewport();
}

function resetControls() {
  getElement("threshold").value = 0.5;
  getElement("lightest").value = 0;
  getElement("search").value = "";
  getElement("everything").checked = false;
  graph
    .nodes()
    .positions((node) => ({ x: node.data("x") * FONT_SIZE, y: node.data("y") * FONT_SIZE }));
  showView(state.view, INITIAL_STATE);
}

async function copyMethods() {
  try {
    await navigator.clipboard.writeText(getElement("methods").textContent);
    getElement("copied").textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren(getElement("methods"));
    getElement("copied").textContent =
      "This browser did not allow it. The text is selected for you.";
  }
}

addListener("view", "change", ({ target }) => showView(data.views[target.value]));
addListener("colouring", "change", ({ target }) =>
  redrawAll({ colourScheme: data.colourSchemes[target.value] }),
);
addListener("threshold", "input", ({ target }) => redrawAll({ threshold: target.valueAsNumber }));
addListener("lightest", "input", ({ target }) => redrawAll({ minWeight: target.valueAsNumber }));
addListener("everything", "change", ({ target }) => {
  state.listsAllPairs = target.checked;
  drawTable();
});
addListener("search", "input", ({ target }) => {
  state.query = target.value.trim().toLowerCase();
  focusNode(null);
  fitViewport();
});
addListener("search", "keydown", ({ key }) => {
  const isExactMatch = (node) => data.nodes[node].label.toLowerCase() === state.query;
  if (key === "Enter")
    focusNode(findMatchingNodes().find(isExactMatch) ?? findMatchingNodes()[0] ?? null);
});
addListener("graph", "keydown", ({ key }) => key === "Escape" && focusNode(null));
addListener("closer", "click", () => zoomBy(1.5));
addListener("further", "click", () => zoomBy(1 / 1.5));
addListener("reset", "click", resetControls);
addListener("more", "click", appendRows);
addListener("svg", "click", saveSvg);
addListener("png", "click", savePng);
addListener("csv", "click", saveTable);
addListener("copy", "click", copyMethods);

graph.on("tap", ({ target }) => {
  if (target !== graph && target.isEdge()) return;
  const hadNode = state.node !== null;
  getElement("details").hidden ||= target === graph;
  focusNode(target === graph ? null : target.data("index"));
  // From afar the neighbours' names would crowd each other, so the view closes in, and out again.
  if (target === graph ? hadNode : graph.zoom() * FONT_SIZE < MIN_READABLE_SIZE) fitViewport();
});

addEventListener("beforeprint", () => getElement("printed").replaceChildren(renderNetwork()));
addEventListener("afterprint", () => getElement("printed").replaceChildren());
resetControls();
new ResizeObserver(([{ contentRect }]) => contentRect.width && fitViewport()).observe(
  getElement("graph"),
);
