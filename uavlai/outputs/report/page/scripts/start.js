// Set up each view on the page.

function drawExplorer(view, field) {
  const panel = (name) => view.appendChild(html("div", { class: name }));
  drawControls(panel("controls panel"), field);
  view.classList.toggle("wide", !field.layout || field.layout.elongation > 2.2);
  const [map, chosen, curves, table] = ["map", "chosen", "curves", "plots"].map((name) =>
    panel(`${name} panel`),
  );
  field.panel = map;
  if (field.layout) new FieldMap(map, field);
  else map.remove();
  drawChosen(chosen, field);
  drawCurves(curves, field);
  new PlotTable(table, field);
}

function start() {
  const fields = JSON.parse(document.getElementById("fields").textContent).map((data) => new Field(data));
  document.documentElement.classList.add("live");
  for (const field of fields) field.layout = field.plan && new Plan(field.plan);
  for (const view of document.querySelectorAll("[data-view]")) {
    ({ explorer: drawExplorer, trial: drawTrial })[view.dataset.view](view, fields[view.dataset.field]);
  }
  for (const saver of document.querySelectorAll("[data-save]")) {
    saver.onclick = () => saveAs(saver.dataset.save, saver.closest("figure").querySelector("img").src);
  }
  const main = document.querySelector("main");
  new ResizeObserver(() => {
    if (!matchMedia("print").matches) for (const field of fields) field.set({ width: main.clientWidth });
  }).observe(main);
}
