// Numbers, dates and names as the page writes them.

const DAY_MS = 86400000;
const byName = new Intl.Collator("en", { numeric: true }).compare;

function dayNumber(day) {
  return Date.parse(day) / DAY_MS;
}

function isoDay(number) {
  return new Date(Math.round(number) * DAY_MS).toISOString().slice(0, 10);
}

function shortDay(number) {
  const date = new Date(Math.round(number) * DAY_MS);
  return `${date.getUTCDate()} ${"JanFebMarAprMayJunJulAugSepOctNovDec".substr(3 * date.getUTCMonth(), 3)}`;
}

function valueText(trait, value) {
  if (value === null || value === undefined) return "-";
  return trait.isDate ? isoDay(value) : value.toFixed(trait.decimals).replace(/^-(?=[0.]+$)/, "");
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function onDay(text, day) {
  return day ? `${text} on ${day}` : text;
}

function shortened(text, letters) {
  return text.length > letters ? `${text.slice(0, letters - 1)}…` : text;
}
