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
  const columns = Map.groupBy(form.querySelectorAll("[data-column]"), ({ dataset }) => dataset.column);
  const values = [...columns].map(([name, fields]) => [name, fields.map(({ value }) => value.trim()).join("..")]);
  return Object.fromEntries(values.filter(([, value]) => value !== "" && value !== ".."));
}

const labelled = (name, ...controls) => element("label", {}, element("span", { class: "name" }, name), ...controls);

const number = ({ name }, placeholder) =>
  element("input", { type: "number", step: "any", placeholder, "data-column": name });
