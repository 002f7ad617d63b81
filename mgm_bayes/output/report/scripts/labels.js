"use strict";
// Label placement when the network is zoomed out too far for the layout's own font size.

const MIN_READABLE_SIZE = 6.5; // pixels
const LABEL_SIZES = [10, 9, 8, 7]; // pixels, in order of preference
const MAX_LABEL_COUNT = 60;
/** With at most this many nodes in view, a label is shown even if it overlaps another. */
const ALWAYS_LABELLED_COUNT = 15;
const ALIGNMENTS = ["center bottom", "center top", "right center", "left center"]
  .concat(["right bottom", "left bottom", "right top", "left top"])
  .map((alignment) => alignment.split(" "));

const textContext = document.createElement("canvas").getContext("2d");
textContext.font = `${FONT_SIZE}px ${FONT_FAMILY}`;
const measureWidth = (text) => textContext.measureText(text).width;

const computeOverlap = (p, q) =>
  Math.max(0, Math.min(p.x2, q.x2) - Math.max(p.x1, q.x1)) *
  Math.max(0, Math.min(p.y2, q.y2) - Math.max(p.y1, q.y1));

function makeBox({ x, y }, width, height) {
  return { x1: x - width / 2, x2: x + width / 2, y1: y - height / 2, y2: y + height / 2 };
}

/** The alignment of a label that least overlaps `obstacles` or leaves the viewport, as `cost`. */
function findPlacement(node, fontSize, obstacles) {
  const { caption, horizontalAlignment, verticalAlignment } = node.data();
  const [lines, { x, y }, viewport] = [caption.split("\n"), node.position(), graph.extent()];
  const width = (Math.max(...lines.map(measureWidth)) / FONT_SIZE + 0.3) * fontSize;
  const height = (lines.length + 0.1) * fontSize;
  const placements = [[horizontalAlignment, verticalAlignment], ...ALIGNMENTS].map(
    ([horizontal, vertical]) => {
      const centre = {
        x: x + ALIGNMENT_SIGNS[horizontal] * (OUTLINE_EXTENT * RADIUS + width / 2),
        y: y + ALIGNMENT_SIGNS[vertical] * (OUTLINE_EXTENT * RADIUS + height / 2),
      };
      const box = makeBox(centre, width, height);
      const clipped = width * height - computeOverlap(box, viewport);
      const overlap = obstacles.reduce((sum, other) => sum + computeOverlap(box, other), 0);
      return { node, fontSize, horizontal, vertical, box, cost: Math.round(overlap + 4 * clipped) };
    },
  );
  return placements.reduce((best, placement) => (placement.cost < best.cost ? placement : best));
}

/** Greedy placement in the order of `nodes`. A label that overlaps is omitted, unless `keepAll`. */
function placeLabels(nodes, pixelSize, keepAll) {
  const marks = nodes.map((node) => makeBox(node.position(), 2 * RADIUS, 2 * RADIUS));
  const placements = [];
  for (const [index, node] of nodes.entries()) {
    const obstacles = [...marks.toSpliced(index, 1), ...placements.map(({ box }) => box)];
    const placement = findPlacement(node, pixelSize / graph.zoom(), obstacles);
    if (keepAll || !placement.cost) placements.push(placement);
  }
  return placements;
}

/** Enlarge the labels in view to the largest size at which all fit. If they fit at none, label the
 * nodes of highest degree; a small network, or a clicked node's neighbours, keep every label. */
function updateLabels() {
  const nodes = graph.nodes().removeClass("unnamed").removeStyle();
  if (graph.zoom() * FONT_SIZE >= MIN_READABLE_SIZE) return;
  const [viewport, hasFocus] = [graph.extent(), state.node !== null];
  const isInView = ({ x, y }) =>
    viewport.x1 < x && x < viewport.x2 && viewport.y1 < y && y < viewport.y2;
  const getRank = (node) => (node.hasClass("found") ? 1e6 : 0) + node.degree();
  const ranked = nodes
    .not(".faded, .absent")
    .filter((node) => hasFocus || isInView(node.position()))
    .sort((p, q) => getRank(q) - getRank(p))
    .toArray();
  const candidates = hasFocus ? ranked : ranked.slice(0, MAX_LABEL_COUNT);
  const keepAll = hasFocus || ranked.length <= ALWAYS_LABELLED_COUNT;
  let placements;
  for (const size of ranked.length > MAX_LABEL_COUNT ? LABEL_SIZES.slice(0, 1) : LABEL_SIZES) {
    placements = placeLabels(candidates, size, keepAll);
    if (placements.filter(({ cost }) => !cost).length === candidates.length) break;
  }
  graph.batch(() => {
    nodes.addClass("unnamed");
    for (const { node, fontSize, horizontal, vertical } of placements)
      node.removeClass("unnamed").style({
        "font-size": fontSize,
        "text-halign": horizontal,
        "text-valign": vertical,
        "text-margin-x": 0,
        "text-margin-y": 0,
        "text-outline-width": 1.5 / graph.zoom(),
        "z-index": 1,
      });
  });
}

let relabelTimer;
function scheduleLabelUpdate() {
  clearTimeout(relabelTimer);
  relabelTimer = setTimeout(updateLabels, 100);
}
graph.on("viewport", scheduleLabelUpdate);
