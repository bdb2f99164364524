// The trial's analysis: heritability, ranked genotypes and treatment means, linked to the explorer.

// Standard errors to each side of a 90 % interval.
const REACH_90 = 1.645;
const ROW_PX = 19;
const ENDS_SHOWN = 10;

/** The analysis of the trait and date in the explorer, if there is one. */
function analysisInView(field) {
  const { name, dated } = field.state.trait;
  const own = field.trial?.analyses.filter((analysis) => analysis.trait === name) ?? [];
  return own.find((analysis) => analysis.day === (dated ? field.day : own[0].day));
}

/** The plots that have all these levels, given by the factors' names. */
function plotsWith(field, levels) {
  const wanted = Object.entries(levels).map(([name, level]) => [field.factor(name), level]);
  return field.all.filter((plot) => wanted.every(([factor, level]) => factor?.levels[plot] === level));
}

function estimateText({ value, low, high }) {
  const decimals = Math.min(Math.max(1 - Math.floor(Math.log10(high - low || Math.abs(value) || 1)), 0), 6);
  return `${value.toFixed(decimals)} (${low.toFixed(decimals)} to ${high.toFixed(decimals)})`;
}

function genotypeRows({ trial }, { genotypes, genotypeFlags }) {
  if (!genotypes) return [];
  const row = (name, at) => {
    const [value, reach, rank] = [genotypes.blup[at], REACH_90 * genotypes.blup_se[at], genotypes.rank[at]];
    const levels = { [trial.genotype]: name };
    return {
      name,
      at,
      levels,
      rank,
      value,
      low: value - reach,
      high: value + reach,
      flags: genotypeFlags[at],
    };
  };
  const rows = trial.names.map(row).filter(({ value }) => value !== null);
  return rows.sort((first, second) => first.rank - second.rank || byName(first.name, second.name));
}

function meanRows({ means }) {
  return means
    .filter(([, ...numbers]) => !numbers.includes(null))
    .map(([levels, value, low, high]) => ({
      name: Object.values(levels).join(", "),
      levels,
      value,
      low,
      high,
    }));
}

/** Sentences on the genotype or treatment that these plots are of, with 90 % intervals. */
function estimatesFor(field, plots) {
  const analysis = analysisInView(field);
  if (!analysis) return [];
  const shared = (name) => {
    const levels = new Set(plots.map((plot) => field.factor(name)?.levels[plot]));
    return levels.size === 1 ? [...levels][0] : null;
  };
  const genotypes = genotypeRows(field, analysis);
  const genotype = shared(field.trial.genotype);
  const lines = genotypes
    .filter((row) => row.name === genotype)
    .map((row) => {
      const rank = row.rank
        ? `rank ${row.rank} of ${genotypes.length}`
        : "not ranked, for want of a genetic signal";
      return `${field.trial.genotype} ${row.name}: BLUP ${estimateText(row)}, ${rank}. ${row.flags?.join(" ") ?? ""}`;
    });
  for (const row of analysis.terms.flatMap(meanRows)) {
    const levels = Object.entries(row.levels);
    if (
      levels.every(([name, level]) => shared(name) === level) &&
      plotsWith(field, row.levels).length === plots.length
    ) {
      lines.push(`${levels.map((pair) => pair.join(" ")).join(", ")}: adjusted mean ${estimateText(row)}.`);
    }
  }
  return lines;
}

/** A row for each estimate, with its interval. A null row is a gap. A click chooses the row's plots. */
function intervalChart(field, rows, width) {
  const drawn = rows.filter(Boolean);
  const name = (row) =>
    shortened(`${row.rank ? `${row.rank}. ` : ""}${row.name}${row.flags ? " ▲" : ""}`, width < 420 ? 16 : 26);
  const left = 8 + LETTER_PX * extent(drawn.map((row) => name(row).length))[1];
  const right = width < 420 ? 12 : 8 + LETTER_PX * extent(drawn.map((row) => estimateText(row).length))[1];
  const x = scale(extent(drawn.flatMap((row) => [row.low, row.high])), left, width - right, 50);
  const marks = rows.map((row, rank) => {
    const y = (rank + 0.5) * ROW_PX;
    if (!row) return label(8, y + 4, "⋮");
    const colour = isChosen(field, row) ? CHOSEN : row.rank === null ? MUTED : PALETTE[0];
    const handlers = {
      onclick: (event) => field.choose(plotsWith(field, row.levels), isAdding(event)),
      onpointermove: (event) =>
        showTip(event, [`${row.name}: ${estimateText(row)}`, ...(row.flags ?? [])].join("\n")),
      onpointerleave: (event) => showTip(event, null),
    };
    return svg(
      "g",
      { "data-level": row.name, ...handlers },
      svg("rect", { y: y - ROW_PX / 2, width, height: ROW_PX, fill: "#000", opacity: rank % 2 ? 0 : 0.025 }),
      label(0, y + 4, name(row), { fill: colour === CHOSEN ? CHOSEN : INK }),
      line(`M${x(row.low)} ${y}H${x(row.high)}`, colour, 2, { opacity: 0.5 }),
      dots([[x(row.value), y]], colour, 8),
      width >= 420 && label(width, y + 4, estimateText(row), { "text-anchor": "end" }),
    );
  });
  return canvas(width, rows.length * ROW_PX + 22, bottomAxis(x, 0, rows.length * ROW_PX), marks);
}

function isChosen(field, { levels }) {
  const [[name, level], ...others] = Object.entries(levels);
  const factor = field.factor(name);
  const plots = others.length || !factor ? plotsWith(field, levels) : (field.groups(factor).get(level) ?? []);
  // A genotype counts as chosen through any of its plots, and a treatment only through all.
  const test = name === field.trial.genotype && !others.length ? "some" : "every";
  return plots.length > 0 && plots[test]((plot) => field.state.chosen.has(plot));
}

function rankingPanel(field, analysis, width, whole, expand) {
  const [rows, { genotypes }] = [genotypeRows(field, analysis), analysis];
  const few = field.state.chosen.size <= 10 * ENDS_SHOWN;
  const shown = (row, rank) =>
    whole || rank < ENDS_SHOWN || rank >= rows.length - ENDS_SHOWN / 2 || (few && isChosen(field, row));
  const kept = rows.map((row, rank) => (shown(row, rank) ? row : null));
  const chart = intervalChart(
    field,
    kept.filter((row, rank) => row || kept[rank - 1]),
    width,
  );
  const numbers = () => [
    ["genotype", ...Object.keys(genotypes)],
    ...rows.map(({ name, at }) => [name, ...Object.values(genotypes).map((values) => values[at])]),
  ];
  return html(
    "div",
    { class: "panel ranking" },
    topBar(`Genotypes: ${onDay(analysis.title, analysis.day)}`, { figure: () => chart, rows: numbers }),
    chart,
    remark(`BLUPs with their 90 % intervals. Heritability is ${analysis.heritability?.toFixed(2)}.`),
    kept.includes(null) && button(`Show all ${rows.length}`, expand),
  );
}

function meansPanel(field, analysis, term, width) {
  const rows = meanRows(term);
  const chart = intervalChart(field, rows, width);
  const factors = Object.keys(rows[0].levels);
  const numbers = () => [
    [...factors, "adjusted", "low", "high"],
    ...rows.map(({ levels, value, low, high }) => [...Object.values(levels), value, low, high]),
  ];
  const verdict = term.clear ? "The effect is clear" : "Chance could give these differences";
  return html(
    "div",
    { class: "panel means" },
    topBar(`${onDay(analysis.title, analysis.day)}, by ${term.name}`, { figure: () => chart, rows: numbers }),
    rows.length <= 3 * ENDS_SHOWN
      ? chart
      : html("details", {}, html("summary", {}, counted(rows.length, "mean")), chart),
    remark(`Adjusted means with their 90 % intervals. ${verdict} (p ${term.p}).`),
  );
}

/** Traits down and dates across. Each cell opens its analysis. */
function analysisGrid(field, open) {
  const { analyses, genotype } = field.trial;
  const days = [...new Set(analyses.map((own) => own.day))].sort((a, b) => !a - !b || byName(a, b));
  const colour = classColours(
    [0, 1, 2, 3, 4, 5, 6, 7].map((step) => step / 7),
    field.ramp,
  );
  const byTrait = new Map(analyses.map((own) => [own.trait, []]));
  for (const own of analyses) byTrait.get(own.trait).push(own);
  const cell = (own) => {
    const clear = own.terms.filter((term) => term.clear).length;
    const fill = own.ranked ? colour(own.heritability) : clear && !genotype ? field.ramp[2] : "#eceeec";
    const text = genotype ? (own.heritability?.toFixed(2) ?? "-") : `${clear} of ${own.terms.length}`;
    const looks = {
      style: `background:${fill};color:${inkOn(fill)}`,
      "aria-label": `${onDay(own.title, own.day)}: ${text}`,
    };
    return (own.button = button(text, () => open(own), looks));
  };
  const row = (owns) =>
    html(
      "tr",
      {},
      html("th", {}, owns[0].title),
      days.map((day) => html("td", {}, owns.filter((own) => own.day === day).map(cell))),
    );
  const head = html(
    "tr",
    {},
    html("th"),
    days.map((day) => html("th", {}, day ? shortDay(dayNumber(day)) : "Season")),
  );
  const rows = () => [
    ["trait", "date", "heritability", "ranked", "tests", "remarks"],
    ...analyses.map((own) => {
      const tests = own.terms.map((term) => `${term.name}: p ${term.p}`).join("; ");
      return [own.title, own.day, own.heritability, own.ranked, tests, own.remarks.join(" ")];
    }),
  ];
  return html(
    "div",
    { class: "panel grid" },
    topBar(genotype ? "Heritability by trait and date" : "Clear effects by trait and date", { rows }),
    html(
      "div",
      { class: "scroll" },
      html("table", {}, html("thead", {}, head), html("tbody", {}, [...byTrait.values()].map(row))),
    ),
    remark(
      `Choose a cell to see its results.${genotype ? " Grey cells have no genetic signal, and no ranking." : ""}`,
    ),
  );
}

/** The field's trend, which the model took out, in the explorer's map. */
function trendButton(field, analysis) {
  const trait = field.traits.find((own) => own.name === `${analysis.trait}_trend`);
  const show = () => {
    field.set({ trait, day: trait.dated ? field.days.indexOf(analysis.day) : field.state.day });
    field.panel.scrollIntoView({ block: "center" });
  };
  return trait && field.layout && html("p", {}, button("Show the field's trend on the map", show));
}

function drawTrial(view, field) {
  const results = html("div", { class: "stack" });
  let [analysis, whole] = [field.trial.analyses[0], false];
  const draw = () => {
    for (const own of field.trial.analyses) own.button.setAttribute("aria-pressed", own === analysis);
    const width = innerWidthOf(grid);
    const expand = () => {
      whole = true;
      draw();
    };
    put(
      results,
      analysis.remarks.map((text) => remark(`${onDay(analysis.title, analysis.day)}: ${text}`, "warning")),
      analysis.genotypes && rankingPanel(field, analysis, width, whole, expand),
      analysis.terms
        .filter((term) => meanRows(term).length)
        .map((term) => meansPanel(field, analysis, term, width)),
      trendButton(field, analysis),
    );
  };
  const grid = analysisGrid(field, (own) => {
    analysis = own;
    const trait = field.traits.find(({ name }) => name === own.trait);
    if (trait)
      field.set({ trait, day: field.days.includes(own.day) ? field.days.indexOf(own.day) : field.state.day });
    draw();
  });
  put(view, grid, results);
  field.watch(["trait", "day"], () => (analysis = analysisInView(field) ?? analysis));
  field.watch(["trait", "day", "chosen", "width"], draw);
}
