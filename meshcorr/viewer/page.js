// The two shapes of a map, on one canvas. page.py writes the data that this reads.

const IDLE_MILLISECONDS = 3000;

const data = JSON.parse(find("#data").textContent);
const canvas = find("canvas");
const isEmbedded = window.parent !== window;
const isTouched = matchMedia("(pointer: coarse)").matches;
const INVITATION = isTouched
  ? "Tap either shape to see the match."
  : "Point at either shape to see the match. Click to hold the point.";
const HELP = isTouched
  ? `Drag${isEmbedded ? " sideways" : ""} to turn. Two fingers move and zoom.`
  : `Drag to turn, right-drag to move, ${isEmbedded ? "Ctrl + scroll" : "scroll"} or pinch to zoom.`;

const shapes = data.shapes.map((given, side) => {
  const [position, faces] = [decode(given.position, Float32Array), decode(given.faces, Uint16Array)];
  return {
    name: "AB"[side],
    // The second shape of a mirrored map moves as the first one's reflection does.
    hand: side && data.mirrored ? -1 : 1,
    view: given.view,
    marker: document.querySelectorAll(".marker")[side],
    position,
    faces,
    normal: vertexNormals(position, faces),
    square: decode(given.square, Float32Array),
    colour: decode(given.colour, Uint8Array),
    trust: decode(given.trust, Uint8Array),
    confidence: decode(given.confidence, Uint8Array), // 0 for no counterpart; otherwise a percentage, plus 1
    vertex: decode(given.vertex, Uint32Array),
    partnerVertex: decode(given.partnerVertex, Uint32Array),
    partner: decode(given.partner, Float32Array),
  };
});

// Each shape's rotation, and the shift of A from the middle of its panel, in the shapes' unit of length.
const restingPose = () => ({ rotations: shapes.map((shape) => shape.view), right: 0, down: 0, zoom: 1 });
let pose = restingPose();
let chosen = null; // {side, index, isHeld}

const isStacked = () => canvas.clientHeight > 1.2 * canvas.clientWidth;
const sideAt = ({ x, y }) => Number(isStacked() ? y >= canvas.clientHeight / 2 : x >= canvas.clientWidth / 2);

function cameraOf(side) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const panel = isStacked()
    ? { left: 0, top: (side * height) / 2, width, height: height / 2 }
    : { left: (side * width) / 2, top: 0, width: width / 2, height };
  return panelCamera(pose.rotations[side], panel, pose, shapes[side].hand);
}

// A browser keeps only about 16 WebGL contexts alive, and a notebook may hold many more pages than that. So a page
// has one only while it is being handled, and opens another if that was taken away.
let renderer = null, closing, frame, drawnPaint;

const chosenPaint = () => Number(find("input:checked").value);
const isResized = () => pixelSize(canvas).join() !== [canvas.width, canvas.height].join();

function draw(keptMilliseconds) {
  drawnPaint = chosenPaint();
  find("#scale").hidden = drawnPaint !== 2;
  document.querySelectorAll(".letter").forEach((letter) => (letter.hidden = !isStacked()));
  if (!renderer || renderer.isLost()) renderer = openRenderer(shapes, data.grey);
  if (!renderer) return false;
  if (isResized()) [canvas.width, canvas.height] = pixelSize(canvas);
  if (canvas.width && canvas.height) renderer.draw(canvas, [cameraOf(0), cameraOf(1)], drawnPaint);
  clearTimeout(closing);
  if (keptMilliseconds) closing = setTimeout(renderer.close, keptMilliseconds);
  else renderer.close();
  mark();
  return true;
}

function drawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => draw(IDLE_MILLISECONDS));
}

// Puts a shape's marker on a point, or away. It is faint behind the shape, so that a far match can be found.
function placeMarker(side, point) {
  const [shape, camera] = [shapes[side], cameraOf(side)];
  const [x, y, height] = point ? project(point, camera) : [];
  shape.marker.hidden = !point || sideAt({ x, y }) !== side;
  if (shape.marker.hidden) return;
  Object.assign(shape.marker.style, { left: `${x}px`, top: `${y}px` });
  shape.marker.classList.toggle("held", chosen.isHeld);
  shape.marker.classList.toggle("behind", pick(shape, camera, x, y)?.height > height + 0.03);
}

function mark() {
  find("#release").hidden = !chosen?.isHeld;
  if (!chosen) {
    shapes.forEach((_, side) => placeMarker(side, null));
    find("#status").textContent = INVITATION;
    return;
  }
  const { side, index } = chosen;
  const [own, other] = [shapes[side], shapes[1 - side]];
  const level = own.confidence[index];
  placeMarker(side, row(own.position, index));
  placeMarker(1 - side, level ? row(own.partner, index) : null);
  const found = `goes to ${other.name} ${own.partnerVertex[index]}, confidence ${((level - 1) / 100).toFixed(2)}`;
  find("#status").textContent = `${own.name} ${own.vertex[index]} ${level ? found : "has no counterpart"}`;
}

function pointAt(place, isHeld) {
  const side = sideAt(place);
  const hit = pick(shapes[side], cameraOf(side), place.x, place.y);
  return hit && { side, index: hit.index, isHeld };
}

function choose(point) {
  chosen = point;
  mark();
}

followGestures(canvas, isEmbedded, {
  hover(place) {
    if (!chosen?.isHeld) choose(pointAt(place, false) ?? chosen);
  },
  click: (place) => choose(pointAt(place, true)),
  turn(start, right, down) {
    const [yaw, pitch] = [RADIANS_PER_PIXEL * shapes[sideAt(start)].hand * right, RADIANS_PER_PIXEL * down];
    pose.rotations = shapes.map(({ hand }, side) => turned(pose.rotations[side], hand * yaw, pitch));
    drawSoon();
  },
  slide(start, from, to, zoom) {
    const side = sideAt(start);
    slidePose(pose, () => cameraOf(side), from, to, zoom, shapes[side].hand);
    drawSoon();
  },
});

find("footer").addEventListener("change", () => draw(IDLE_MILLISECONDS));
find("#release").addEventListener("click", () => choose(null));
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
find("#reset").addEventListener("click", () => {
  pose = restingPose();
  draw(IDLE_MILLISECONDS);
});

// Until the first drawing has worked, the page is only a picture.
function showLive(isLive) {
  document.querySelectorAll("header, main, #reading, #help, footer").forEach((part) => (part.hidden = !isLive));
  find("#still").hidden = isLive;
}

function start() {
  // A frame that is out of sight may have no size yet.
  if (!innerWidth) return addEventListener("resize", start, { once: true });
  showLive(true);
  if (!draw()) return showLive(false);
  find("#still").remove();
  new ResizeObserver(() => isResized() && draw()).observe(canvas);
  canvas.addEventListener("contextrestored", () => draw());
  // After Back, the browser checks the paint that was chosen, and sends no change.
  addEventListener("pageshow", () => chosenPaint() !== drawnPaint && draw());
}

document.body.classList.toggle("embedded", isEmbedded);
find("#help").textContent = HELP;
mark();
start();
