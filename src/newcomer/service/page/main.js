// Starts the page, asks for the key if one is needed, and shows whatever goes wrong.

import { post, useKey } from "./api.js";
import { byId } from "./dom.js";
import { filledIn, filterField, valueField } from "./fields.js";
import "./list.js";
import "./opinions.js";
import "./product.js";
import { stopAsking } from "./questions.js";
import "./search.js";
import { change } from "./visitor.js";

const SHARES = { fresh: 0.2, diversity: 0.5 };
const [attributes, filters, shaping, unlock] = ["attributes", "filters", "shaping", "unlock"].map(byId);

async function start() {
  const about = await post("page/about");
  byId("about").textContent = `${about.items.toLocaleString("en")} items, ranked by the model “${about.model}”`;
  attributes.replaceChildren(...about.attributes.map((column) => valueField(column, "Not said")));
  byId("about-you").hidden = !about.attributes.length;
  filters.replaceChildren(...about.columns.map(filterField));
  byId("product-columns").replaceChildren(...about.columns.map((column) => valueField(column)));
  unlock.hidden = true;
  document.querySelector("main").hidden = false;
  readForms();
}

function readForms() {
  const ticked = Object.entries(SHARES).filter(([name]) => shaping.elements[name].checked);
  change({ attributes: filledIn(attributes), where: filledIn(filters), shaping: Object.fromEntries(ticked) });
}

for (const form of [attributes, filters, shaping]) form.addEventListener("change", readForms);

byId("restart").addEventListener("click", () => {
  stopAsking();
  for (const form of [attributes, filters, shaping]) form.reset();
  byId("start-questions").focus();
  change({ opinions: new Map(), attributes: {}, where: {}, shaping: {} });
});

unlock.addEventListener("submit", () => {
  useKey(unlock.elements.key.value);
  return start();
});

addEventListener("submit", (event) => event.preventDefault());

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  const isLocked = event.reason.status === 401;
  byId("trouble").textContent = isLocked ? "That is not this service’s key." : event.reason.message;
  byId("trouble").hidden = isLocked && unlock.hidden;
  if (isLocked) {
    unlock.hidden = false;
    unlock.elements.key.focus();
  }
});

start();
