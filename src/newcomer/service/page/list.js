// The list, how it moved, and the request that made it.

import { asCurl, latestOnly } from "./api.js";
import { byId, element, keepInPlace, pause, refill } from "./dom.js";
import { row } from "./feedback.js";
import { onChange, request, visitor } from "./visitor.js";

const ROUTE = "v1/recommend";
const list = byId("list");
const post = latestOnly();
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

onChange(async () => {
  byId("curl").textContent = asCurl(ROUTE, request());
  byId("copy").textContent = "Copy as curl";
  list.setAttribute("aria-busy", true);
  const answer = await post(ROUTE, request());
  const cards = await post("page/cards", { items: answer.items.map(({ item }) => item) });
  // On a phone, the tools are below the list.
  if (byId("tools").contains(document.activeElement)) keepInPlace(byId("tools"), () => show(answer, cards));
  else show(answer, cards);
  list.setAttribute("aria-busy", false);
  byId("error").hidden = true;
});

function show({ items, personal, warnings }, cards) {
  const before = new Map([...list.children].map((old, place) => [old.dataset.item, { place, top: old.offsetTop }]));
  const rows = cards.map((card, place) => {
    // The badge says this once for the whole list.
    const reason = items.find(({ item }) => item === card.item).reason.replace(/^Not personal\. /, "");
    const made = row(card, reason);
    const move = before.size ? movement(before.get(card.item)?.place, place) : "";
    made.prepend(element("span", { class: "rank" }, `${place + 1}`, move));
    return made;
  });
  const isEmpty = !items.length;
  const isFiltered = Object.keys(visitor.where).length > 0;
  byId("personal").textContent = personal ? "Personal" : "Not personal yet";
  byId("personal").classList.toggle("on", personal);
  byId("personal").hidden = isEmpty;
  // What the service says of an empty list is meant for a program's author.
  byId("warnings").textContent = warnings.join(" ");
  byId("warnings").hidden = isEmpty || !warnings.length;
  byId("empty").hidden = !isEmpty;
  byId("empty-text").textContent = `Nothing is left to recommend${isFiltered ? " with these filters" : ""}.`;
  byId("clear-filters").hidden = !isFiltered;
  refill(list, rows, byId("list-heading"));
  if (!before.size) return;
  if (cards.some(({ item }, place) => before.get(item)?.place !== place)) pause(list);
  if (!reducedMotion.matches) rows.forEach((made) => slide(made, before.get(made.dataset.item)));
}

function movement(from, to) {
  if (from === to) return "";
  if (from === undefined) return element("span", { class: "move up", title: "Was not in the last list" }, "▲ in");
  const [direction, arrow] = from > to ? ["up", "▲"] : ["down", "▼"];
  return element("span", { class: `move ${direction}`, title: `Was number ${from + 1}` }, `${arrow} ${Math.abs(from - to)}`);
}

function slide(made, before) {
  const start = before ? { translate: `0 ${before.top - made.offsetTop}px` } : { opacity: 0 };
  made.animate([{ ...start, offset: 0 }], { duration: 350, easing: "ease-out" });
}

byId("copy").addEventListener("click", async () => {
  getSelection().selectAllChildren(byId("curl"));
  // Browsers offer the clipboard only on localhost and over HTTPS.
  await navigator.clipboard?.writeText(byId("curl").textContent);
  byId("copy").textContent = navigator.clipboard ? "Copied" : "Selected, for you to copy";
});
