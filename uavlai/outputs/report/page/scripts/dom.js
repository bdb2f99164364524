// Build elements. Text only ever enters as text nodes and attribute values, so it stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return put(node, children);
}

/** Replace a node's children. Nested lists are flattened, and empty entries dropped. */
function put(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

function remark(text, kind = "remark") {
  return text && html("p", { class: kind }, text);
}

/** A heading with buttons that save its figure and its numbers. Both are asked for on the click. */
function topBar(title, { figure, rows }) {
  const links = [
    rows && button("CSV", () => saveCsv(title, rows())),
    figure && button("SVG", () => saveSvg(title, figure())),
  ];
  return html("div", { class: "top" }, html("h4", {}, title), html("span", { class: "downloads" }, links));
}

/** The room for a drawing in a panel, in pixels. */
function innerWidthOf(panel) {
  const style = getComputedStyle(panel);
  return Math.max(panel.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight), 240);
}

/** Show `text` by the pointer, or nothing. */
function showTip(event, text) {
  const tip = document.querySelector(".tip") ?? document.body.appendChild(html("div", { class: "tip" }));
  tip.hidden = !text || event.pointerType === "touch";
  tip.textContent = text ?? "";
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${event.clientY + 16}px`;
}
