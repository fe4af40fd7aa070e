// Chooses the view from the address: all figures, a search, a person or an item.

import { latestOnly, post } from "../api.js";
import { byId, element, thumbnail } from "../dom.js";
import { openPage } from "../unlock.js";
import { found, itemView, personView } from "./details.js";
import { overview } from "./overview.js";

const DAY = 86400;
const [view, period, placement] = ["view", "period", "placement"].map(byId);
const [postReport, postStatus] = [latestOnly(), latestOnly()];
// A report takes long, so it is kept until the period changes or a new one is asked for.
let report, status;
let turns = 0;

async function load() {
  view.ariaBusy = true;
  const from = (Math.floor(Date.now() / 1000 / DAY) + 1 - period.value) * DAY;
  try {
    [report, status] = await Promise.all([postReport("v1/report", { from }), postStatus("page/overview")]);
  } finally {
    byId("loading").hidden = true;
  }
  const chosen = placement.value;
  const names = new Set(report.rows.map((row) => row.placement));
  placement.replaceChildren(new Option("All", ""), ...[...names].map((name) => new Option(name, name, false, name === chosen)));
  Object.assign(byId("notice"), { textContent: status.notice, hidden: !status.notice });
  await show();
}

async function show() {
  const turn = ++turns;
  const { item, person, find } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  view.ariaBusy = true;
  let parts;
  if (item) parts = await itemView(item, report);
  else if (person) parts = await personView(person);
  else if (find) parts = await found(find);
  else parts = overview(report, status, placement.value || null);
  await addPictures(parts);
  if (turn !== turns) return;
  const isDetail = Boolean(item || person || find);
  [byId("back").hidden, byId("choices").hidden, byId("error").hidden] = [!isDetail, isDetail, true];
  view.replaceChildren(...status.problems.map((problem) => element("p", { class: "warning wide" }, problem)), ...parts);
  view.ariaBusy = false;
}

/** Before the name of each item that has one. */
async function addPictures(parts) {
  const places = parts.flatMap((part) => [...part.querySelectorAll("[data-item]")]);
  const cards = await post("page/cards", { items: [...new Set(places.map(({ dataset }) => dataset.item))] });
  const pictured = new Map(cards.filter(({ picture }) => picture).map((card) => [card.item, card]));
  for (const place of places) if (pictured.has(place.dataset.item)) place.prepend(thumbnail(pictured.get(place.dataset.item)));
}

addEventListener("hashchange", async () => {
  if (!report) return;
  await show();
  view.focus({ preventScroll: true });
  scrollTo(0, 0);
});
period.addEventListener("change", load);
placement.addEventListener("change", show);
byId("refresh").addEventListener("click", load);
byId("find").addEventListener("submit", ({ target }) => {
  location.hash = new URLSearchParams({ find: target.elements.words.value });
});

openPage(load, { first: "view", retried: "view" });
