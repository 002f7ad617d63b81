"use strict";
// Wheel, touch and keyboard input to the network.

// The wheel alone, or one finger, scrolls the page, which the network would otherwise capture.
// A tap still arrives, as a click.
const stage = getElement("stage");
stage.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), true);
// Cytoscape removes the focus on a press, so it is restored for the keys.
stage.addEventListener("click", () => getElement("graph").focus({ preventScroll: true }));

/** The midpoint, in pixels of the canvas, and the distance between two touches. */
function measureTouches([first, second]) {
  const { left, top } = getElement("graph").getBoundingClientRect();
  return {
    x: (first.clientX + second.clientX) / 2 - left,
    y: (first.clientY + second.clientY) / 2 - top,
    distance: Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY) || 1,
  };
}

// Cytoscape reads two touches under 150 px apart as a context click, so it receives no touch event.
let previousTouches = null;
function handleTouch(event) {
  event.stopPropagation();
  const current = event.touches.length === 2 ? measureTouches(event.touches) : null;
  if (current && event.cancelable) event.preventDefault();
  if (current && previousTouches && event.type === "touchmove") {
    graph.panBy({ x: current.x - previousTouches.x, y: current.y - previousTouches.y });
    const level = (graph.zoom() * current.distance) / previousTouches.distance;
    graph.zoom({ level, renderedPosition: current });
  }
  previousTouches = current;
}
for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"])
  stage.addEventListener(type, handleTouch, { capture: true, passive: false });

const KEY_HANDLERS = {
  ArrowLeft: () => graph.panBy({ x: 60, y: 0 }),
  ArrowRight: () => graph.panBy({ x: -60, y: 0 }),
  ArrowUp: () => graph.panBy({ x: 0, y: 60 }),
  ArrowDown: () => graph.panBy({ x: 0, y: -60 }),
  "+": () => zoomBy(1.5),
  "=": () => zoomBy(1.5),
  "-": () => zoomBy(1 / 1.5),
};
getElement("graph").addEventListener("keydown", (event) => {
  if (!KEY_HANDLERS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEY_HANDLERS[event.key]();
});
