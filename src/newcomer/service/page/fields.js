// Forms made from a model's columns. A column has either `values` or a `range`.

import { element } from "./dom.js";

let suggestions = 0;

/** A field for one value. With `blank`, it is a menu where that can hold every value. */
export function valueField(column, blank) {
  if (column.range) return labelled(column.name, number(column, column.range.join(" to ")));
  const options = column.values.map((value) => new Option(value, value));
  const attributes = { "data-column": column.name };
  if (blank && column.whole) return labelled(column.name, element("select", attributes, new Option(blank, ""), ...options));
  const id = `suggestions-${++suggestions}`;
  const input = element("input", { ...attributes, list: id, autocomplete: "off" });
  return labelled(column.name, input, element("datalist", { id }, ...options));
}

export function filterField(column) {
  if (!column.range) return valueField(column, "Any");
  const end = (word, n) => labelled(`${column.name} ${word}`, number(column, column.range[n] ?? ""));
  return element("div", { class: "range" }, ...["from", "to"].map(end));
}

/** By column, what is filled in. Two fields for one column are a range. */
export function filledIn(form) {
  const cells = new Map();
  for (const { dataset: { column }, value } of form.querySelectorAll("[data-column]")) {
    cells.set(column, cells.has(column) ? `${cells.get(column)}..${value}` : value.trim());
  }
  return Object.fromEntries([...cells].filter(([, cell]) => cell !== "" && cell !== ".."));
}

const labelled = (name, ...controls) => element("label", {}, element("span", { class: "name" }, name), ...controls);

const number = ({ name }, placeholder) =>
  element("input", { type: "number", step: "any", placeholder, "data-column": name });
