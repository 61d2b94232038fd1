// The two shapes of a map, side by side on one canvas. page.py writes the data that this reads.
"use strict";

const HELP = "Point at either shape to see the match. Drag to turn, right-drag to move, scroll to zoom.";
const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.querySelector("canvas");
const statusLine = document.getElementById("status");
const renderer = new THREE.WebGLRenderer({ canvas, antialias: true, preserveDrawingBuffer: true });
const camera = new THREE.OrthographicCamera(-1, 1, 1, -1, 0, 8);
const pose = { turn: new THREE.Quaternion(), shift: new THREE.Vector3(), zoom: 1 };
camera.position.z = 4;

const material = new THREE.ShaderMaterial({
  side: THREE.DoubleSide,
  uniforms: { paint: { value: 0 }, grey: { value: new THREE.Vector3(...data.grey) } },
  vertexShader: `
    attribute vec3 colour, trust;
    attribute vec2 square;
    attribute float confidence;
    uniform int paint;
    varying vec3 tint, facing;
    varying vec2 place;
    varying float inside;
    void main() {
      tint = paint == 2 ? trust : colour;
      facing = normalMatrix * normal;
      place = square;
      inside = min(confidence, 1.0);
      gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
    }`,
  fragmentShader: `
    uniform int paint;
    uniform vec3 grey;
    varying vec3 tint, facing;
    varying vec2 place;
    varying float inside;
    void main() {
      vec3 base = tint;
      if (paint == 1) {
        bool isDark = mod(floor(place.x) + floor(place.y), 2.0) > 0.5;
        base = inside < 0.999 ? grey : isDark ? 0.72 * tint : 0.75 + 0.25 * tint;
      }
      vec3 outward = normalize(gl_FrontFacing ? facing : -facing);
      float lit = clamp((dot(outward, vec3(-0.35, 0.6, 0.72)) + 0.3) / 1.3, 0.0, 1.0);
      gl_FragColor = vec4(base * (0.5 + 0.55 * lit), 1.0);
    }`,
});

function decode(text, Type) {
  return new Type(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

function makeMarker() {
  const ball = new THREE.SphereGeometry(1, 20, 12);
  const marker = new THREE.Mesh(ball, new THREE.MeshBasicMaterial({ color: 0xff1a0d }));
  // A faint copy shows through the shape, so that a match on the far side can be found.
  const ghost = new THREE.MeshBasicMaterial({ color: 0xff1a0d, depthTest: false, transparent: true, opacity: 0.35 });
  marker.add(new THREE.Mesh(ball, ghost));
  marker.visible = false;
  return marker;
}

const shapes = data.shapes.map((given, side) => {
  const attribute = (name, Type, size, scaled) => new THREE.BufferAttribute(decode(given[name], Type), size, scaled);
  const geometry = new THREE.BufferGeometry()
    .setIndex(attribute("faces", Uint16Array, 1))
    .setAttribute("position", attribute("position", Float32Array, 3))
    .setAttribute("square", attribute("square", Float32Array, 2))
    .setAttribute("colour", attribute("colour", Uint8Array, 3, true))
    .setAttribute("trust", attribute("trust", Uint8Array, 3, true))
    .setAttribute("confidence", attribute("confidence", Uint8Array, 1));
  geometry.computeVertexNormals();
  const mesh = new THREE.Mesh(geometry, material);
  const marker = makeMarker();
  const view = new THREE.Matrix4().set(...given.view.flatMap((row) => [...row, 0]), 0, 0, 0, 1);
  return {
    name: "AB"[side],
    // The second shape of a mirrored map moves as the first one's reflection does.
    hand: side && data.mirrored ? -1 : 1,
    mesh: mesh.add(marker),
    marker,
    scene: new THREE.Scene().add(mesh),
    view: new THREE.Quaternion().setFromRotationMatrix(view),
    vertex: decode(given.vertex, Uint32Array),
    partnerVertex: decode(given.partnerVertex, Uint32Array),
    partner: decode(given.partner, Float32Array),
  };
});

function draw() {
  const width = canvas.clientWidth / 2;
  const height = canvas.clientHeight;
  const unit = 1.04 / (Math.min(width, height) * pose.zoom);
  Object.assign(camera, { left: -width * unit, right: width * unit, top: height * unit, bottom: -height * unit });
  camera.updateProjectionMatrix();
  shapes.forEach(({ mesh, marker, scene, view, hand }, side) => {
    const { x, y, z, w } = pose.turn;
    mesh.quaternion.set(x, hand * y, hand * z, w).multiply(view);
    mesh.position.set(hand * pose.shift.x, pose.shift.y, 0);
    marker.scale.setScalar(14 * unit);
    renderer.setViewport(side * width, 0, width, height);
    renderer.setScissor(side * width, 0, width, height);
    renderer.render(scene, camera);
  });
}

function sideOf(event) {
  return Number(event.offsetX >= canvas.clientWidth / 2);
}

function point(event) {
  const side = sideOf(event);
  const [own, other] = [shapes[side], shapes[1 - side]];
  const ray = new THREE.Raycaster();
  const x = (4 * event.offsetX) / canvas.clientWidth - 2 * side - 1;
  ray.setFromCamera(new THREE.Vector2(x, 1 - (2 * event.offsetY) / canvas.clientHeight), camera);
  const [hit] = ray.intersectObject(own.mesh, false);
  if (!hit) return;
  const { position, confidence } = own.mesh.geometry.attributes;
  const local = own.mesh.worldToLocal(hit.point);
  const gap = (index) => new THREE.Vector3().fromBufferAttribute(position, index).distanceTo(local);
  const [nearest] = [hit.face.a, hit.face.b, hit.face.c].sort((i, j) => gap(i) - gap(j));
  const level = confidence.getX(nearest); // 0 for no counterpart; otherwise a percentage, plus 1
  own.marker.position.fromBufferAttribute(position, nearest);
  other.marker.position.fromArray(own.partner, 3 * nearest);
  own.marker.visible = true;
  other.marker.visible = level > 0;
  const found = `goes to ${other.name} ${own.partnerVertex[nearest]}, confidence ${((level - 1) / 100).toFixed(2)}`;
  statusLine.textContent = `${own.name} ${own.vertex[nearest]} ${level ? found : "has no counterpart"}`;
}

let grip = null;
canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  grip = { x: event.clientX, y: event.clientY, hand: shapes[sideOf(event)].hand };
  point(event);
  draw();
});
canvas.addEventListener("lostpointercapture", () => (grip = null));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("pointermove", (event) => {
  if (grip) {
    const [right, down] = [grip.hand * (event.clientX - grip.x), event.clientY - grip.y];
    Object.assign(grip, { x: event.clientX, y: event.clientY });
    if (event.buttons === 1 && !event.shiftKey) {
      pose.turn.premultiply(new THREE.Quaternion().setFromEuler(new THREE.Euler(0.008 * down, 0.008 * right, 0)));
    } else {
      pose.shift.addScaledVector(new THREE.Vector3(right, -down, 0), (2 * camera.top) / canvas.clientHeight);
    }
  } else {
    point(event);
  }
  draw();
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  pose.zoom = THREE.MathUtils.clamp(pose.zoom * 1.15 ** -Math.sign(event.deltaY), 0.5, 100);
  draw();
});

function repaint() {
  const paint = Number(document.querySelector("input:checked").value);
  material.uniforms.paint.value = paint;
  document.getElementById("scale").hidden = paint !== 2;
  draw();
}
document.querySelector("footer").addEventListener("change", repaint);
document.getElementById("reset").addEventListener("click", () => {
  Object.assign(pose, { turn: new THREE.Quaternion(), shift: new THREE.Vector3(), zoom: 1 });
  draw();
});

renderer.setClearColor(0xffffff);
renderer.setScissorTest(true);
new ResizeObserver(() => {
  renderer.setDrawingBufferSize(canvas.clientWidth, canvas.clientHeight, window.devicePixelRatio);
  repaint();
}).observe(canvas);
statusLine.textContent = HELP;
