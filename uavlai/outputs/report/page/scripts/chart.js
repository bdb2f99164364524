// Scales, axes and legends. Styles are attributes, so that a saved drawing looks the same.

const INK = "#1b2420";
const MUTED = "#56625b";
const BLANK = "#d9d9d9";
const FLAG = "#e8590c";
const CHOSEN = "#e6007e";
// Okabe and Ito's palette, which stays distinct under colour blindness.
const PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933"];
const LETTER_PX = 6.8;

function canvas(width, height, ...children) {
  const font = { "font-family": "system-ui, Arial, sans-serif", "font-size": 12 };
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", ...font }, children);
}

function label(x, y, text, attributes = {}) {
  return svg("text", { x, y, fill: MUTED, ...attributes }, text);
}

function line(d, stroke, width, attributes = {}) {
  return svg("path", { d, fill: "none", stroke, "stroke-width": width, ...attributes });
}

/** Path data through points, which breaks where one is null. */
function through(points) {
  return points
    .map((at, rank) => (at ? `${points[rank - 1] ? "L" : "M"}${at[0].toFixed(1)} ${at[1].toFixed(1)}` : ""))
    .join("");
}

/** Path data that shows as dots under a round cap. */
function dots(points, colour, size, attributes = {}) {
  const d = points.map((at) => (at ? `M${at[0].toFixed(1)} ${at[1].toFixed(1)}h0` : "")).join("");
  return line(d, colour, size, { "stroke-linecap": "round", ...attributes });
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 1];
}

function median(values) {
  const known = Float64Array.from(values.filter((value) => value !== null)).sort();
  return known.length ? (known[(known.length - 1) >> 1] + known[known.length >> 1]) / 2 : null;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((step) => step * power >= least);
}

/** A function from values to pixels, with round `ticks` at least `gap` pixels apart. */
function scale([low, high], from, to, gap) {
  const pad = 0.04 * (high - low || Math.abs(high) || 1);
  [low, high] = [low - pad, high + pad];
  const place = (value) => from + ((value - low) / (high - low)) * (to - from);
  const step = roundStep(((high - low) * gap) / Math.abs(to - from));
  place.ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high; at++)
    place.ticks.push(+(at * step).toPrecision(12));
  return Object.assign(place, { from, to });
}

/** Lines across the drawing at the ticks of `y`, and their values at the left. */
function leftAxis(x, y, text = String) {
  return y.ticks.map((tick) => [
    line(`M${x.from} ${y(tick)}H${x.to}`, "#e9edea", 1),
    label(x.from - 6, y(tick) + 4, text(tick), { "text-anchor": "end" }),
  ]);
}

/** Lines down the drawing at some values of `x`, and beneath them those labels that have room. */
function bottomAxis(x, top, bottom, ticks = x.ticks, text = String) {
  let free = -Infinity;
  return ticks.map((tick) => {
    const half = (text(tick).length * LETTER_PX) / 2;
    const fits = x(tick) - half > free;
    if (fits) free = x(tick) + half + 4;
    const name = fits && label(x(tick), bottom + 15, text(tick), { "text-anchor": "middle" });
    return [line(`M${x(tick)} ${top}V${bottom}`, "#e9edea", 1), name];
  });
}

/** Names after their colours, in as many rows as they need. */
function legend(entries, top, width) {
  let [x, y] = [0, top + 14];
  const nodes = entries.map(([name, colour]) => {
    const text = shortened(name, 36);
    const length = 30 + text.length * LETTER_PX;
    if (x && x + length > width) [x, y] = [0, y + 18];
    x += length;
    return [line(`M${x - length} ${y - 4}h14`, colour, 4), label(x - length + 19, y, text)];
  });
  return { nodes, bottom: y + 6 };
}

/** The colour of each class, and a function from a value to its colour. */
function classColours(breaks, ramp) {
  const count = breaks.length - 1;
  const shades = breaks.slice(1).map((_, rank) => ramp[Math.round((rank * (ramp.length - 1)) / (count - 1))]);
  const colour = (value) => {
    if (value === null) return BLANK;
    let rank = 0;
    while (rank < count - 1 && value >= breaks[rank + 1]) rank++;
    return shades[rank];
  };
  return Object.assign(colour, { shades, breaks });
}

function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.substr(at, 2), 16));
  return 0.3 * red + 0.6 * green + 0.1 * blue > 125 ? INK : "#fff";
}
