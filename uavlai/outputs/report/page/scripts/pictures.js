// A plot as the sensors saw it: its imagery with the plant mask, and a cross-section.

const OUTLINE = "#F0E442";
const POINT_KINDS = [
  ["Soil", "#A6761D"],
  ["Plant", "#009E73"],
  ["Stray", "#CC79A7"],
];

function outlined(d) {
  return line(d, OUTLINE, 1.2, { "vector-effect": "non-scaling-stroke" });
}

/** Long, narrow plots have their mask below and not beside them. */
function maskPair({ image, mask, size: [width, height], rings }) {
  const layer = (href) => svg("image", { href, width, height, preserveAspectRatio: "none" });
  const d = rings.map((ring) => `M${ring.map(([x, y]) => [x, height - y]).join("L")}Z`).join("");
  const view = (...layers) =>
    svg("svg", { viewBox: `0 0 ${width} ${height}` }, layers.map(layer), outlined(d));
  return html(
    "div",
    { class: height < 0.4 * width ? "pair stacked" : "pair" },
    view(image),
    view(image, mask),
  );
}

/** A plot cut from the map's imagery, for those that have no picture of their own. */
function cutOut(field, plot) {
  const { middle, turn, length, width } = field.layout.frames[plot];
  const [across, down] = [length + 0.3 * width, 1.3 * width];
  const transform = new DOMMatrix().scale(1, -1).rotate(-turn).translate(-middle[0], -middle[1]);
  const world = svg(
    "g",
    { transform },
    backdropImages(field, field.day),
    outlined(field.layout.outlines[plot]),
  );
  const window = svg(
    "svg",
    { width: across, height: down, viewBox: `${-across / 2} ${-down / 2} ${across} ${down}` },
    world,
  );
  return html("div", { class: "pair" }, svg("svg", { viewBox: `0 0 ${across} ${down}` }, window));
}

/** Distance, elevation and kind of each point. */
function sectionPoints({ points, length, range: [low, high] }) {
  const packed = new DataView(Uint8Array.from(atob(points), (letter) => letter.charCodeAt(0)).buffer);
  return Array.from({ length: packed.byteLength / 6 }, (_, rank) => {
    const [along, up, kind] = [0, 2, 4].map((offset) => packed.getUint16(6 * rank + offset, true));
    return [(length * along) / 65535, low + ((high - low) * up) / 65535, kind];
  });
}

function sectionChart(section, width) {
  const { ground, h95 } = section;
  const x = scale([0, section.length], 36, width - 8, 60);
  const y = scale(extent([...section.range, 0.3, ...ground.map(([, z]) => z + h95)]), 116, 4, 22);
  const points = sectionPoints(section);
  const level = (height) => through(ground.map(([along, z]) => [x(along), y(z + height)]));
  const kinds = POINT_KINDS.filter((_, kind) => points.some((point) => point[2] === kind));
  const key = legend([...kinds, ["Ground", INK], ...(h95 > 0 ? [["Height", PALETTE[0]]] : [])], 134, width);
  return canvas(
    width,
    key.bottom,
    leftAxis(x, y),
    bottomAxis(x, 4, y.from, x.ticks, (tick) => `${tick} m`),
    POINT_KINDS.map(([, colour], kind) =>
      dots(
        points.map((at) => at[2] === kind && [x(at[0]), y(at[1])]),
        colour,
        2.6,
      ),
    ),
    line(level(0), INK, 1.3),
    h95 > 0 && line(level(h95), PALETTE[0], 1.2, { "stroke-dasharray": "5 3" }),
    key.nodes,
  );
}

function sectionFigure(section, title, caption, width) {
  const chart = sectionChart(section, width);
  const rows = () => [
    ["Distance (m)", "Above mean ground (m)", "Class"],
    ...sectionPoints(section).map(([along, up, kind]) => [
      +along.toFixed(3),
      +up.toFixed(3),
      POINT_KINDS[kind][0],
    ]),
  ];
  const words = `${caption} Metres above the mean ground, in a ${section.strip}.`;
  return html(
    "figure",
    { class: "section" },
    topBar(title, { figure: () => chart, rows }),
    chart,
    html("figcaption", {}, words),
  );
}

function plotPictures(field, plot, width) {
  const { sensors, backdrops, thinned } = field.gallery;
  const figures = sensors.map(({ caption, days }) => {
    const own = days[field.day]?.[plot];
    if (!own) return null;
    if (own.points)
      return sectionFigure(
        own,
        onDay(`Cross-section of plot ${field.plots[plot]}`, field.day),
        caption,
        width,
      );
    return html(
      "figure",
      { class: "mask" },
      maskPair(own),
      html(
        "figcaption",
        {},
        `${field.day && `${field.day}: `}${caption} Blue is background. The plot is turned level.`,
      ),
    );
  });
  if (
    thinned &&
    !figures.some((own) => own?.matches(".mask")) &&
    backdrops[field.day] &&
    field.layout.frames[plot]
  ) {
    const words = "Cut from the map. To keep this page small, only some plots have masks and cross-sections.";
    figures.unshift(html("figure", { class: "cut" }, cutOut(field, plot), html("figcaption", {}, words)));
  }
  return figures;
}
