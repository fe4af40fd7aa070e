// Finding an item to like or dislike.

import { latestOnly } from "./api.js";
import { byId, pause, refill } from "./dom.js";
import { row } from "./feedback.js";

const box = byId("search");
const found = byId("found");
const post = latestOnly();
const hearts = () => [...found.querySelectorAll("button.liked")];
// The words that the results on show are for, and whether the keyboard waits to go to newer ones.
let shownFor = "";
let isAwaited = false;

async function search() {
  const words = box.value.trim();
  const cards = await post("page/search", { words });
  shownFor = words;
  refill(found, cards.map((card) => row(card)), box);
  byId("not-found").textContent = words && !cards.length ? `Nothing matches “${words}”.` : "";
  if (isAwaited && document.activeElement === box) {
    pause(found);
    hearts()[0]?.focus();
  }
  isAwaited = false;
}

/** The results make way, so that the list can be seen to change. */
function close({ pointerType }) {
  // After a tap, focus would bring the keyboard back over the list.
  if (pointerType !== "touch") box.focus();
  box.value = "";
  found.replaceChildren();
  return search();
}

box.addEventListener("input", () => {
  isAwaited = false;
  return search();
});
addEventListener("catalogue", () => box.value && search());
found.addEventListener("click", (event) => event.target.closest("button") && close(event));

byId("search-area").addEventListener("keydown", (event) => {
  const stops = [box, ...hearts()];
  const here = stops.findIndex((stop) => stop === event.target || stop.parentNode === event.target.closest("li"));
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: event.target === box ? 1 : 0 }[event.key];
  if (event.isComposing) return;
  if (step === 1 && event.target === box && shownFor !== box.value.trim()) isAwaited = true;
  else if (step) stops[here + step]?.focus();
  else if (event.key === "Escape") close(event);
  else return;
  event.preventDefault();
});
