// One field's data, and what the reader has chosen in it. Every view listens to this.

class Field {
  constructor(data) {
    Object.assign(this, data);
    this.all = data.plots.map((_, plot) => plot);
    this.state = {
      trait: data.traits[0],
      day: data.firstDay,
      factor: this.factor(data.trial?.group) ?? null,
      chosen: new Set(),
      seasonScale: false,
      width: document.querySelector("main").clientWidth,
    };
    this.listeners = [];
    this.flagsByDay = new Map();
    for (const flag of data.flags) {
      for (const [day, plots] of Object.entries(flag.plots)) {
        if (!this.flagsByDay.has(day))
          this.flagsByDay.set(
            day,
            data.plots.map(() => []),
          );
        for (const plot of plots) this.flagsByDay.get(day)[plot].push(flag);
      }
    }
  }

  /** Call `draw` now, and whenever one of these parts of the state changes. */
  watch(names, draw) {
    this.listeners.push({ names, draw });
    draw();
  }

  set(changes) {
    const changed = Object.keys(changes).filter((name) => changes[name] !== this.state[name]);
    Object.assign(this.state, changes);
    for (const { names, draw } of this.listeners) if (names.some((name) => changed.includes(name))) draw();
  }

  /** Choose just these plots, or none if they were the choice. With `adding`, add or remove them. */
  choose(plots, adding = false) {
    const before = this.state.chosen;
    const had = plots.every((plot) => before.has(plot)) && (adding || plots.length === before.size);
    const chosen = new Set(adding ? before : []);
    for (const plot of plots) had ? chosen.delete(plot) : chosen.add(plot);
    this.set({ chosen });
  }

  /** The date of the flight in view. */
  get day() {
    return this.days[this.state.day];
  }

  /** The trait in view with its unit and date. */
  get title() {
    return onDay(this.state.trait.title, this.state.trait.dated && this.day);
  }

  /** Why the score of the model behind the trait in view does not apply, if so. */
  get caveat() {
    return this.state.trait.caveats[this.state.trait.dated ? this.day : ""];
  }

  values(trait = this.state.trait, day = this.state.day) {
    return trait.values[trait.dated ? day : 0];
  }

  /** A plot's low and high end, or null. */
  interval(plot, trait = this.state.trait, day = this.state.day) {
    const ends = trait.interval?.map((end) => end[trait.dated ? day : 0][plot]);
    return ends && ends[0] !== null ? ends : null;
  }

  /** A plot's value with its interval, or why it has none. */
  text(plot, trait = this.state.trait, day = this.state.day) {
    const ends = this.interval(plot, trait, day)?.map((end) => valueText(trait, end));
    const value = this.values(trait, day)[plot];
    if (value === null && trait.limits[plot]) return trait.limits[plot];
    return valueText(trait, value) + (ends ? ` (${ends.join(" to ")})` : "");
  }

  colours() {
    const { trait, day, seasonScale } = this.state;
    return classColours(seasonScale ? trait.seasonBreaks : trait.breaks[trait.dated ? day : 0], this.ramp);
  }

  /** A plot's flags on a date. A trait of the whole season rests on all dates. */
  flagsOf(plot, day = this.state.trait.dated ? this.day : null) {
    if (day !== null) return this.flagsByDay.get(day)?.[plot] ?? [];
    return [...new Set([...this.flagsByDay.values()].flatMap((byPlot) => byPlot[plot]))];
  }

  doubtsOf(plot, day) {
    return this.flagsOf(plot, day).filter((flag) => !flag.finding);
  }

  factor(name) {
    return this.factors.find((factor) => factor.name === name);
  }

  /** The plots of each level of a factor, in natural order. */
  groups(factor) {
    if (!factor.groups) {
      factor.groups = new Map(
        [...new Set(factor.levels)]
          .filter(Boolean)
          .sort(byName)
          .map((name) => [name, []]),
      );
      factor.levels.forEach((level, plot) => factor.groups.get(level)?.push(plot));
    }
    return factor.groups;
  }

  /** The factors worth naming beside a plot: the one in use, and the first few. */
  get namedFactors() {
    return this.factors.filter((factor, rank) => rank < 3 || factor === this.state.factor);
  }

  describe(plot) {
    return this.namedFactors.map(({ name, levels }) => `${name} ${levels[plot] || "-"}`).join(" · ");
  }

  tip(plot) {
    const flags = this.doubtsOf(plot).map((flag) => `▲ ${flag.meaning}`);
    return [`Plot ${this.plots[plot]}: ${this.text(plot)}`, this.describe(plot), ...flags]
      .filter(Boolean)
      .join("\n");
  }

  /** A header, and a row for each of these plots on each of these dates. */
  rows(plots, traits, days = [this.state.day]) {
    const dated = traits.some((trait) => trait.dated);
    const names = traits.flatMap(({ title, interval }) =>
      interval ? [title, `${title}, low`, `${title}, high`] : title,
    );
    const cells = (plot, trait, day) => {
      const value = this.values(trait, day)[plot];
      const ends = trait.interval ? (this.interval(plot, trait, day) ?? [null, null]) : [];
      return [trait.isDate && value !== null ? isoDay(value) : value, ...ends];
    };
    const row = (plot, day) => [
      this.plots[plot],
      dated ? this.days[day] : "",
      ...this.factors.map((factor) => factor.levels[plot]),
      ...traits.flatMap((trait) => cells(plot, trait, day)),
      this.flagsOf(plot, dated ? this.days[day] : null)
        .map((flag) => flag.name)
        .join(";"),
    ];
    const header = ["plot_id", "date", ...this.factors.map((factor) => factor.name), ...names, "qc_flags"];
    return [header, ...(dated ? days : [0]).flatMap((day) => plots.map((plot) => row(plot, day)))];
  }
}

function isAdding(event) {
  return event.ctrlKey || event.metaKey || event.shiftKey;
}
