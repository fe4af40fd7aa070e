// Likes and dislikes: the rows of items whose buttons give them, and the chips that take them back.

import { byId, element, icon, meaningOf, pause, refill, thumbnail } from "./dom.js";
import { setOpinion, onChange, visitor } from "./visitor.js";

export const summary = (card) => element("div", { class: "what" }, element("bdi", { class: "title" }, card.title), tags(card));

export function row(card, reason) {
  const what = summary(card);
  if (reason) what.append(element("p", { class: "reason" }, reason));
  const buttons = [button(card, "liked", "Like", "heart"), button(card, "disliked", "Dislike", "cross")];
  return element("li", { "data-item": card.item }, thumbnail(card), what, ...buttons);
}

export function tags(card) {
  const own = visitor.added.includes(card.item) ? [element("span", { class: "tag yours" }, "you added this")] : [];
  return element("span", { class: "tags" }, ...own, ...card.tags.map((tag) => element("span", { class: "tag" }, tag)));
}

function button(card, opinion, verb, symbol) {
  const pressed = visitor.opinions.get(card.item)?.opinion === opinion;
  const attributes = { class: opinion, title: verb, "aria-label": `${verb} ${card.title}`, "aria-pressed": pressed };
  const node = element("button", attributes, icon(symbol));
  node.addEventListener("click", () => {
    node.setAttribute("aria-pressed", !pressed);
    setOpinion(card, pressed ? null : opinion);
  });
  return node;
}

// The latest comes first.
onChange(() => {
  const held = [...visitor.opinions.values()].filter(({ opinion }) => opinion !== "skipped");
  const chips = byId("opinions");
  const isShorter = held.length < chips.children.length;
  const made = element("ul", {}, ...held.reverse().map(chip));
  // Pressing a chip can be what leaves a field, and so what made this change.
  if (meaningOf(made) !== meaningOf(chips)) refill(chips, [...made.children], byId("visitor-heading"));
  if (isShorter) pause(chips);
  const isFilled = (part) => Object.keys(part).length > 0;
  byId("no-feedback").hidden = held.length > 0;
  byId("restart").hidden = !visitor.opinions.size && ![visitor.attributes, visitor.where, visitor.reranking].some(isFilled);
});

function chip(entry) {
  const isLike = entry.opinion === "liked";
  const label = `Take back your ${isLike ? "like" : "dislike"} of ${entry.title}`;
  const parts = [...(isLike ? [icon("heart")] : []), element("bdi", {}, entry.title), icon("cross")];
  const remove = element("button", { class: entry.opinion, title: label, "aria-label": label }, ...parts);
  remove.addEventListener("click", () => setOpinion(entry, null));
  return element("li", { "data-item": entry.item }, remove);
}
