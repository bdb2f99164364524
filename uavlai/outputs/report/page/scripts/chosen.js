// What is known of the chosen plots: values, intervals, flags and pictures.

const CARDS_AT_ONCE = 4;

/** A plot's values on every date, and for the whole season. */
function allValues(field, plot) {
  const table = (header, traits, days) =>
    traits.length > 0 &&
    html(
      "table",
      {},
      html(
        "tr",
        {},
        html("th"),
        header.map((name) => html("th", { class: "n" }, name)),
      ),
      traits.map((trait) =>
        html(
          "tr",
          {},
          html("td", { class: "long" }, trait.title),
          days.map((day) => html("td", { class: "n" }, field.text(plot, trait, day))),
        ),
      ),
    );
  const dated = field.traits.filter((trait) => trait.dated);
  const details = html("details", {}, html("summary", {}, "All values of this plot"));
  const open = () =>
    details.append(
      html("div", { class: "scroll" }, table(field.days, dated, [...field.days.keys()])),
      html(
        "div",
        { class: "scroll" },
        table(
          [],
          field.traits.filter((trait) => !trait.dated),
          [0],
        ),
      ),
    );
  details.addEventListener("toggle", open, { once: true });
  return details;
}

function plotCard(field, plot, width, role = "Plot") {
  const flag = ({ meaning, finding }) =>
    remark(finding ? meaning : `▲ ${meaning}`, finding ? "remark" : "warning");
  const ends = field.interval(plot) ? " In brackets is the 90 % interval." : "";
  return html(
    "div",
    { class: "plot", "data-card": plot },
    html(
      "div",
      { class: "top" },
      html("h4", {}, `${role} ${field.plots[plot]}`),
      html("b", { class: "value", title: ends }, field.text(plot)),
    ),
    html("p", { class: "faint" }, field.describe(plot)),
    field.flagsOf(plot).map(flag),
    plotPictures(field, plot, width),
    allValues(field, plot),
  );
}

/** The plain mean of several plots, and what the trial's analysis made of them if they are one level. */
function groupLines(field, plots) {
  const { trait } = field.state;
  const known = plots.map((plot) => field.values()[plot]).filter((value) => value !== null);
  const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
  const [low, high] = extent(known).map((end) => valueText(trait, end));
  const flagged = plots.filter((plot) => field.doubtsOf(plot).length).length;
  const spread = `Mean of ${counted(known.length, "plot")}: ${valueText(trait, mean)}, from ${low} to ${high}.`;
  return [
    plots.length > 1 &&
      known.length > 0 &&
      html("p", { class: "spread" }, spread, flagged > 0 && ` ${flagged} flagged.`),
    estimatesFor(field, plots).map((text) => html("p", { class: "estimate" }, text)),
  ];
}

function drawChosen(panel, field) {
  const inner = panel.appendChild(html("div"));
  const draw = (most) => {
    const [plots, values] = [[...field.state.chosen], field.values()];
    // Room is left for a scroll bar.
    const width = innerWidthOf(panel) - 16;
    if (!plots.length) {
      const middle = median(values);
      const typical = field.all
        .filter((plot) => values[plot] !== null)
        .sort((a, b) => Math.abs(values[a] - middle) - Math.abs(values[b] - middle));
      const words =
        "Choose plots on the map, on a curve or in the table. Hold Ctrl or tick the boxes for several.";
      put(
        inner,
        html("h4", {}, field.title),
        remark(words),
        typical.length > 0 && plotCard(field, typical[0], width, "A typical plot:"),
      );
      return;
    }
    const heading = html("h4", {}, `${counted(plots.length, "plot")} chosen`);
    put(
      inner,
      html(
        "div",
        { class: "top" },
        heading,
        button("Clear", () => field.set({ chosen: new Set() })),
      ),
      html("p", { class: "faint" }, field.title, field.state.trait.interval && ", with its 90 % interval"),
      remark(field.caveat, "warning"),
      groupLines(field, plots),
      plots.slice(0, most).map((plot) => plotCard(field, plot, width)),
      plots.length > most && button(`Show more of the other ${plots.length - most}`, () => draw(4 * most)),
    );
  };
  field.watch(["trait", "day", "factor", "chosen", "width"], () => draw(CARDS_AT_ONCE));
}
