// Numbers and dates as text, and the panels, tables and links that every view is made of.

import { element } from "../dom.js";

// One with more rows scrolls by itself.
const LONG_TABLE = 10;

const formatOf = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (number) => (number == null ? "–" : format(number).replace("-", "−"));
};
export const count = formatOf({ maximumFractionDigits: 0 });
export const percent = formatOf({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const money = formatOf({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const brief = formatOf({ notation: "compact", maximumSignificantDigits: 3 });
export const briefPercent = formatOf({ style: "percent", maximumSignificantDigits: 3 });

/** The report's days are those of UTC, so every time is. */
const dateFormat = (options) => (seconds) => new Date(1000 * seconds).toLocaleString("en-GB", { timeZone: "UTC", day: "numeric", month: "short", ...options });
export const day = dateFormat({});
export const moment = dateFormat({ hour: "2-digit", minute: "2-digit" });
const fullDate = dateFormat({ year: "numeric" });

export function ago(seconds, now) {
  const units = { day: 86400, hour: 3600, minute: 60 };
  const [unit, length] = Object.entries(units).find(([, size]) => now - seconds >= size) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor((now - seconds) / length), unit) : "just now";
}

export const range = ({ low, high }, format) => (low == null || high == null ? "" : `${format(low)} to ${format(high)}`);
export const note = (...text) => element("p", { class: "note" }, ...text);
export const tag = (text, kind = "") => element("span", { class: `tag ${kind}` }, text);
export const arm = (name, text = name) => element("span", { class: `arm arm-${name}` }, text);
export const estimate = (figure, format) => element("span", {}, format(figure.value), element("small", {}, range(figure, format)));

const link = (target, text) => element("a", { href: `#${new URLSearchParams(target)}` }, element("bdi", {}, text));
export function itemLink({ item, title }) {
  const node = link({ item }, title || item);
  node.dataset.item = item;
  return node;
}

export const personLink = (person) => (person ? link({ person }, person) : "–");

export const panel = (heading, ...children) => element("section", { class: "panel" }, element("h2", {}, heading), ...children);

export function wide(node) {
  node.classList.add("wide");
  return node;
}

/** Names and their values. */
export function facts(pairs, kind = "facts") {
  const pair = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", { class: kind }, ...pairs.map(pair));
}

/** `columns` maps each heading to what makes its cell. Those from `firstNumber` on are set to the right. */
export function table(label, rows, columns, firstNumber = 1) {
  const cells = (name, contents) => contents.map((content, n) => element(name, n < firstNumber ? {} : { class: "number" }, ...[content].flat()));
  const head = element("thead", {}, element("tr", {}, ...cells("th", Object.keys(columns))));
  const body = rows.map((row) => element("tr", {}, ...cells("td", Object.values(columns).map((cell) => cell(row)))));
  const scrolling = { class: rows.length > LONG_TABLE ? "table long" : "table", tabindex: 0, role: "group", "aria-label": label };
  return element("div", scrolling, element("table", {}, head, element("tbody", {}, ...body)));
}

/** `about` is the columns that say whose each event is, or of which item. */
export function eventTable(events, about) {
  // A smaller number gives order only.
  const isDate = (seconds) => seconds > 1e8 && seconds < 1e10;
  const when = (seconds) => (Date.now() / 1000 - seconds > 300 * 86400 ? fullDate : moment)(seconds);
  const kind = ({ event, rating, value }) => [event ?? (rating == null ? "like" : "rating"), rating, value && money(value)].filter((part) => part || part === 0).join(" ");
  const columns = { ...about, Event: (row) => [kind(row), element("small", {}, isDate(row.timestamp) ? `${when(row.timestamp)} UTC` : "")] };
  return table("Events", events, columns, Object.keys(columns).length - 1);
}
