"use strict";
// The network on the page: drawing, labelling and moving it.

const RADIUS = data.radius * FONT_SIZE;
const OUTLINE_EXTENT = 1.25; // No family's outline reaches further, in radii.
const ALIGNMENT_SIGNS = { top: -1, left: -1, center: 0, bottom: 1, right: 1 };

const graph = cytoscape({
  container: getElement("graph"),
  elements: data.nodes.map((node, index) => ({
    data: {
      ...node,
      id: `n${index}`,
      index,
      colour: state.colourScheme.colours[index],
      outline: data.outlines[node.family].flat().map((x) => x / OUTLINE_EXTENT),
      // Labels are set from the box around the outline, which is a little too large.
      marginX: ALIGNMENT_SIGNS[node.horizontalAlignment] * (3 - (OUTLINE_EXTENT - 1) * RADIUS),
      marginY: ALIGNMENT_SIGNS[node.verticalAlignment] * (2 - (OUTLINE_EXTENT - 1) * RADIUS),
    },
    position: { x: node.x * FONT_SIZE, y: node.y * FONT_SIZE },
  })),
  layout: { name: "preset" },
  minZoom: 0.02,
  maxZoom: 2,
  autounselectify: true,
  style: [
    {
      selector: "node",
      style: {
        width: 2 * OUTLINE_EXTENT * RADIUS,
        height: 2 * OUTLINE_EXTENT * RADIUS,
        shape: "polygon",
        "shape-polygon-points": "data(outline)",
        "background-color": "data(colour)",
        "border-width": 1,
        "border-color": "#222",
        label: "data(caption)",
        color: "#222",
        "font-size": FONT_SIZE,
        "font-family": FONT_FAMILY,
        "text-halign": "data(horizontalAlignment)",
        "text-valign": "data(verticalAlignment)",
        "text-margin-x": "data(marginX)",
        "text-margin-y": "data(marginY)",
        "text-wrap": "wrap",
        "text-outline-color": "#fff",
        "text-outline-width": (node) => (node.data("marginX") || node.data("marginY") ? 2 : 0),
      },
    },
    {
      selector: "edge",
      style: {
        width: "data(thickness)",
        opacity: "data(opacity)",
        "line-color": "data(colour)",
        "target-arrow-color": "data(colour)",
        "curve-style": "straight",
      },
    },
    {
      selector: "edge[bend != 0]",
      style: {
        "curve-style": "unbundled-bezier",
        "edge-distances": "node-position",
        "control-point-distances": (edge) => 2 * FONT_SIZE * edge.data("bend"),
        "control-point-weights": 0.5,
      },
    },
    {
      selector: "edge:loop",
      style: {
        "curve-style": "bezier",
        "loop-direction": (edge) => `${edge.source().data("loopAngle")}deg`,
        "loop-sweep": "-60deg",
        "control-point-step-size": 2.4 * RADIUS,
        "arrow-scale": 0.7,
      },
    },
    { selector: "edge[?directed]", style: { "target-arrow-shape": "triangle" } },
    // An arrow ends at its target's label if it meets that first, so that its head is not covered.
    {
      selector: "edge[?directed]:simple",
      style: { "target-endpoint": "outside-to-node-or-label" },
    },
    { selector: "edge[?dashed]", style: { "line-style": "dashed", "line-dash-pattern": [8, 4] } },
    { selector: ".absent", style: { display: "none" } },
    { selector: ".unnamed", style: { label: "" } },
    { selector: ".faded", style: { opacity: 0.08 } },
    { selector: "edge.near", style: { opacity: (edge) => Math.max(0.6, edge.data("opacity")) } },
    { selector: ".found", style: { "border-width": 3, "font-weight": "bold" } },
  ],
});

function drawNetwork() {
  const { view, colourScheme } = state;
  const members = new Set(view.nodes);
  graph.edges().remove();
  graph.batch(() =>
    graph.nodes().forEach((node, k) => {
      node.data("colour", colourScheme.colours[k]).toggleClass("absent", !members.has(k));
    }),
  );
  graph.add(
    view.edges.filter(isDrawn).map((edge) => ({
      data: {
        ...edge,
        source: `n${edge.a}`,
        target: `n${edge.b}`,
        thickness: edge.width * FONT_SIZE,
        colour: data.signs[edge.sign].colour,
      },
    })),
  );
  highlightFocus();
}

/** Fade all but the clicked or found nodes and their neighbours. */
function highlightFocus() {
  const focused = new Set(state.node === null ? findMatchingNodes() : [state.node]);
  graph.batch(() => {
    graph.elements().removeClass("faded found near");
    if (!focused.size) return;
    const nodes = graph.nodes().filter((node) => focused.has(node.data("index")));
    const near = nodes.addClass("found").closedNeighborhood().addClass("near");
    graph.elements().not(near).addClass("faded");
  });
  scheduleLabelUpdate();
}

function fitViewport() {
  // Enlarged labels would count towards the size. Measuring makes the reset take effect.
  graph.nodes().removeClass("unnamed").removeStyle().boundingBox();
  graph.resize().fit(graph.elements().not(".faded, .absent"), 14);
  scheduleLabelUpdate();
}

function zoomBy(factor) {
  const middle = { x: graph.width() / 2, y: graph.height() / 2 };
  graph.zoom({ level: factor * graph.zoom(), renderedPosition: middle });
}

function describeElement(element) {
  const properties = element.data();
  if (element.isNode()) {
    const group = state.colourScheme.key.find(([, colour]) => colour === properties.colour)?.[0];
    return [
      properties.label,
      properties.family,
      properties.levels,
      group,
      `edges drawn: ${element.degree()}`,
    ];
  }
  const values = state.view.columns.filter((column) => formatValue(properties, column));
  return [
    `${properties.from} ${properties.directed ? "→" : "–"} ${properties.to}`,
    ...values.map((column) => `${formatHeading(column)}: ${formatValue(properties, column)}`),
  ];
}

graph.on("mouseover tap", "node, edge", ({ target, renderedPosition: { x, y } }) => {
  const box = getElement("details");
  box.textContent = describeElement(target).filter(Boolean).join("\n");
  box.hidden = false;
  box.style.left = `${Math.max(0, Math.min(x + 16, graph.width() - box.offsetWidth))}px`;
  box.style.top = `${Math.max(0, Math.min(y + 16, graph.height() - box.offsetHeight))}px`;
});
graph.on("mouseout viewport", () => (getElement("details").hidden = true));
