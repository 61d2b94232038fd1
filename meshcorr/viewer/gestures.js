// What a mouse, a trackpad or fingers mean. Places are {x, y} in pixels of the element.

const CLICK_PIXELS = { mouse: 4, pen: 8, touch: 10 }; // A press that travels farther is a drag.
const ZOOM_PER_PIXEL = 0.0015;
const PIXELS_PER_LINE = 33;

// Calls `hover(place)`, `click(place)`, `turn(start, right, down)` and `slide(start, from, to, zoom)`, where `start`
// is where the gesture began. If the element `isEmbedded`, plain scrolling is left to the page around it.
function followGestures(element, isEmbedded, { hover, click, turn, slide }) {
  const pressed = new Map();
  let start, isDrag;

  function placeOf(event) {
    const { left, top } = element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
  const between = (p, q) => ({ x: (p.x + q.x) / 2, y: (p.y + q.y) / 2 });
  const distance = (p, q) => Math.hypot(p.x - q.x, p.y - q.y);

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, placeOf(event));
    const [first, second = first] = pressed.values();
    [start, isDrag] = [between(first, second), pressed.size > 1];
  });

  element.addEventListener("pointermove", (event) => {
    const [from, to] = [pressed.get(event.pointerId), placeOf(event)];
    if (!from) return hover(to);
    isDrag ||= distance(start, to) > (CLICK_PIXELS[event.pointerType] ?? CLICK_PIXELS.mouse);
    if (!isDrag) return;
    pressed.set(event.pointerId, to);
    const [first, second] = pressed.values();
    if (second) {
      if (to !== first && to !== second) return;
      const still = to === first ? second : first;
      const spread = (finger) => Math.max(distance(finger, still), 1);
      slide(start, between(from, still), between(to, still), spread(to) / spread(from));
    } else if (event.buttons === 1 && !event.shiftKey) {
      turn(start, to.x - from.x, to.y - from.y);
    } else {
      slide(start, from, to, 1);
    }
  });

  element.addEventListener("pointerup", (event) => {
    if (pressed.delete(event.pointerId) && !isDrag && event.button === 0) click(start);
  });
  element.addEventListener("lostpointercapture", (event) => pressed.delete(event.pointerId));
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  // One finger may scroll the page around the element, but two never do.
  element.addEventListener("touchmove", (event) => {
    if (event.targetTouches.length > 1 && event.cancelable) event.preventDefault();
  }, { passive: false });

  element.addEventListener("wheel", (event) => {
    if (isEmbedded && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const pixels = event.deltaY * [1, PIXELS_PER_LINE, element.clientHeight][event.deltaMode];
    // A pinch on a trackpad comes as scrolls of a few pixels with Ctrl, each a hundredth of the zoom's logarithm.
    const pinched = event.ctrlKey ? Math.max(-10, Math.min(pixels, 10)) : 0;
    const place = placeOf(event);
    slide(place, place, place, Math.exp(-pinched / 100 - ZOOM_PER_PIXEL * (pixels - pinched)));
  }, { passive: false });
}
