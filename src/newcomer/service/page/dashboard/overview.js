// All figures: which arm is ahead, what the lists earn, what is trending, new items, and the models.

import { element } from "../dom.js";
import { intervalChart, lineChart, sparkline } from "./charts.js";
import {
  ago, arm, brief, briefPercent, count, day, estimate, eventTable, facts, itemLink, moment, money, note, panel, percent, personLink, range, table, tag, wide,
} from "./parts.js";

const DAY = 86400;
const RATES = {
  click_rate: { title: "Click rate", meaning: "The share of a person’s lists that got a click", format: percent, axis: briefPercent },
  conversion: { title: "Conversion", meaning: "The share of people who bought from a list", format: percent, axis: briefPercent },
  revenue_per_person: { title: "Revenue for a person", meaning: "From lists, over everyone who saw one", format: money, axis: brief },
};
const OUTCOMES = { passed: "Took over", untested: "Took over, untested", worse: "Refused", superseded: "Dropped", failed: "Failed" };
const MOST_REFITS = 10;

/** `placement` is null for all of them together. */
export function overview(report, status, placement) {
  const here = (row) => row.placement === placement;
  const totals = [...report.totals, ...report.rows].filter(here);
  return [
    verdict(report, report.comparisons.find(here), status),
    ...report.warnings.map((warning) => element("p", { class: "warning wide" }, warning)),
    ...(totals.length ? [tiles(totals), ...overTime(report.days.filter(here)), placements(report.rows)] : [noLists()]),
    trending(status),
    newItems(report.new_items),
    models(status),
    panel("Latest events", status.events.length ? eventTable(status.events, { Person: (row) => personLink(row.person), Item: itemLink }) : note("No event has come yet.")),
  ];
}

function verdict(report, comparison, { models: served }) {
  const { verdict: sentence, ahead } = comparison ?? report;
  if (!comparison) return element("p", { id: "verdict", class: "panel wide note" }, report.test ? "The test has no lists in this placement." : sentence);
  const described = (name) => {
    const model = served.length > 1 && served.find((each) => each.arm === name);
    return arm(name, `Arm ${name}${model ? `: ${model.model}, from ${model.file}` : ""}`);
  };
  return element(
    "section", { class: `panel wide verdict ${ahead ? `arm-${ahead}` : ""}` },
    element("h2", { id: "verdict" }, sentence),
    element("p", { class: "legend" }, described("a"), described("b"), served.length > 1 ? "" : `This test, of ${report.test}, has ended.`),
    element("div", { class: "differences" }, ...Object.keys(RATES).map((name) => difference(name, comparison))),
    note("Each bar is the likely difference between the arms. An arm leads once the whole bar is on its side. You may look as often as you like."),
  );
}

function difference(name, { a, b, differences }) {
  const [{ title, format }, gap] = [RATES[name], differences[name]];
  const reach = Math.max(...[gap.value, gap.low, gap.high].map((number) => Math.abs(number ?? 0))) || 1;
  const leader = gap.low > 0 ? "arm-b" : gap.high < 0 ? "arm-a" : "undecided";
  return element(
    "div", {},
    element("h3", {}, title),
    element("p", { class: "ends figures" }, arm("a", `a ${format(a[name].value)}`), arm("b", `b ${format(b[name].value)}`)),
    intervalChart(gap, [-reach, reach], leader),
    note(lead(gap, format)),
  );
}

function lead({ low, high }, format) {
  if (low == null || high == null) return "Too few people to compare";
  if (low <= 0 && high >= 0) return "Either could lead";
  const [least, most] = (low > 0 ? [low, high] : [-high, -low]).map(format);
  return `${low > 0 ? "b" : "a"} leads by ${least.replace("%", "")} to ${most.replace("%", " points")}`;
}

const noLists = () => wide(panel("No lists in this period", note("Each list that your shop asks for is counted here. Send its “list” with a click, and “value” with a purchase, to see what it earns.")));

function tiles(rows) {
  const sum = (name) => rows.reduce((total, row) => total + row[name], 0);
  const counts = ["People", "Lists", "Clicks", "Purchases"].map((name) => [name, count(sum(name.toLowerCase()))]);
  return wide(facts([...counts, ["Revenue", money(sum("revenue"))]], "tiles"));
}

function overTime(rows) {
  const timeOf = (row) => Date.parse(row.day) / 1000;
  const first = timeOf(rows[0]);
  const labels = Array.from({ length: (timeOf(rows.at(-1)) - first) / DAY + 1 }, (_, n) => day(first + n * DAY));
  const arms = [...new Set(rows.map((row) => row.arm))].sort();
  const byArm = Object.fromEntries(arms.map((name) => [name, labels.map(() => null)]));
  for (const row of rows) byArm[row.arm][(timeOf(row) - first) / DAY] = row;

  function chart(title, meaning, valueOf, options) {
    const series = arms.map((name) => ({ name: arms.length > 1 ? `${name}:` : "", kind: `arm-${name}`, rows: byArm[name], values: byArm[name].map(valueOf) }));
    const legend = element("p", { class: "legend" }, ...(arms.length > 1 ? arms.map((name) => arm(name)) : []));
    const heading = element("div", { class: "bar" }, element("h2", {}, title), legend);
    return element("section", { class: "panel" }, heading, note(meaning), lineChart({ title: `${title} by day`, labels, series, ...options }));
  }
  function rate([name, { title, meaning, format, axis }]) {
    const describe = ({ rows: days }, n) => `${format(days[n][name].value)} of ${count(days[n].people)} ${days[n].people === 1 ? "person" : "people"}`;
    return chart(title, meaning, (row) => row?.[name].value, { format: axis, describe });
  }
  const describe = ({ values }, n) => count(values[n]);
  return [...Object.entries(RATES).map(rate), chart("Lists", "Shown on each day, in UTC", (row) => row?.lists ?? 0, { format: brief, describe, smallestStep: 1 })];
}

function placements(rows) {
  const counts = ["People", "Lists", "Clicks", "Purchases"].map((name) => [name, (row) => count(row[name.toLowerCase()])]);
  const rates = Object.entries(RATES).map(([name, { title, format }]) => [title, (row) => estimate(row[name], format)]);
  const columns = { Placement: (row) => element("bdi", {}, row.placement), Arm: (row) => arm(row.arm), ...Object.fromEntries([...rates, ...counts]), Revenue: (row) => money(row.revenue) };
  return wide(panel("Placements", table("Placements", rows, columns, 2)));
}

function trending({ trending: rows, slices }) {
  if (!rows.length) return panel("Trending", note("No item is rising among the latest events."));
  return panel(
    "Trending",
    note(`People with an interest since ${moment(slices.times.at(-slices.recent))} UTC`),
    table("Trending items", rows, {
      Item: (row) => [itemLink(row), " ", row.is_clear ? tag("Clear rise", "good") : row.by_model ? tag("Says the model") : ""],
      Trend: (row) => sparkline(row.slices, slices.recent),
      People: (row) => count(row.people),
      Usually: (row) => (row.usual < 0.95 && row.usual ? row.usual.toFixed(1) : count(row.usual)),
    }, 2),
  );
}

function newItems(rows) {
  if (!rows.length) return panel("New items", note("No new item has been in a list yet. “fresh” keeps places for them."));
  const most = Math.max(...rows.map(({ click_rate }) => click_rate.high ?? click_rate.value ?? 0)) || 1;
  return panel(
    "New items",
    note("With “fresh”, the better one does, the more it is shown"),
    table("New items", rows, {
      Item: itemLink,
      "Click rate": (row) => element("div", { class: "rate", title: range(row.click_rate, percent) }, percent(row.click_rate.value), intervalChart(row.click_rate, [0, most], "arm-a")),
      Lists: (row) => count(row.lists),
      Sold: (row) => count(row.purchases),
    }, 2),
  );
}

function models({ models: served, refits, now }) {
  const described = (model) => [
    element("h3", {}, served.length > 1 ? arm(model.arm, `Arm ${model.arm}: ${model.model}`) : model.model),
    facts([
      ["File", `${model.file}, ${model.written ? `written ${ago(model.written, now)}` : "which is gone"}`],
      ["It holds", `${count(model.items)} items, ${count(model.people)} people and ${count(model.events)} events`],
      ...(model.latest_event ? [["Its latest event", ago(model.latest_event, now)]] : []),
    ]),
  ];
  return panel(served.length > 1 ? "Models" : "Model", ...served.flatMap(described), element("h3", {}, "Refits"), ...refitParts(refits, now));
}

function refitParts(refits, now) {
  if (!refits.length) return [note("There has been none. “serve --refit 24h” fits the model again each day.")];
  const tested = refits.filter(({ metric }) => metric && metric === refits.findLast((each) => each.metric).metric);
  const title = `${tested[0]?.metric.toUpperCase()} on the latest events`;
  const series = [["Old model", "undecided", "old_score"], ["New fit", "arm-a", "new_score"]].map(([name, kind, score]) => ({ name, kind, values: tested.map((each) => each[score]) }));
  const legend = element("p", { class: "legend" }, title, ...series.map(({ name, kind }) => element("span", { class: `arm ${kind}` }, name)));
  const outcome = ({ outcome: name, message }) => [tag(OUTCOMES[name], name === "passed" ? "good" : name === "failed" || name === "worse" ? "bad" : ""), element("small", {}, message)];
  return [
    ...(tested.length > 1 ? [legend, lineChart({ title, labels: tested.map(({ time }) => day(time)), series, format: brief })] : []),
    table("Refits", refits.slice(-MOST_REFITS).reverse(), { Outcome: outcome, When: ({ time }) => ago(time, now), Took: ({ seconds }) => `${count(seconds)} s` }),
  ];
}
