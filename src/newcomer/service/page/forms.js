// The forms made from a model's columns: attributes, filters and a new product. A column has `values` or a `range`.

import { latestOnly } from "./api.js";
import { byId, element } from "./dom.js";
import { change, onChange, visitor } from "./visitor.js";

const SHARES = { fresh: 0.2, diversity: 0.5 };
const [attributes, filters, reranking, columns] = ["attributes", "filters", "reranking", "product-columns"].map(byId);
const post = latestOnly();
let shown = "";
let isDue = false;
let suggestions = 0;

/** If the catalogue is not as it was shown, or with `always`, show it and all that follows from it. */
export async function refresh({ always = true } = {}) {
  // A call that is overtaken leaves its work to the later one.
  isDue ||= always;
  const about = await post("page/about");
  if (JSON.stringify(about) !== shown) show(about);
  else if (!isDue) return;
  isDue = false;
  readForms();
  dispatchEvent(new Event("catalogue"));
}

function show(about) {
  shown = JSON.stringify(about);
  const count = `${about.items.toLocaleString("en")} ${about.items === 1 ? "item" : "items"}`;
  byId("about").textContent = `${count}, ranked by the model “${about.model}”`;
  byId("app").classList.toggle("with-pictures", about.has_pictures);
  byId("no-content").hidden = about.places_new_items;
  byId("about-you").hidden = !about.attributes.length;
  rebuild(attributes, about.attributes.map((column) => valueField(column, "Not said")), visitor.attributes);
  rebuild(filters, about.columns.map(filterField), visitor.where);
  rebuild(columns, about.columns.map((column) => valueField(column)), filledIn(columns));
  for (const name of Object.keys(SHARES)) reranking.elements[name].checked = name in visitor.reranking;
}

function readForms() {
  const ticked = Object.entries(SHARES).filter(([name]) => reranking.elements[name].checked);
  change({ attributes: filledIn(attributes), where: filledIn(filters, visitor.where), reranking: Object.fromEntries(ticked) });
}

for (const form of [attributes, filters, reranking]) form.addEventListener("change", readForms);

onChange(() => {
  const count = Object.keys(visitor.where).length + Object.keys(visitor.reranking).length;
  byId("filter-count").textContent = count ? `${count} on` : "";
});

byId("clear-filters").addEventListener("click", () => {
  filters.reset();
  byId("list-heading").focus({ preventScroll: true });
  readForms();
});

byId("restart").addEventListener("click", () => {
  for (const form of [attributes, filters, reranking]) form.reset();
  Object.assign(visitor, { opinions: new Map(), answered: null });
  readForms();
  byId("start-questions").focus();
});

byId("about-you").open = matchMedia("(min-width: 52.01rem)").matches;

/** A field for one value. With `blank`, it is a menu where that can hold every value. */
function valueField(column, blank) {
  if (column.range) return labelled(column.name, number(column, column.range.join(" to ")));
  const options = column.values.map((value) => new Option(value, value));
  const attributes = { "data-column": column.name };
  if (blank && column.complete) return labelled(column.name, element("select", attributes, new Option(blank, ""), ...options));
  const id = `suggestions-${++suggestions}`;
  const input = element("input", { ...attributes, list: id, autocomplete: "off" });
  return labelled(column.name, input, element("datalist", { id }, ...options));
}

function filterField(column) {
  if (!column.range) return valueField(column, "Any");
  const end = (word, n) => labelled(`${column.name} ${word}`, number(column, column.range[n] ?? ""));
  return element("div", { class: "range" }, ...["from", "to"].map(end), element("p", { class: "hint", role: "status" }));
}

/** Replace the fields in `part`, and keep the keyboard in its column. Each shows its column's entry in `cells`. */
function rebuild(part, fields, cells) {
  const focused = document.activeElement;
  const end = controlsOf(part).get(focused.dataset.column)?.indexOf(focused);
  part.replaceChildren(...fields);
  for (const [column, controls] of controlsOf(part)) {
    const cell = cellOf(cells, column);
    const values = controls.length > 1 ? cell.split("..") : [cell];
    controls.forEach((control, n) => (control.value = values[n] ?? ""));
    if (controls[0].selectedIndex < 0) controls[0].value = "";
    if (column === focused.dataset.column) controls[end]?.focus({ preventScroll: true });
  }
}

/** By column, what is filled in. A range that is halfway through a change stays as it is in `before`. */
export function filledIn(part, before = {}) {
  const cells = [...controlsOf(part)].map(([column, controls]) => {
    if (controls.length === 1) return [column, read(controls[0])];
    const error = rangeError(...controls);
    controls[0].closest(".range").querySelector(".hint").textContent = error;
    return [column, error ? cellOf(before, column) : controls.map(read).join("..")];
  });
  return Object.fromEntries(cells.filter(([, cell]) => cell !== "" && cell !== ".."));
}

function rangeError(from, to) {
  if (from.validity.badInput || to.validity.badInput) return "Not used yet: type a number.";
  return from.valueAsNumber > to.valueAsNumber ? "Not used yet: “from” is above “to”." : "";
}

/** A number in its usual form, and a known value as the catalogue spells it. */
function read({ type, value, valueAsNumber, list }) {
  if (type === "number") return value && `${valueAsNumber}`;
  const typed = value.trim();
  return [...(list?.options ?? [])].find((known) => known.value.toLowerCase() === typed.toLowerCase())?.value ?? typed;
}

const cellOf = (cells, column) => (Object.hasOwn(cells, column) ? cells[column] : "");

function controlsOf(part) {
  const all = [...part.querySelectorAll("[data-column]")];
  return new Map(all.map(({ dataset: { column } }) => [column, all.filter(({ dataset }) => dataset.column === column)]));
}

const labelled = (name, ...controls) => element("label", {}, element("span", { class: "name" }, name), ...controls);

const number = ({ name }, placeholder) =>
  element("input", { type: "number", step: "any", placeholder, "data-column": name });
