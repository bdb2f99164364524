// The choice of trait, date, factor and level.

function control(name, input) {
  return html(
    input.tagName === "SELECT" ? "label" : "div",
    { class: "control" },
    html("span", {}, name),
    input,
  );
}

function options(names) {
  return names.map((name, value) => html("option", { value }, name));
}

function dayPills(field) {
  const years = new Set(field.days.map((day) => day.slice(0, 4))).size;
  const pills = field.days.map((name, day) =>
    button(years > 1 ? name : shortDay(dayNumber(name)), () => field.set({ day }), { "data-day": name }),
  );
  field.watch(["day"], () =>
    pills.forEach((pill, day) => pill.setAttribute("aria-pressed", day === field.state.day)),
  );
  return html("div", { class: "pills" }, pills);
}

function traitSelect(field) {
  const all = options(field.traits.map((trait) => trait.title));
  const groups = [...new Set(field.traits.map((trait) => trait.group))].map((label) =>
    html(
      "optgroup",
      { label },
      all.filter((_, rank) => field.traits[rank].group === label),
    ),
  );
  const onchange = () => field.set({ trait: field.traits[select.value] });
  const select = html("select", { class: "trait", onchange }, groups);
  field.watch(["trait"], () => (select.value = field.traits.indexOf(field.state.trait)));
  return select;
}

function groupControls(field) {
  const factors = html(
    "select",
    { class: "factor", onchange: () => field.set({ factor: field.factors[factors.value - 1] ?? null }) },
    options(["Nothing", ...field.factors.map((factor) => factor.name)]),
  );
  const groups = () => (field.state.factor ? [...field.groups(field.state.factor)] : []);
  const onchange = () => field.set({ chosen: new Set(groups()[levels.value - 1]?.[1]) });
  const levels = html("select", { class: "level", onchange });
  const chooser = control("Choose", levels);
  field.watch(["factor"], () => {
    factors.value = field.factors.indexOf(field.state.factor) + 1;
    put(levels, options(["All", ...groups().map(([name]) => name)]));
    chooser.hidden = !field.state.factor;
  });
  field.watch(["factor", "chosen"], () => {
    const { chosen } = field.state;
    const same = ([, plots]) => plots.length === chosen.size && plots.every((plot) => chosen.has(plot));
    levels.value = groups().findIndex(same) + 1 || (chosen.size ? "" : 0);
  });
  return [control("Group by", factors), chooser];
}

function drawControls(panel, field) {
  put(
    panel,
    control("Trait", traitSelect(field)),
    field.days.length > 1 && control("Flight", dayPills(field)),
    field.factors.length > 0 && groupControls(field),
  );
}
