// What every page needs: its data, and a camera that follows the hand.
// A pose has a `zoom`, and a shift `right` and `down` from the middle of a panel, in the shape's unit of length.

const LEAST_ZOOM = 0.25, MOST_ZOOM = 200;
const RADIANS_PER_PIXEL = 0.008;

const find = (selector) => document.querySelector(selector);
const pixelSize = (canvas) => [canvas.clientWidth, canvas.clientHeight].map((x) => Math.round(x * devicePixelRatio));

function decode(text, Type) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let k = 0; k < bytes.length; k++) bytes[k] = characters.charCodeAt(k);
  return new Type(bytes.buffer);
}

// With a `hand` of -1, the shape moves as a reflection does.
function panelCamera(rotation, panel, pose, hand = 1) {
  const scale = 0.48 * Math.min(panel.width, panel.height) * pose.zoom;
  const x = panel.left + panel.width / 2 + hand * scale * pose.right;
  const y = panel.top + panel.height / 2 + scale * pose.down;
  return { rotation, panel, x, y, scale };
}

// A rotation, turned further about the picture's vertical and horizontal axes by so many radians.
function turned([right, up, back], yaw, pitch) {
  const mix = (u, v, angle) => u.map((_, axis) => Math.cos(angle) * u[axis] + Math.sin(angle) * v[axis]);
  [right, back] = [mix(right, back, yaw), mix(back, right, -yaw)];
  return [right, mix(up, back, -pitch), mix(back, up, pitch)];
}

// Zooms and shifts a pose, so that what its `camera()` saw at `from` comes to `to`.
function slidePose(pose, camera, from, to, zoom, hand = 1) {
  const before = camera();
  pose.zoom = Math.max(LEAST_ZOOM, Math.min(pose.zoom * zoom, MOST_ZOOM));
  const after = camera();
  const slip = (axis) => (to[axis] - after[axis]) / after.scale - (from[axis] - before[axis]) / before.scale;
  pose.right += hand * slip("x");
  pose.down += slip("y");
}
