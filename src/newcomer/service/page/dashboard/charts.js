// Charts in SVG. Each is drawn at its size on the screen, so its text is as large on a phone.

import { element } from "../dom.js";

const HEIGHT = 190;
const MARGIN = { top: 10, right: 12, bottom: 24, left: 44 };
const LABEL_WIDTH = 70;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const scale = ([from, to], [start, end]) => (value) => (to === from ? (start + end) / 2 : start + ((value - from) / (to - from)) * (end - start));

/** Round numbers from 0 to at least `most`. */
function ticks(most, smallestStep) {
  const rough = (most || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max([1, 2, 5, 10].find((factor) => factor * power >= rough) * power, smallestStep);
  return Array.from({ length: Math.ceil((most || 1) / step - 1e-9) + 1 }, (_, n) => n * step);
}

/**
 * Lines over `labels`. A series has a `name`, a `kind` for its colour, and `values`, with null for a gap.
 * `describe` gives the text for one of its places, which the pointer or the arrow keys choose.
 */
export function lineChart({ title, labels, series, format, describe, smallestStep = 0 }) {
  const svg = shape("svg", { height: HEIGHT, "aria-hidden": true });
  const readout = element("div", { class: "readout", role: "status" });
  const label = `${title}. The left and right arrows read its values.`;
  const chart = element("div", { class: "chart", tabindex: 0, role: "group", "aria-label": label }, svg, readout);
  const levels = ticks(Math.max(0, ...series.flatMap(({ values }) => values)), smallestStep);
  const [last, floor] = [labels.length - 1, HEIGHT - MARGIN.bottom];
  const y = scale([0, levels.at(-1)], [floor, MARGIN.top]);
  const cursor = shape("g", {});
  let x, chosen;

  function draw(width) {
    x = scale([0, last], [MARGIN.left + 6, width - MARGIN.right]);
    const every = Math.ceil(labels.length / Math.max((width - MARGIN.left) / LABEL_WIDTH - 1, 1));
    const level = (value) => [
      shape("line", { class: "grid", x1: MARGIN.left, x2: width, y1: y(value), y2: y(value) }),
      shape("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ];
    const named = (text, n) => (n % every || x(n) > width - LABEL_WIDTH / 3 ? [] : shape("text", { x: x(n), y: HEIGHT - 4, "text-anchor": "middle" }, text));
    svg.replaceChildren(...levels.flatMap(level), ...labels.flatMap(named), ...series.map(line), cursor);
  }

  function line({ kind, values }) {
    const path = values.map((value, n) => (value == null ? "" : `${values[n - 1] == null ? "M" : "L"}${x(n)},${y(value)}`));
    const isEnd = (n) => values[n] != null && values[n + 1] == null;
    const dots = values.flatMap((value, n) => (isEnd(n) ? shape("circle", { cx: x(n), cy: y(value), r: 3.5 }) : []));
    return shape("g", { class: `series ${kind}` }, shape("path", { d: path.join("") }), ...dots);
  }

  function choose(place) {
    chosen = place == null ? null : Math.min(Math.max(place, 0), last);
    const present = chosen == null ? [] : series.filter(({ values }) => values[chosen] != null);
    const dot = ({ kind, values }) => shape("circle", { class: `series ${kind}`, cx: x(chosen), cy: y(values[chosen]), r: 4.5 });
    const row = (each) => element("p", { class: `arm ${each.kind}` }, `${each.name} ${describe?.(each, chosen) ?? format(each.values[chosen])}`);
    const rule = chosen == null ? [] : [shape("line", { class: "cursor", x1: x(chosen), x2: x(chosen), y1: MARGIN.top, y2: floor })];
    cursor.replaceChildren(...rule, ...present.map(dot));
    readout.replaceChildren(...(chosen == null ? [] : [element("strong", {}, labels[chosen]), ...present.map(row)]));
    readout.classList.toggle("left", chosen > last / 2);
  }

  function point({ clientX }) {
    const offset = clientX - svg.getBoundingClientRect().left;
    choose(last && Math.round(scale([x(0), x(last)], [0, last])(offset)));
  }

  new ResizeObserver(([{ contentRect }]) => draw(contentRect.width)).observe(chart);
  for (const type of ["pointermove", "pointerdown"]) chart.addEventListener(type, point);
  chart.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || choose(null));
  chart.addEventListener("blur", () => choose(null));
  chart.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) choose(chosen == null ? last : chosen + step);
    else if (key === "Escape") choose(null);
  });
  return chart;
}

/** An estimate as a dot on its interval, within `domain`. The figures must stand beside it as text. */
export function intervalChart({ value, low, high }, domain, kind = "") {
  const position = scale(domain, [3, 97]);
  const x = (number) => `${Math.min(Math.max(position(number), 3), 97)}%`;
  const across = (name, from, to) => shape("line", { class: name, x1: x(from), x2: x(to), y1: 11, y2: 11 });
  const parts = [across("grid", ...domain), shape("line", { class: "cursor", x1: x(0), x2: x(0), y1: 1, y2: 21 })];
  if (value != null) parts.push(across("span", low ?? domain[0], high ?? domain[1]), shape("circle", { cx: x(value), cy: 11, r: 5 }));
  return shape("svg", { class: `interval series ${kind}`, height: 22, "aria-hidden": true }, ...parts);
}

/** Small bars, of which the last are `recent`. */
export function sparkline(values, recent) {
  const height = scale([0, Math.max(1, ...values)], [1, 24]);
  const bar = (value, n) => shape("rect", { class: n < values.length - recent ? "earlier" : "recent", x: 5 * n, y: 24 - height(value), width: 4, height: height(value) });
  return shape("svg", { class: "sparkline", viewBox: `0 0 ${5 * values.length} 24`, preserveAspectRatio: "none", "aria-hidden": true }, ...values.map(bar));
}
