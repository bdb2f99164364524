// Save tables and drawings as files.

function saveAs(name, address) {
  html("a", { download: name, href: address }).click();
}

function saveText(title, ending, type, text) {
  const address = URL.createObjectURL(new Blob([text], { type }));
  saveAs(
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .replace(/^-|-$/g, "")
      .slice(0, 80) + ending,
    address,
  );
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe, as in uavlai's own CSVs. */
function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const formula = /^'*[=+\-@\t\r]/.test(cell) && !/^[+-]?\d+(\.\d+)?$/.test(cell);
  return `"${formula ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}

function saveCsv(title, rows) {
  saveText(
    title,
    ".csv",
    "text/csv",
    `\ufeff${rows.map((row) => row.map(csvCell).join(",")).join("\r\n")}\r\n`,
  );
}

/** A drawing under its title, on white. */
function saveSvg(title, drawing) {
  const width = Math.max(+drawing.getAttribute("width"), 8 * title.length);
  const sheet = canvas(
    width + 24,
    +drawing.getAttribute("height") + 52,
    svg("rect", { width: "100%", height: "100%", fill: "#fff" }),
    label(12, 24, title, { "font-size": 14, "font-weight": "bold", fill: INK }),
    svg("g", { transform: "translate(12 40)" }, drawing.cloneNode(true)),
  );
  const text = new XMLSerializer().serializeToString(sheet).replace(/[\x00-\x08\x0b\x0c\x0e-\x1f]/g, " ");
  saveText(title, ".svg", "image/svg+xml", text);
}
