// A model's mean, moved by sliders. model_page.py writes the data that this reads.

const INWARDS = [40, 105, 190], UNMOVED = [222, 218, 210], OUTWARDS = [205, 60, 40];

const data = JSON.parse(find("#data").textContent);
const canvas = find("canvas");
const [mean, faces] = [decode(data.position, Float32Array), decode(data.faces, Uint16Array)];
const meanNormal = vertexNormals(mean, faces);
const count = mean.length / 3;
const colour = new Uint8Array(3 * count);
const shape = {
  faces,
  colour,
  trust: colour,
  square: new Float32Array(2 * count),
  confidence: new Uint8Array(count),
};

// How far a displacement (3n) takes a vertex outwards. A cloud has no outside, so there it is how far at all.
const rise = (shift, k) => (data.isCloud ? Math.hypot(...row(shift, k)) : dot(row(shift, k), row(meanNormal, k)));

const sliders = data.sliders.map(({ label, note, step, significant }) => {
  const element = find("template").content.cloneNode(true);
  const [input, output] = ["input", "output"].map((name) => element.querySelector(name));
  element.querySelector("b").textContent = label;
  element.querySelector("small").textContent = note;
  // Groups come first, as a long list of modes would hide them.
  find(significant ? "form > :not(.groups)" : "button").before(element);
  input.parentNode.classList.toggle("groups", Boolean(significant));
  return { input, output, step: decode(step, Float32Array), marks: significant && decode(significant, Uint8Array) };
});

// The colours keep one scale while a slider moves: nearly the most that any one of them gives.
const reach = Math.max(1e-9, ...sliders.map(({ step, input }) => {
  const rises = Float32Array.from({ length: count }, (_, k) => Math.abs(rise(step, k))).sort();
  return input.max * rises[Math.floor(0.95 * (count - 1))];
}));

function deform() {
  const shift = new Float32Array(mean.length), painted = new Uint8Array(count);
  let isComparing = false;
  for (const { input, output, step, marks } of sliders) {
    const amount = input.valueAsNumber;
    output.textContent = `${amount.toFixed(1)} ${marks ? "× difference" : "SD"}`;
    if (!amount) continue;
    for (let k = 0; k < shift.length; k++) shift[k] += amount * step[k];
    marks?.forEach((mark, k) => (painted[k] |= mark));
    isComparing ||= Boolean(marks);
  }
  shape.position = mean.map((x, k) => x + shift[k]);
  shape.normal = vertexNormals(shape.position, faces);
  for (let k = 0; k < count; k++) {
    const share = isComparing && !painted[k] ? 0 : rise(shift, k) / reach;
    const [end, strength] = [share < 0 ? INWARDS : OUTWARDS, Math.min(Math.abs(share), 1)];
    for (let c = 0; c < 3; c++) colour[3 * k + c] = UNMOVED[c] + strength * (end[c] - UNMOVED[c]);
  }
  find("#meaning").textContent = isComparing ? "Only where the groups differ significantly is coloured." : "";
  renderer?.update(0, ["position", "normal", "colour"]);
}

const restingPose = () => ({ rotation: data.view, right: 0, down: 0, zoom: 1 });
let pose = restingPose(), renderer = null, frame;

function camera() {
  return panelCamera(pose.rotation, { left: 0, top: 0, width: canvas.clientWidth, height: canvas.clientHeight }, pose);
}

function draw() {
  if (!renderer || renderer.isLost()) renderer = openRenderer([shape], [0, 0, 0]);
  if (!renderer) return false;
  [canvas.width, canvas.height] = pixelSize(canvas);
  if (canvas.width && canvas.height) renderer.draw(canvas, [camera()], 0);
  return true;
}

function drawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

followGestures(canvas, window.parent !== window, {
  hover() {},
  click() {},
  turn(_, right, down) {
    pose.rotation = turned(pose.rotation, RADIANS_PER_PIXEL * right, RADIANS_PER_PIXEL * down);
    drawSoon();
  },
  slide(_, from, to, zoom) {
    slidePose(pose, camera, from, to, zoom);
    drawSoon();
  },
});

function refresh() {
  deform();
  drawSoon();
}

find("form").addEventListener("input", refresh);
find("form").addEventListener("reset", () => {
  pose = restingPose();
  setTimeout(refresh); // the sliders move only after this event
});

const length = `${(reach * data.radius).toPrecision(2)} ${data.units}`;
const stops = data.isCloud ? [UNMOVED, OUTWARDS] : [INWARDS, UNMOVED, OUTWARDS];
find(".ramp").style.background = `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;
find("#low").textContent = data.isCloud ? "Unmoved" : `${length} inwards`;
find("#high").textContent = `${length} ${data.isCloud ? "from" : "outwards of"} the mean`;
deform();
if (draw()) {
  for (const part of ["main", "#legend", "#still"]) find(part).toggleAttribute("hidden");
  new ResizeObserver(draw).observe(canvas);
}
