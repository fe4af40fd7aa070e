// Finding an item to like or dislike.

import { latestOnly } from "./api.js";
import { byId } from "./dom.js";
import { row } from "./row.js";

const box = byId("search");
const found = byId("found");
const post = latestOnly();

async function search() {
  const words = box.value.trim();
  const cards = await post("page/search", { words });
  found.replaceChildren(...cards.map((card) => row(card)));
  byId("not-found").textContent = words && !cards.length ? `Nothing matches “${words}”.` : "";
}

/** The results make way, so that the list can be seen to change. */
function close() {
  // On a touch screen, focus would bring the keyboard back over the list.
  if (matchMedia("(hover: hover)").matches) box.focus();
  box.value = "";
  found.replaceChildren();
  return search();
}

box.addEventListener("input", search);
found.addEventListener("click", (event) => event.target.closest("button") && close());

byId("finder").addEventListener("keydown", (event) => {
  const stops = [box, ...found.querySelectorAll("button.liked")];
  const here = stops.findIndex((stop) => stop === event.target || stop.parentNode === event.target.parentNode);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (step) stops[here + step]?.focus();
  else if (event.key === "Enter" && event.target === box) stops[1]?.focus();
  else if (event.key === "Escape") close();
  else return;
  event.preventDefault();
});
