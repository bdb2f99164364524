// The table of plots, to sort, search and choose from.

const ROWS_AT_ONCE = 60;

class PlotTable {
  constructor(panel, field) {
    Object.assign(this, {
      field,
      query: "",
      flaggedOnly: false,
      order: "trait",
      falling: true,
      most: ROWS_AT_ONCE,
    });
    this.texts = field.all.map((plot) =>
      [field.plots[plot], ...field.factors.map((factor) => factor.levels[plot])].map((text) =>
        text.toLowerCase(),
      ),
    );
    [this.top, this.count, this.head, this.body] = [
      html("div"),
      html("span", { class: "faint" }),
      html("thead"),
      html("tbody"),
    ];
    this.body.onclick = (event) => {
      const row = event.target.closest("tr");
      field.choose([+row.dataset.plot], isAdding(event) || event.target.matches("input"));
    };
    this.more = button("Show more", () => this.change({ most: 4 * this.most }));
    const search = { type: "search", placeholder: "Search plots and groups", "aria-label": "Search" };
    const onchange = (event) => this.change({ flaggedOnly: event.target.checked });
    const tools = [
      html("input", {
        ...search,
        oninput: (event) => this.change({ query: event.target.value.trim().toLowerCase() }),
      }),
      field.flags.some((flag) => !flag.finding) &&
        html("label", {}, html("input", { type: "checkbox", name: "flagged", onchange }), " Flagged only"),
      button("Choose these", () => field.set({ chosen: new Set(this.listed) })),
      button("↓ All traits and dates as CSV", () =>
        saveCsv("All traits", field.rows(field.all, field.traits, [...field.days.keys()])),
      ),
      this.count,
    ];
    const omitted =
      field.omitted.length &&
      `This page had no room for ${counted(field.omitted.length, "more trait")}: ${shortened(field.omitted.join("; "), 300)}`;
    const scroller = html("div", { class: "scroll" }, html("table", {}, this.head, this.body), this.more);
    put(panel, this.top, html("div", { class: "tools" }, tools), scroller, remark(omitted));
    field.watch(["trait", "day", "factor", "seasonScale"], () => this.draw());
    field.watch(["chosen"], () => this.mark());
  }

  change(changes) {
    Object.assign(this, changes);
    this.draw();
  }

  /** The trait in view, and the other main ones. */
  get traits() {
    const { trait } = this.field.state;
    return [trait, ...this.field.traits.filter((own) => own.main && own !== trait)];
  }

  /** Each column's key for sorting, heading, value by plot, and cell. */
  columns() {
    const { field } = this;
    const colour = field.colours();
    const named = (key, name, value) => ({ key, name, value, cell: (plot) => html("td", {}, value(plot)) });
    const measured = (trait, rank) => {
      const value = (plot) => field.values(trait)[plot];
      const swatch = (plot) => html("span", { class: "swatch", style: `background:${colour(value(plot))}` });
      const cell = (plot) => html("td", { class: "n" }, field.text(plot, trait), !rank && swatch(plot));
      return { key: rank ? trait : "trait", name: trait.title, value, cell, numeric: true };
    };
    const flagWords = (plot) =>
      field
        .flagsOf(plot)
        .map((flag) => flag.name.replaceAll("_", " "))
        .join(", ");
    const flagCell = (plot) => {
      const title = field
        .flagsOf(plot)
        .map((flag) => flag.meaning)
        .join("\n");
      const doubtful = field.doubtsOf(plot).length > 0;
      return html("td", { title, class: doubtful ? "flagged" : "faint" }, doubtful && "▲ ", flagWords(plot));
    };
    const [first, ...others] = this.traits.map(measured);
    return [
      named("plot", "Plot", (plot) => field.plots[plot]),
      first,
      ...field.namedFactors.map((factor) => named(factor, factor.name, (plot) => factor.levels[plot])),
      ...others,
      { key: "flags", name: "Flags", value: (plot) => flagWords(plot) || null, cell: flagCell },
    ];
  }

  draw() {
    const { field, query } = this;
    const columns = this.columns();
    const sorting = columns.find((column) => column.key === this.order) ?? columns[1];
    const [keys, sign] = [field.all.map(sorting.value), this.falling ? -1 : 1];
    const compare = sorting.numeric ? (first, second) => first - second : byName;
    // A whole name finds just its own plots: G1 is not G10.
    const exact = this.texts.some((texts) => texts.includes(query)) && query;
    this.listed = field.all
      .filter((plot) => this.texts[plot].some((text) => (exact ? text === query : text.includes(query))))
      .filter((plot) => !this.flaggedOnly || field.doubtsOf(plot).length)
      .sort(
        (a, b) =>
          (keys[a] === null) - (keys[b] === null) ||
          (keys[a] === null ? 0 : sign * compare(keys[a], keys[b])),
      );

    const heading = ({ key, name, numeric }) => {
      const sorted = key === sorting.key;
      const resort = () => this.change({ order: key, falling: sorted ? !this.falling : Boolean(numeric) });
      const direction = sorted ? (this.falling ? "descending" : "ascending") : null;
      return html("th", { class: numeric ? "n" : null, "aria-sort": direction }, button(name, resort));
    };
    const row = (plot) => {
      const box = html("input", { type: "checkbox", "aria-label": `Choose plot ${field.plots[plot]}` });
      return html(
        "tr",
        { "data-plot": plot },
        html("td", {}, box),
        columns.map((column) => column.cell(plot)),
      );
    };
    put(this.top, topBar(onDay("Plots", field.day), { rows: () => field.rows(this.listed, this.traits) }));
    put(this.head, html("tr", {}, html("th"), columns.map(heading)));
    put(this.body, this.listed.slice(0, this.most).map(row));
    put(this.count, `${this.listed.length.toLocaleString("en")} of ${counted(field.all.length, "plot")}`);
    this.more.hidden = this.listed.length <= this.most;
    this.mark();
  }

  mark() {
    for (const row of this.body.rows) {
      const chosen = this.field.state.chosen.has(+row.dataset.plot);
      row.setAttribute("aria-selected", chosen);
      row.querySelector("input").checked = chosen;
    }
  }
}
