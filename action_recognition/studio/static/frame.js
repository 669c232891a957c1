// Maps positions, with y up, onto a drawing, with y down.

export const ROLES = ["trajector", "landmark"];

export class Frame {
  // `scale` is in drawing units for each unit of position; `centre` lands in the middle.
  constructor(width, height, centre, scale) {
    Object.assign(this, { width, height, centre, scale });
  }

  static around(points, width, height, margin) {
    const [[left, right], [low, high]] = bounds(points);
    const scale = Math.min((width - 2 * margin) / (right - left), (height - 2 * margin) / (high - low));
    const centre = [(left + right) / 2, (low + high) / 2];
    return new Frame(width, height, centre, Number.isFinite(scale) ? scale : 1);
  }

  draw([x, y]) {
    const { width, height, centre, scale } = this;
    return [width / 2 + (x - centre[0]) * scale, height / 2 - (y - centre[1]) * scale];
  }

  locate([x, y]) {
    const { width, height, centre, scale } = this;
    return [centre[0] + (x - width / 2) / scale, centre[1] - (y - height / 2) / scale];
  }

  line(points) {
    return points.map((point) => this.draw(point).map((value) => value.toFixed(1))).join(" ");
  }

  holds(point, margin) {
    const [x, y] = this.draw(point);
    return Math.min(x, y, this.width - x, this.height - y) >= margin;
  }
}

function bounds(points) {
  return [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
}
