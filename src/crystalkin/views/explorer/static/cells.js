// Unit cells on a canvas, in parallel projection. A parent and its child turn together.

const dot = (u, v) => u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
const cross = (u, v) => [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
const unit = (v) => v.map((x) => x / Math.hypot(...v));
const mix = (a, u, b, v) => u.map((x, n) => a * x + b * v[n]);

// A view is three unit vectors: right, up, and towards the reader.
function viewAlong(towards, above) {
  const right = unit(cross(above, towards));
  return [right, cross(unit(towards), right), unit(towards)];
}

function turned([right, up, towards], sideways, downwards) {
  const swung = mix(Math.cos(sideways), towards, -Math.sin(sideways), right);
  const [cos, sin] = [Math.cos(downwards), Math.sin(downwards)];
  return viewAlong(mix(cos, swung, sin, up), mix(cos, up, -sin, swung));
}

class Cell {
  constructor(canvas) {
    this.canvas = canvas;
    Object.assign(this, JSON.parse(canvas.nextElementSibling.textContent));
    // The bits of a corner's number say which basis vectors lead to it.
    this.corners = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) =>
      this.lattice.reduce((sum, vector, n) => mix(1, sum, (bits >> n) & 1, vector), [0, 0, 0]),
    );
    this.centre = this.corners[7].map((x) => x / 2);
    this.reach = 0.9 + Math.max(...this.corners.map((corner) => Math.hypot(...mix(1, corner, -1, this.centre))));
  }

  draw(view) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const scale = Math.min(width, height) / 2 / this.reach;
    const project = (point) => {
      const [x, y, z] = view.map((axis) => dot(axis, mix(1, point, -1, this.centre)));
      return { x: width / 2 + scale * x, y: height / 2 - scale * y, z };
    };
    const corners = this.corners.map(project);
    this.balls = this.atoms.map(([site, point]) => {
      const radii = Object.keys(this.sites[site].shares).map((element) => this.elements[element].radius);
      return { ...project(point), ...this.sites[site], radius: scale * (0.2 + 0.2 * Math.max(...radii)) };
    });

    const strokes = this.balls.map((ball) => [ball.z, () => this.drawBall(pen, ball)]);
    const addLine = (a, b, colour, weight) =>
      strokes.push([Math.min(a.z, b.z) - 0.01, () => drawLine(pen, a, b, colour, weight)]);
    for (const [a, b] of this.bonds) addLine(this.balls[a], this.balls[b], "#b4b9c0", 0.13 * scale);
    corners.forEach((corner, bits) => {
      for (const bit of [1, 2, 4]) if (!(bits & bit)) addLine(corner, corners[bits | bit], "#33383d", 1);
    });
    for (const [, stroke] of strokes.sort(([a], [b]) => a - b)) stroke();
    this.drawAxes(pen, view, { x: 28, y: height - 28 });
  }

  drawBall(pen, { x, y, radius, shares }) {
    const sector = (fill, from, to) => {
      pen.beginPath();
      if (to - from < 1) pen.moveTo(x, y);
      pen.arc(x, y, radius, 2 * Math.PI * (from - 0.25), 2 * Math.PI * (to - 0.25));
      pen.fillStyle = fill;
      pen.fill();
    };
    sector("white", 0, 1);
    let filled = 0;
    for (const [element, share] of Object.entries(shares)) {
      sector(this.elements[element].colour, filled, (filled += share));
    }
    const light = pen.createRadialGradient(x - radius / 3, y - radius / 3, 0, x, y, radius);
    light.addColorStop(0, "#ffffff70");
    light.addColorStop(1, "#00000018");
    sector(light, 0, 1);
    pen.strokeStyle = "#33383d";
    pen.lineWidth = 0.7;
    pen.stroke();
  }

  drawAxes(pen, [right, up], origin) {
    Object.assign(pen, { font: "italic 13px serif", textAlign: "center", textBaseline: "middle", fillStyle: "#1a1a1a" });
    this.lattice.map(unit).forEach((axis, n) => {
      const at = (length) => ({ x: origin.x + length * dot(axis, right), y: origin.y - length * dot(axis, up) });
      drawLine(pen, origin, at(14), "#565b61", 1);
      pen.fillText("abc"[n], at(21).x, at(21).y);
    });
  }

  siteAt(x, y) {
    const under = this.balls.filter((ball) => Math.hypot(ball.x - x, ball.y - y) <= ball.radius + 2);
    const [ball] = under.sort((a, b) => b.z - a.z);
    return ball ? `Site ${ball.wyckoff}: ${Object.entries(ball.shares).map((pair) => pair.join(" ")).join(", ")}` : "";
  }
}

function drawLine(pen, a, b, colour, weight) {
  pen.beginPath();
  pen.moveTo(a.x, a.y);
  pen.lineTo(b.x, b.y);
  pen.strokeStyle = colour;
  pen.lineWidth = weight;
  pen.stroke();
}

// Elements that share a site are often neighbours in the periodic table, with nearly one usual colour.
function colourElements(cells) {
  const colours = ["#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#7b5aa6", "#8c6d31", "#7f8790"];
  const usual = { O: "#e03127", S: "#f0dc3c", H: "#f3d3d3", C: "#4a4a4a" };
  const elements = [...new Set(cells.flatMap((cell) => Object.keys(cell.elements)))].sort();
  let used = 0;
  for (const element of elements) {
    const colour = usual[element] ?? colours[used++] ?? `hsl(${used * 137} 45% 60%)`;
    for (const cell of cells) if (element in cell.elements) cell.elements[element].colour = colour;
    const [key, swatch] = [document.createElement("span"), document.createElement("i")];
    swatch.style.background = colour;
    key.append(swatch, element);
    document.getElementById("elements").append(key);
  }
}

export function showCells(canvases) {
  if (!canvases.length) return;
  const cells = canvases.map((canvas) => new Cell(canvas));
  const along = (n) => viewAlong(cells[0].lattice[n], cells[0].lattice[n === 2 ? 1 : 2]);
  let view = turned(along(0), -0.35, 0.25);
  const show = (next) => {
    view = next;
    for (const cell of cells) cell.draw(view);
  };
  colourElements(cells);
  show(view);
  window.addEventListener("resize", () => show(view));
  for (const button of document.querySelectorAll("button[data-axis]")) {
    button.addEventListener("click", () => show(along(Number(button.dataset.axis))));
  }
  for (const cell of cells) {
    const { canvas } = cell;
    let last;
    const follow = (event) => {
      if (last && canvas.hasPointerCapture(event.pointerId)) {
        show(turned(view, (event.clientX - last.clientX) / 90, (event.clientY - last.clientY) / 90));
      }
      last = event;
      document.getElementById("site").textContent = cell.siteAt(event.offsetX, event.offsetY);
    };
    canvas.addEventListener("pointerdown", (event) => {
      last = null;
      canvas.setPointerCapture(event.pointerId);
      follow(event);
    });
    canvas.addEventListener("pointermove", follow);
    canvas.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (!step) return;
      event.preventDefault();
      show(turned(view, step[0] / 8, step[1] / 8));
    });
  }
}
