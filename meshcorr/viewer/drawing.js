// Shapes drawn with WebGL, and found under a pixel, through orthographic cameras.
// A camera has a `rotation` (rows right, up and backwards), a `panel` {left, top, width, height} of the canvas,
// the pixel `x`, `y` at which the origin is seen, and a `scale` in pixels per unit of length.

const DEPTH = 16; // A shape lies in the unit ball. Its stray points are drawn up to this far in front or behind.

const VERTEX_SHADER = `
  attribute vec3 position, normal, colour, trust;
  attribute vec2 square;
  attribute float confidence;
  uniform mat3 rotation;
  uniform vec2 scale, shift;
  uniform float paint;
  varying vec3 tint, facing;
  varying vec2 place;
  varying float inside, isChequered;
  void main() {
    vec3 turned = position * rotation; // WebGL takes the rows for columns
    tint = paint == 2.0 ? trust : colour;
    facing = normal * rotation;
    place = square;
    inside = min(confidence, 1.0);
    isChequered = float(paint == 1.0);
    gl_Position = vec4(scale * turned.xy + shift, -turned.z / ${DEPTH}.0, 1.0);
  }`;

const FRAGMENT_SHADER = `
  precision highp float;
  uniform vec3 grey;
  varying vec3 tint, facing;
  varying vec2 place;
  varying float inside, isChequered;
  void main() {
    vec3 base = tint;
    if (isChequered > 0.5) {
      bool isDark = mod(floor(place.x) + floor(place.y), 2.0) > 0.5;
      base = inside < 0.999 ? grey : isDark ? 0.72 * tint : 0.75 + 0.25 * tint;
    }
    vec3 outward = normalize(gl_FrontFacing ? facing : -facing);
    float lit = clamp((dot(outward, vec3(-0.35, 0.6, 0.72)) + 0.3) / 1.3, 0.0, 1.0);
    gl_FragColor = vec4(base * (0.5 + 0.55 * lit), 1.0);
  }`;

const dot = (u, v) => u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
const row = (array, index) => array.subarray(3 * index, 3 * index + 3);

// Unit normals of the vertices, weighted by area.
function vertexNormals(position, faces) {
  const normal = new Float32Array(position.length);
  for (let f = 0; f < faces.length; f += 3) {
    const [a, b, c] = [3 * faces[f], 3 * faces[f + 1], 3 * faces[f + 2]];
    const side = (end, axis) => position[end + (axis % 3)] - position[a + (axis % 3)];
    for (let axis = 0; axis < 3; axis++) {
      const cross = side(b, axis + 1) * side(c, axis + 2) - side(b, axis + 2) * side(c, axis + 1);
      for (const corner of [a, b, c]) normal[corner + axis] += cross;
    }
  }
  for (let k = 0; k < normal.length; k += 3) {
    const length = Math.hypot(normal[k], normal[k + 1], normal[k + 2]) || 1;
    for (let axis = 0; axis < 3; axis++) normal[k + axis] /= length;
  }
  return normal;
}

// A WebGL context that holds the shapes and draws them out of sight, or null if the browser has none to give.
function openRenderer(shapes, grey) {
  const gl = document.createElement("canvas").getContext("webgl", { alpha: false });
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  const uniform = (name) => gl.getUniformLocation(program, name);
  gl.uniform3fv(uniform("grey"), grey);
  gl.enable(gl.DEPTH_TEST);
  gl.clearColor(1, 1, 1, 1);

  function upload(target, array) {
    const buffer = gl.createBuffer();
    gl.bindBuffer(target, buffer);
    gl.bufferData(target, array, gl.STATIC_DRAW);
    return buffer;
  }
  const layout = Object.entries({
    position: [3, gl.FLOAT, false],
    normal: [3, gl.FLOAT, false],
    square: [2, gl.FLOAT, false],
    colour: [3, gl.UNSIGNED_BYTE, true],
    trust: [3, gl.UNSIGNED_BYTE, true],
    confidence: [1, gl.UNSIGNED_BYTE, false],
  });
  const buffers = shapes.map((shape) => ({
    faces: upload(gl.ELEMENT_ARRAY_BUFFER, shape.faces),
    ...Object.fromEntries(layout.map(([name]) => [name, upload(gl.ARRAY_BUFFER, shape[name])])),
  }));

  // Copies the picture to `canvas`, which keeps it when this context is gone.
  function draw(canvas, cameras, paint) {
    const { width, height } = canvas;
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    const [across, down] = [gl.drawingBufferWidth / canvas.clientWidth, gl.drawingBufferHeight / canvas.clientHeight];
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform1f(uniform("paint"), paint);
    cameras.forEach(({ rotation, panel, x, y, scale }, side) => {
      const bottom = canvas.clientHeight - panel.top - panel.height;
      gl.viewport(...[across * panel.left, down * bottom, across * panel.width, down * panel.height].map(Math.round));
      gl.uniformMatrix3fv(uniform("rotation"), false, rotation.flat());
      gl.uniform2f(uniform("scale"), (2 * scale) / panel.width, (2 * scale) / panel.height);
      gl.uniform2f(uniform("shift"), (2 * (x - panel.left)) / panel.width - 1, 1 - (2 * (y - panel.top)) / panel.height);
      for (const [name, format] of layout) {
        const location = gl.getAttribLocation(program, name);
        gl.bindBuffer(gl.ARRAY_BUFFER, buffers[side][name]);
        gl.enableVertexAttribArray(location);
        gl.vertexAttribPointer(location, ...format, 0, 0);
      }
      gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffers[side].faces);
      gl.drawElements(gl.TRIANGLES, shapes[side].faces.length, gl.UNSIGNED_SHORT, 0);
    });
    canvas.getContext("2d").drawImage(gl.canvas, 0, 0, width, height);
  }

  // Takes in those arrays of a shape that have changed.
  function update(side, names) {
    for (const name of names) {
      gl.bindBuffer(gl.ARRAY_BUFFER, buffers[side][name]);
      gl.bufferSubData(gl.ARRAY_BUFFER, 0, shapes[side][name]);
    }
  }

  return {
    draw,
    update,
    isLost: () => gl.isContextLost(),
    close: () => gl.getExtension("WEBGL_lose_context")?.loseContext(),
  };
}

// Points (3n) as the x and y of their pixels, and their heights towards the viewer.
function project(points, { rotation: [right, up, back], x, y, scale }) {
  const seen = new Float64Array(points.length);
  for (let k = 0; k < points.length; k += 3) {
    const point = [points[k], points[k + 1], points[k + 2]];
    seen[k] = x + scale * dot(right, point);
    seen[k + 1] = y - scale * dot(up, point);
    seen[k + 2] = dot(back, point);
  }
  return seen;
}

// The foremost point of a shape at a pixel: its `height`, and the `index` of the face's nearest corner. Or null.
function pick({ position, faces }, camera, x, y) {
  const seen = project(position, camera);
  const area = (i, j) => (seen[i] - x) * (seen[j + 1] - y) - (seen[i + 1] - y) * (seen[j] - x);
  let hit = null;
  for (let f = 0; f < faces.length; f += 3) {
    const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
    const u = area(b, c), v = area(c, a), w = area(a, b);
    if (u * v < 0 || v * w < 0 || w * u < 0) continue;
    const height = (u * seen[a + 2] + v * seen[b + 2] + w * seen[c + 2]) / (u + v + w);
    if (height > (hit?.height ?? -DEPTH) && height < DEPTH) hit = { height, corners: [a, b, c] };
  }
  if (!hit) return null;
  const gap = (i) => Math.hypot(seen[i] - x, seen[i + 1] - y, camera.scale * (seen[i + 2] - hit.height));
  return { height: hit.height, index: hit.corners.sort((i, j) => gap(i) - gap(j))[0] / 3 };
}
