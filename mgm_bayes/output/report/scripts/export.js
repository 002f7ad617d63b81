"use strict";
// The legend, and the network as an SVG image for saving and printing.

function createSvgElement(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes))
    element.setAttribute(key, typeof value === "number" ? +value.toFixed(3) : value);
  element.append(...children);
  return element;
}

const formatPoint = ({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`;

function createMarker(family, fill, { x, y }, radius) {
  const attributes = { fill, stroke: "#222", "stroke-width": 0.8 };
  if (!family) return createSvgElement("circle", { cx: x, cy: y, r: radius, ...attributes });
  const corners = data.outlines[family].map(([u, v]) => ({ x: x + radius * u, y: y + radius * v }));
  return createSvgElement("polygon", { points: corners.map(formatPoint).join(" "), ...attributes });
}

/** Each entry's label, and its symbol in a box of 24 by 16. */
function buildLegendEntries() {
  const { view, colourScheme } = state;
  const [drawn, middle] = [view.edges.filter(isDrawn), { x: 14, y: 8 }];
  const createLine = (stroke, dashes = "none") =>
    createSvgElement("path", {
      d: "M1,8H23",
      stroke,
      "stroke-width": 3,
      "stroke-dasharray": dashes,
    });
  const createOutline = (d) =>
    createSvgElement("path", { d, fill: "none", stroke: "#222", "stroke-width": 1.5 });
  const arrows = [
    ["arrow", "M1,8H22M16,4L22,8L16,12", (edge) => edge.a !== edge.b],
    ["loop", "M18,13A6,6 0 1 0 10,13M5,13H10V8", (edge) => edge.a === edge.b],
  ].filter(([, , isOfKind]) => view.arrowLabels && drawn.some(isOfKind));
  const colours = new Set(view.nodes.map((node) => colourScheme.colours[node]));
  const families = new Map(view.nodes.map((k) => [data.nodes[k].family, colourScheme.colours[k]]));
  return [
    ...colourScheme.key
      .filter(([, colour]) => colours.has(colour))
      .map(([title, colour]) => [title, createMarker(null, colour, middle, 6)]),
    ...[...families].map(([family, colour]) => [
      family,
      createMarker(family, colourScheme.key.length ? "#fff" : colour, middle, 6),
    ]),
    ...Object.entries(data.signs)
      .filter(([sign]) => drawn.some((edge) => edge.sign === sign))
      .map(([, { label, colour }]) => [label, createLine(colour)]),
    ...(drawn.some((edge) => edge.dashed) ? [["curved", createLine("#222", "6 3")]] : []),
    ...arrows.map(([kind, path]) => [view.arrowLabels[kind], createOutline(path)]),
  ];
}

/** What widths and fading mean, in sentences. */
function describeEdgeStyles() {
  const drawn = state.view.edges.filter(isDrawn);
  if (!drawn.length) return [];
  const maxWeight = drawn.reduce((maximum, edge) => Math.max(maximum, Math.abs(edge.weight)), 0);
  const isCompressed = maxWeight > data.compressionNoteRatio * data.widthLimit;
  const compression = isCompressed ? `, compressed above ${data.widthLimit.toFixed(2)}` : "";
  const focus = describeFocus();
  return [
    `Width: weight, up to ${maxWeight.toFixed(2)}${compression}.`,
    focus
      ? `Highlighted: the edges of ${focus}. All others are faded, however strong or certain.`
      : `${state.view.graded ? "Light or uncertain" : "Light"} edges fade.`,
    ...(state.view.isGroup ? [data.groupNote] : []),
    ...(drawn.some((edge) => edge.rare) ? [data.rareNote] : []),
  ];
}

function drawLegend() {
  getElement("legend").replaceChildren(
    ...buildLegendEntries().map(([label, symbol]) => {
      const entry = document.createElement("span");
      entry.append(createSvgElement("svg", { width: 24, height: 16 }, symbol), label);
      return entry;
    }),
  );
  getElement("looks").textContent = describeEdgeStyles().join(" ");
  getElement("drawn").textContent = `${describeFilter()} ${describeEmptySearch()}`.trim();
}

const interpolatePoints = (p, q, fraction) => ({
  x: p.x + fraction * (q.x - p.x),
  y: p.y + fraction * (q.y - p.y),
});

/** An edge as Cytoscape has routed it, so that nodes which were dragged stay where they are. */
function renderEdge(edge) {
  const { colour, thickness, dashed, directed } = edge.data();
  const [start, tip] = [edge.sourceEndpoint(), edge.targetEndpoint()];
  const controls = edge.controlPoints() ?? [];
  const behind = controls.at(-1) ?? start;
  const head = directed ? (edge.isLoop() ? 0.7 : 1) * (7 + 1.6 * thickness) : 0;
  const end = interpolatePoints(
    tip,
    behind,
    head / (Math.hypot(tip.x - behind.x, tip.y - behind.y) || 1),
  );
  const bends = controls.map((control, k) => {
    const next = controls[k + 1];
    return `Q${formatPoint(control)} ${formatPoint(next ? interpolatePoints(control, next, 0.5) : end)}`;
  });
  const shaft = createSvgElement("path", {
    d: `M${formatPoint(start)}${bends.join("") || `L${formatPoint(end)}`}`,
    fill: "none",
    stroke: colour,
    "stroke-width": thickness,
    ...(dashed && { "stroke-dasharray": "8 4" }),
  });
  const group = createSvgElement(
    "g",
    { class: "edge", opacity: edge.numericStyle("opacity") },
    shaft,
  );
  if (directed) {
    const computeHeadVertex = (side) => ({
      x: end.x + side * (tip.y - end.y),
      y: end.y - side * (tip.x - end.x),
    });
    const points = [tip, computeHeadVertex(0.42), computeHeadVertex(-0.42)]
      .map(formatPoint)
      .join(" ");
    group.append(createSvgElement("polygon", { points, fill: colour }));
  }
  return group;
}

function renderNode(node) {
  const { family, colour, caption, horizontalAlignment, verticalAlignment } = node.data();
  const [centre, lines, step] = [node.position(), caption.split("\n"), 1.1 * FONT_SIZE];
  const x = centre.x + ALIGNMENT_SIGNS[horizontalAlignment] * (RADIUS + 3);
  const middle =
    centre.y + ALIGNMENT_SIGNS[verticalAlignment] * (RADIUS + 2 + (step * lines.length) / 2);
  const anchor = { left: "end", center: "middle", right: "start" }[horizontalAlignment];
  const texts = lines.map((line, k) => {
    const y = middle + step * (k - (lines.length - 1) / 2) + 0.35 * FONT_SIZE;
    return createSvgElement("text", { x, y, "text-anchor": anchor }, line);
  });
  const halo = { stroke: "#fff", "stroke-width": 3, "stroke-linejoin": "round" };
  const outside = ALIGNMENT_SIGNS[horizontalAlignment] || ALIGNMENT_SIGNS[verticalAlignment];
  return createSvgElement(
    "g",
    { class: "node", opacity: node.numericStyle("opacity") },
    createMarker(family, colour, centre, RADIUS),
    createSvgElement("g", { "paint-order": "stroke", ...(outside && halo) }, ...texts),
  );
}

/** `text` in lines of at most `width`, broken at spaces. */
function wrapText(text, width, context) {
  const lines = [];
  for (const word of text.split(" ")) {
    const extended = lines.length ? `${lines.at(-1)} ${word}` : null;
    if (extended && context.measureText(extended).width <= width)
      lines[lines.length - 1] = extended;
    else lines.push(word);
  }
  return lines;
}

/** The legend and the thresholds, flowed into rows of this width, and their height. */
function renderLegend(width) {
  const [key, textMeasurer] = [
    createSvgElement("g", {}),
    document.createElement("canvas").getContext("2d"),
  ];
  textMeasurer.font = `${FONT_SIZE}px sans-serif`;
  let [x, y] = [0, 0];
  const captionLines = [describeFilter(), ...describeEdgeStyles()].flatMap((text) =>
    wrapText(text, width, textMeasurer),
  );
  for (const entries of [buildLegendEntries(), captionLines.map((line) => [line])]) {
    for (const [label, symbol] of entries) {
      const indent = symbol ? 27 : 0;
      const length = indent + textMeasurer.measureText(label).width;
      if (x && x + length > width) [x, y] = [0, y + 19];
      const text = createSvgElement("text", { x: indent, y: 12 }, label);
      key.append(createSvgElement("g", { transform: `translate(${x} ${y})` }, symbol ?? "", text));
      x += length + (symbol ? 12 : 4);
    }
    [x, y] = [0, y + 21];
  }
  return [key, y];
}

/** The whole network with every label, whatever part of it is in view. */
function renderNetwork() {
  const nodes = graph.nodes().not(".absent").removeClass("unnamed").removeStyle();
  const box = nodes.union(graph.edges()).boundingBox();
  scheduleLabelUpdate();
  const width = Math.max(box.w, 560) + 40;
  const scale = Math.max(1, width / 1000); // keeps the legend readable under a large network
  const [key, keyHeight] = renderLegend((width - 40) / scale);
  key.setAttribute("transform", `translate(20 ${box.h + 36}) scale(${scale})`);
  const network = createSvgElement("g", {
    transform: `translate(${(width - box.w) / 2 - box.x1} ${20 - box.y1})`,
  });
  graph.edges().forEach((edge) => void network.append(renderEdge(edge)));
  nodes.forEach((node) => void network.append(renderNode(node)));
  const height = box.h + 46 + keyHeight * scale;
  const text = { "font-family": "sans-serif", "font-size": FONT_SIZE, fill: "#222" };
  return createSvgElement(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, ...text },
    createSvgElement("rect", { width, height, fill: "#fff" }),
    network,
    key,
  );
}

const serializeNetwork = () => new XMLSerializer().serializeToString(renderNetwork());

function saveSvg() {
  downloadFile("network.svg", new Blob([serializeNetwork()], { type: "image/svg+xml" }));
}

async function savePng() {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(serializeNetwork())}`;
  await image.decode();
  const scale = Math.min(4, 4000 / Math.max(image.width, image.height)); // Phones allow no more.
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [scale * image.width, scale * image.height];
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => downloadFile("network.png", blob));
}
