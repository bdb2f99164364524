// The trait through the season for every plot or, on a single date, how the plots spread.

// How near the pointer must come to a curve or a dot.
const REACH_PX = 12;

/** The levels of the factor in use with their plots and colours, if they are few enough to tell apart. */
function colouredGroups(field) {
  const groups = field.state.factor ? [...field.groups(field.state.factor)] : [];
  if (groups.length > PALETTE.length) return [];
  return groups.map(([level, plots], rank) => ({
    name: `${field.state.factor.name} ${level}`,
    plots,
    colour: PALETTE[rank],
  }));
}

/** The plots by colour: of their group, or else as on the map. */
function plotsByColour(field) {
  const groups = colouredGroups(field);
  if (groups.length) return groups.map(({ colour, plots }) => [colour, plots]);
  const [colour, values] = [field.colours(), field.values()];
  return [BLANK, ...colour.shades].map((shade) => [
    shade,
    field.all.filter((plot) => colour(values[plot]) === shade),
  ]);
}

/** The dates on which a trait has values. Not every sensor flies every time. */
function measuredDays(trait) {
  return [...trait.breaks.keys()].filter((day) => trait.breaks[day].length);
}

function seasonChart(field, width, height) {
  const { trait } = field.state;
  const flights = field.days.map(dayNumber);
  const measured = measuredDays(trait);
  const days = trait.curves ? trait.curves.days.map(dayNumber) : measured.map((day) => flights[day]);
  const values = trait.curves ? trait.curves.values : measured.map((day) => trait.values[day]);
  const x = scale(extent(flights), 46, width - 12, 60);
  const y = scale(extent([values, trait.values, trait.interval ?? []].flat(3)), height - 24, 6, 34);
  const points = (when, own) => own.map((value, rank) => (value === null ? null : [x(when[rank]), y(value)]));
  const curve = (plot) =>
    points(
      days,
      values.map((row) => row[plot]),
    );
  const middle = (plots) =>
    through(
      points(
        days,
        values.map((row) => median(plots.map((plot) => row[plot]))),
      ),
    );
  const curves = field.all.map(curve);
  const groups = colouredGroups(field);
  const medians = groups.length ? groups : [{ name: "Median", plots: field.all, colour: INK }];
  // Thousands of lines are slow to paint, and show no more than some hundreds do.
  const every = Math.ceil(field.all.length / 400);
  const opacity = groups.length ? 0.3 : 0.7;
  const axes = [
    leftAxis(x, y, trait.isDate ? shortDay : String),
    bottomAxis(x, 6, y.from, flights, shortDay),
  ];
  const base = [
    line(`M${x(flights[field.state.day])} 6V${y.from}`, MUTED, 1, { "stroke-dasharray": "4 3" }),
    plotsByColour(field).map(([colour, plots]) => {
      const d = plots.filter((_, rank) => rank % every === 0).map((plot) => through(curves[plot]));
      return line(d.join(""), colour, 1, { opacity });
    }),
    medians.map(({ plots, colour }) => line(middle(plots), colour, 2.5)),
  ];
  const highlight = (plot, colour) => {
    const ends = flights.map((day, rank) =>
      field.interval(plot, trait, rank)?.map((end) => [x(day), y(end)]),
    );
    return svg(
      "g",
      { "data-curve": plot },
      line(through(curves[plot]), colour, 2),
      line(ends.map((own) => through(own ?? [])).join(""), colour, 1.5),
      dots(
        points(
          flights,
          trait.values.map((row) => row[plot]),
        ),
        colour,
        7,
      ),
    );
  };
  const distance = (plot, [atX, atY]) => {
    const next = days.findIndex((day) => x(day) >= atX);
    const [from, to] = [curves[plot][next - 1], curves[plot][next]];
    return from && to
      ? Math.abs(from[1] + ((atX - from[0]) / (to[0] - from[0])) * (to[1] - from[1]) - atY)
      : Infinity;
  };
  const words = [
    every > 1 ? `One plot in ${every} has a line` : "Each plot has a line",
    groups.length ? ", and each group its median. " : ", coloured as on the map. ",
    trait.curves ? "Between flights the curves are interpolated." : "Straight lines join the flights.",
  ];
  return { axes, base, highlight, distance, keys: medians, height, words: words.join("") };
}

function spreadChart(field, width, room) {
  const { trait } = field.state;
  const [values, coloured] = [field.values(), colouredGroups(field)];
  const groups = coloured.length ? coloured : [{ name: "All plots", plots: field.all }];
  const step = Math.max(40, (room - 30) / groups.length);
  const height = groups.length * step + 24;
  const x = scale(extent(values), 16, width - 16, 70);
  const places = [];
  const rows = groups.map(({ name, plots }, rank) => {
    // Stepping by the golden ratio spreads the dots evenly over their row.
    plots.forEach((plot, own) => {
      if (values[plot] !== null)
        places[plot] = [x(values[plot]), rank * step + 19 + ((own * 0.618) % 1) * (step - 26)];
    });
    const middle = median(plots.map((plot) => values[plot]));
    const rule = line(`M0 ${rank * step}H${width}`, BLANK, 1);
    return [
      rule,
      label(0, rank * step + 13, name),
      middle !== null && line(`M${x(middle)} ${rank * step + 15}v${step - 18}`, INK, 2),
    ];
  });
  const blank = values.filter((value) => value === null).length;
  const size = field.all.length > 300 ? 4 : 8;
  return {
    axes: [bottomAxis(x, 0, height - 24, x.ticks, trait.isDate ? shortDay : String), rows],
    base: plotsByColour(field).map(([colour, plots]) =>
      dots(
        plots.map((plot) => places[plot]),
        colour,
        size,
      ),
    ),
    highlight: (plot, colour) => dots([places[plot]], colour, 11, { "data-curve": plot }),
    distance: (plot, [atX, atY]) =>
      places[plot] ? Math.hypot(places[plot][0] - atX, places[plot][1] - atY) : Infinity,
    keys: [],
    height,
    words: `Each dot is a plot, and a bar marks the median.${blank ? ` Left out, without a value: ${counted(blank, "plot")}.` : ""}`,
  };
}

function drawCurves(panel, field) {
  const [top, sheet, base, front, words] = [html("div"), html("div"), svg("g"), svg("g"), html("div")];
  let chart, width;
  const plotAt = (event) => {
    const box = sheet.getBoundingClientRect();
    const distances = field.all.map((plot) =>
      chart.distance(plot, [event.clientX - box.left, event.clientY - box.top]),
    );
    const [least] = extent(distances);
    return least < REACH_PX ? distances.indexOf(least) : -1;
  };
  sheet.onpointermove = (event) => showTip(event, plotAt(event) >= 0 && field.tip(plotAt(event)));
  sheet.onpointerleave = (event) => showTip(event, null);
  sheet.onclick = (event) => plotAt(event) >= 0 && field.choose([plotAt(event)], isAdding(event));
  put(panel, top, sheet, words);

  const changes = ["trait", "day", "factor", "seasonScale", "width"];
  field.watch(changes, () => {
    const { trait } = field.state;
    const seasonal = measuredDays(trait).length > 1;
    width = innerWidthOf(panel);
    chart = (seasonal ? seasonChart : spreadChart)(
      field,
      width,
      Math.min(Math.round(0.4 * width) + 120, panel.matches(".wide *") ? 440 : 300),
    );
    const saved = {
      figure: () => sheet.firstChild,
      rows: () => field.rows(field.all, [trait], [...field.days.keys()]),
    };
    put(top, topBar(seasonal ? `${trait.title} through the season` : `Spread of ${field.title}`, saved));
    put(base, chart.base);
    put(words, remark(chart.words));
  });
  field.watch([...changes, "chosen"], () => {
    const chosen = [...field.state.chosen];
    const named = chosen.length > 1 && chosen.length <= PALETTE.length && !colouredGroups(field).length;
    const colours = chosen.map((_, rank) => (named ? PALETTE[rank] : CHOSEN));
    const keys = chart.keys.map(({ name, colour }) => [name, colour]);
    if (named || chosen.length === 1)
      keys.push(...chosen.map((plot, rank) => [`Plot ${field.plots[plot]}`, colours[rank]]));
    else if (chosen.length) keys.push([`${counted(chosen.length, "chosen plot")}`, CHOSEN]);
    const key = legend(keys, chart.height, width);
    const every = Math.ceil(chosen.length / 200);
    base.setAttribute("opacity", chosen.length ? 0.5 : 1);
    put(
      front,
      chosen.map((plot, rank) => rank % every === 0 && chart.highlight(plot, colours[rank])),
    );
    put(sheet, canvas(width, key.bottom, chart.axes, base, front, key.nodes));
  });
}
