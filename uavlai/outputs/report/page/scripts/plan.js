// Where the plots lie, and how the map turns them to fill its frame.

/** A plot's middle, the direction of its longest side in degrees, and its length and width along that. */
function plotFrame(rings) {
  const points = rings.flat();
  let [longest, turn] = [0, 0];
  rings[0].forEach(([x, y], rank, ring) => {
    const [nextX, nextY] = ring[(rank + 1) % ring.length];
    const side = Math.hypot(nextX - x, nextY - y);
    if (side > longest) [longest, turn] = [side, (Math.atan2(nextY - y, nextX - x) * 180) / Math.PI];
  });
  const level = new DOMMatrix().rotate(-turn);
  const box = boundsUnder(level, points);
  const middle = moved(level.inverse(), [box.left + box.width / 2, box.top + box.height / 2]);
  return { middle, turn, length: box.width, width: box.height };
}

function moved({ a, b, c, d, e, f }, [x, y]) {
  return [a * x + c * y + e, b * x + d * y + f];
}

function boundsUnder(matrix, points) {
  const placed = points.map((point) => moved(matrix, point));
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => extent(placed.map((point) => point[axis])));
  return { left, top, width: right - left, height: bottom - top };
}

class Plan {
  constructor({ rings, squeezed }) {
    this.squeezed = squeezed;
    this.points = rings.flat(2);
    this.frames = rings.map((own) => (own.length ? plotFrame(own) : null));
    this.outlines = rings.map((own) => own.map((ring) => `M${ring.join("L")}Z`).join(""));
    // The least turn that sets most plots square to the screen. Four times the angle is the same for all sides.
    const angles = this.frames.filter(Boolean).map(({ turn }) => (turn * Math.PI) / 45);
    const sum = (part) => angles.reduce((total, angle) => total + part(angle), 0);
    this.turn = (Math.atan2(sum(Math.sin), sum(Math.cos)) * 45) / Math.PI;
    const { width, height } = boundsUnder(this.turned(this.turn), this.points);
    this.elongation = Math.max(width / height, height / width);
  }

  turned(degrees) {
    return new DOMMatrix().scale(1, -1).rotate(-degrees);
  }

  /** The matrix from metres to pixels that draws the field largest, and the room that it takes. */
  fitted(width, mostHeight) {
    const [upright, sideways] = [this.turn, this.turn + 90].map((turn) => {
      const box = boundsUnder(this.turned(turn), this.points);
      const margin = 0.025 * Math.max(box.width, box.height);
      const size = Math.min(width / (box.width + 2 * margin), mostHeight / (box.height + 2 * margin));
      const height = Math.max(Math.round(size * (box.height + 2 * margin)), 80);
      const centred = new DOMMatrix()
        .translate(width / 2, height / 2)
        .scale(size)
        .translate(-box.left - box.width / 2, -box.top - box.height / 2);
      return {
        size,
        height,
        width: Math.max(size * (box.width + 2 * margin), 80),
        matrix: centred.multiply(this.turned(turn)),
      };
    });
    // North stays up unless turning gains much.
    return sideways.size > 1.25 * upright.size ? sideways : upright;
  }
}

/** A flight's imagery, in the plan's metres. */
function backdropImages(field, day) {
  return (field.gallery.backdrops[day] ?? []).map(({ image, size, matrix }) =>
    svg("image", { href: image, width: size[0], height: size[1], transform: `matrix(${matrix})` }),
  );
}
