// The field map: plots in their colours over the imagery, with zooming and choosing.

// Below this width in pixels, the key takes two rows.
const ONE_ROW_PX = 680;
const MOST_ZOOM = 32;
// A pointer that moves further than this is dragging, and not clicking.
const DRAG_PX = 4;

class FieldMap {
  constructor(panel, field) {
    Object.assign(this, { panel, field, plan: field.layout, zoom: new DOMMatrix(), filled: true });
    const thin = { "vector-effect": "non-scaling-stroke", "fill-rule": "evenodd" };
    this.shapes = this.plan.outlines.map((d, plot) => svg("path", { d, "data-plot": plot, ...thin }));
    this.imagery = svg("g");
    this.colours = svg("g", { stroke: "#fff", "stroke-width": 0.6 }, this.shapes);
    this.outlines = [line("", "#fff", 5, thin), line("", CHOSEN, 2.5, thin)];
    this.world = svg(
      "g",
      {},
      this.imagery,
      this.colours,
      svg("g", { "pointer-events": "none" }, this.outlines),
    );
    this.marks = svg("g", { "pointer-events": "none", "text-anchor": "middle" });
    this.frame = svg("svg", this.pointerHandlers(), this.world, this.marks);
    this.key = svg("g");
    [this.top, this.sheet, this.notes] = [html("div"), html("div"), html("div")];
    this.status = html("span", { class: "status" });
    put(panel, this.top, this.sheet, this.tools(), this.notes);

    field.watch(["width"], () => this.resize());
    field.watch(["day"], () => put(this.imagery, backdropImages(field, field.day)));
    field.watch(["trait", "day", "seasonScale", "width"], () => this.paint());
    field.watch(["chosen"], () => {
      const d = [...field.state.chosen].map((plot) => this.plan.outlines[plot]).join("");
      for (const outline of this.outlines) outline.setAttribute("d", d);
    });
    field.watch(["chosen", "trait", "day"], () => {
      const [first, ...others] = field.state.chosen;
      const words = others.length
        ? counted(others.length + 1, "plot")
        : `Plot ${field.plots[first]}: ${field.text(first)}`;
      const show = () => panel.parentNode.querySelector(".chosen").scrollIntoView({ block: "center" });
      put(this.status, first !== undefined && button(`${words} · details`, show));
    });
  }

  tools() {
    const { field } = this;
    const tick = (text, name, onchange) =>
      html("label", {}, html("input", { type: "checkbox", name, onchange }), ` ${text}`);
    const bare = (event) => {
      this.filled = !event.target.checked;
      this.paint();
    };
    const together = (event) => field.set({ seasonScale: event.target.checked });
    return html(
      "div",
      { class: "tools" },
      html(
        "span",
        { class: "pills" },
        button("+", () => this.zoomBy(2), { "aria-label": "Zoom in" }),
        button("−", () => this.zoomBy(0.5), { "aria-label": "Zoom out" }),
      ),
      Object.keys(field.gallery.backdrops).length > 0 && tick("Imagery only", "imagery", bare),
      field.days.length > 1 && tick("One scale for all dates", "season", together),
      this.status,
    );
  }

  pointerHandlers() {
    let [start, last, dragged] = [null, null, false];
    const plotAt = (event) => event.target.dataset.plot;
    return {
      onpointerdown: (event) => ([start, last, dragged] = [event, event, false]),
      onpointermove: (event) => {
        showTip(event, !event.buttons && plotAt(event) ? this.field.tip(+plotAt(event)) : null);
        if (!event.buttons || !start || this.zoom.a === 1) return;
        dragged ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > DRAG_PX;
        const step = new DOMMatrix().translate(event.clientX - last.clientX, event.clientY - last.clientY);
        last = event;
        if (dragged) this.look(step.multiply(this.zoom));
      },
      onpointerleave: (event) => showTip(event, null),
      onclick: (event) => !dragged && plotAt(event) && this.field.choose([+plotAt(event)], isAdding(event)),
    };
  }

  resize() {
    this.width = innerWidthOf(this.panel);
    this.fit = this.plan.fitted(this.width, this.width < 500 ? 620 : this.shapes.length > 300 ? 640 : 440);
    this.zoom = new DOMMatrix();
    put(
      this.sheet,
      canvas(this.width, this.fit.height + (this.width < ONE_ROW_PX ? 74 : 44), this.frame, this.key),
    );
  }

  /** Zoom on the middle, which the first chosen plot is brought to. */
  zoomBy(factor) {
    const middle = [this.width / 2, this.fit.height / 2];
    const frame = this.plan.frames[[...this.field.state.chosen][0]];
    const [x, y] = frame ? moved(this.matrix, frame.middle) : middle;
    const allowed = Math.min(Math.max(this.zoom.a * factor, 1), MOST_ZOOM) / this.zoom.a;
    this.look(
      new DOMMatrix()
        .translate(...middle)
        .scale(allowed)
        .translate(-x, -y)
        .multiply(this.zoom),
    );
  }

  look(zoom) {
    const slack = Math.max(this.fit.width * zoom.a - this.width, 0) / 2;
    const centred = (this.width * (1 - zoom.a)) / 2;
    zoom.e = Math.min(Math.max(zoom.e, centred - slack), centred + slack);
    zoom.f = Math.min(Math.max(zoom.f, this.fit.height * (1 - zoom.a)), 0);
    this.zoom = zoom;
    this.place();
  }

  get matrix() {
    return this.zoom.multiply(this.fit.matrix);
  }

  paint() {
    const { field } = this;
    const { trait } = field.state;
    const colour = (this.colour = field.colours());
    field.values().forEach((value, plot) => this.shapes[plot].setAttribute("fill", colour(value)));
    this.colours.setAttribute("fill-opacity", this.filled ? 1 : 0);
    const saved = { figure: () => this.sheet.firstChild, rows: () => field.rows(field.all, [trait]) };
    put(
      this.top,
      topBar(field.title, saved),
      remark(colour.breaks.length ? field.caveat : "It was not measured on this date.", "warning"),
    );
    put(
      this.notes,
      remark(trait.about),
      remark(this.plan.squeezed && "Fields are drawn nearer than they are."),
    );
    this.place();
  }

  /** Move the map, and redraw what keeps its size: names, flags and the key. */
  place() {
    const { field, matrix } = this;
    const size = this.fit.size * this.zoom.a;
    const turn = (Math.atan2(matrix.b, matrix.a) * 180) / Math.PI;
    this.world.setAttribute("transform", matrix);
    // The frame hugs the field, and widens as the field grows.
    const shown = Math.min(this.fit.width * this.zoom.a, this.width);
    const [left, height] = [(this.width - shown) / 2, this.fit.height];
    const box = { x: left, width: shown, height, viewBox: `${left} 0 ${shown} ${height}` };
    for (const [name, value] of Object.entries(box)) this.frame.setAttribute(name, value);
    this.sheet.classList.toggle("zoomed", this.zoom.a > 1);
    const [names, flags] = [[], []];
    this.plan.frames.forEach((frame, plot) => {
      const [x, y] = frame ? moved(matrix, frame.middle) : [-1, -1];
      if (x < 0 || y < 0 || x > this.width || y > this.fit.height) return;
      const [length, width, name] = [frame.length * size, frame.width * size, field.plots[plot]];
      const along = ((((turn - frame.turn) % 180) + 420) % 180) - 60;
      const font = Math.min(12, width - 1, (1.5 * length) / (name.length + 1));
      const named = font >= 9 && this.filled;
      if (named) {
        const level = 0.62 * font * name.length + 4 < width;
        const transform = `translate(${x} ${y}) rotate(${level ? 0 : along})`;
        const fill = inkOn(this.colour(field.values()[plot]));
        names.push(label(0, 0.35 * font, name, { transform, fill, "font-size": font }));
      }
      if (field.doubtsOf(plot).length) {
        const [aside, angle] = [named ? length / 2 - 8 : 0, (along * Math.PI) / 180];
        flags.push(
          flagMark(
            x + aside * Math.cos(angle),
            y + aside * Math.sin(angle),
            Math.min(6, width / 2 + 2),
            plot,
          ),
        );
      }
    });
    put(this.marks, names, flags);
    this.key.setAttribute("transform", `translate(0 ${this.fit.height + 10})`);
    const [aside, down] = this.width < ONE_ROW_PX ? [0, 51] : [380, 12];
    const moveBy = (x, ...parts) => svg("g", { transform: `translate(${x} ${down})` }, parts);
    put(
      this.key,
      colourKey(field, this.colour, this.width),
      moveBy(aside, markKey(field)),
      moveBy(this.width, bearings(size, turn)),
    );
  }
}

function flagMark(x, y, reach, plot) {
  const d = `M${x} ${y - reach}l${reach} ${1.8 * reach}h${-2 * reach}z`;
  return svg("path", { d, fill: FLAG, stroke: "#fff", "stroke-width": 1.2, "data-flagged": plot });
}

function colourKey(field, { shades, breaks }, width) {
  const { trait } = field.state;
  const step = Math.min((width - 48) / shades.length, 46);
  const digits = Math.max(0, 1 - Math.floor(Math.log10(breaks[2] - breaks[1]) + 1e-9));
  const text = (rank) => (trait.isDate ? shortDay(breaks[rank]) : String(+breaks[rank].toFixed(digits)));
  return [
    shades.map((fill, rank) => svg("rect", { x: 24 + rank * step, width: step, height: 12, fill })),
    bottomAxis((rank) => 24 + rank * step, 0, 12, [...breaks.keys()], text),
  ];
}

function markKey(field) {
  const flagged = field.all.some((plot) => field.doubtsOf(plot).length);
  const blank = [
    svg("rect", { x: 80 * flagged, y: -6, width: 12, height: 12, fill: BLANK }),
    label(80 * flagged + 17, 5, "No value"),
  ];
  return [flagged && [flagMark(7, 0, 6), label(18, 5, "Flagged")], field.values().includes(null) && blank];
}

/** A scale bar and an arrow to the north, leftwards from the origin. */
function bearings(size, turn) {
  const metres = roundStep(30 / size);
  return [
    line(`M-48 4h${-metres * size}`, MUTED, 2),
    label(-48, -2, `${metres} m`, { "text-anchor": "end" }),
    label(-32, 5, "N"),
    svg("path", { d: "M0-9l5 16-5-4-5 4z", fill: MUTED, transform: `translate(-10 0) rotate(${turn})` }),
  ];
}
