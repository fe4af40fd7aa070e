// One person, one item, and the search for either.

import { post } from "../api.js";
import { element } from "../dom.js";
import { lineChart } from "./charts.js";
import { arm, brief, count, day, estimate, eventTable, facts, itemLink, moment, money, note, panel, percent, personLink, table, tag, wide } from "./parts.js";

const list = (rows, content) => element("ol", { class: "links" }, ...rows.map((row) => element("li", {}, ...[content(row)].flat())));
const columnFacts = (columns) => facts(Object.entries(columns).filter(([, cell]) => cell), "columns");
const unknown = (kind, name) => [wide(panel(`No such ${kind}`, note(`Nothing is held under “${name}”.`)))];

export async function found(words) {
  const [person, items] = await Promise.all([post("page/person", { user: words.trim() || "-" }), post("page/products", { words })]);
  const links = [...(person ? [[personLink(words.trim()), " ", tag("Person")]] : []), ...items.map((item) => [itemLink(item), " ", tag(item.item)])];
  const nothing = note("No person has exactly this id, and no item has these words.");
  return [wide(panel(`Results for “${words}”`, links.length ? list(links, (link) => link) : nothing))];
}

export async function personView(user) {
  const person = await post("page/person", { user });
  if (!person) return unknown("person", user);
  const { totals, events, lists } = person;
  const counts = ["Events", "Lists", "Clicks", "Purchases"].map((name) => [name, count(totals[name.toLowerCase()])]);
  const latest = (shown, all) => (shown.length < all ? note(`The latest ${shown.length}`) : "");
  const listColumns = {
    Placement: (row) => [element("bdi", {}, row.placement), element("small", {}, moment(row.timestamp))],
    "First items": (row) => row.items.flatMap((item, n) => [n ? ", " : "", itemLink(item)]),
    Clicks: (row) => count(row.clicks),
    Revenue: (row) => money(row.revenue),
  };
  return [
    wide(panel(element("bdi", {}, user), person.arm ? element("p", { class: "legend" }, arm(person.arm, `In arm ${person.arm}`)) : "", columnFacts(person.columns))),
    wide(facts([...counts, ["Revenue", money(totals.revenue)]], "tiles")),
    panel("History", latest(events, totals.events), events.length ? eventTable(events, { Item: itemLink }) : note("They have no events.")),
    panel("Their list now", list(person.next, (row) => [itemLink(row), element("small", {}, row.reason)])),
    wide(panel("Lists shown", latest(lists, totals.lists), lists.length ? table("Lists shown", lists, listColumns, 2) : note("None is in the log."))),
  ];
}

export async function itemView(name, report) {
  const item = await post("page/item", { item: name });
  if (!item) return unknown("item", name);
  const trial = report.new_items.find((row) => row.item === name);
  const states = element("p", {}, tag(name), ...item.states.map((state) => tag(state, state === "Hidden" ? "bad" : "good")));
  const { title, ...columns } = item.columns;
  const interest = { title: "People with an interest", format: brief, smallestStep: 1, series: [{ name: "People:", kind: "arm-a", values: item.slices }] };
  const trialTiles = () => [["Lists while new", count(trial.lists)], ["Clicks", count(trial.clicks)], ["Click rate", estimate(trial.click_rate, percent)], ["Purchases", count(trial.purchases)], ["Revenue", money(trial.revenue)]];
  return [
    wide(panel(element("bdi", {}, item.title), element("div", { class: "described", "data-item": name }, element("div", {}, states, columnFacts({ ...columns, "Likes at the fit": count(item.likes) }))))),
    ...(trial ? [wide(facts(trialTiles(), "tiles"))] : []),
    ...(item.slices.length ? [wide(panel(interest.title, note("In each twentieth of the shop’s latest events"), lineChart({ ...interest, labels: item.times.map(day) })))] : []),
    panel("Latest events", item.events.length ? eventTable(item.events, { Person: (row) => personLink(row.person) }) : note("It has none among the shop’s latest.")),
    panel("Its fans also like", list(item.similar, itemLink)),
  ];
}
