// An item in the list or in the search results.

import { element, icon } from "./dom.js";
import { judge, visitor } from "./visitor.js";

export function row(card, reason) {
  const what = element("div", { class: "what" }, element("bdi", { class: "title" }, card.title), tags(card));
  if (reason) what.append(element("p", { class: "reason" }, reason));
  const buttons = [button(card, "liked", "Like", "heart"), button(card, "disliked", "Dislike", "cross")];
  return element("li", { "data-item": card.item }, what, ...buttons);
}

export function tags(card) {
  const own = card.item === visitor.product?.item ? [element("span", { class: "tag yours" }, "you added this")] : [];
  return element("span", { class: "tags" }, ...own, ...card.tags.map((tag) => element("span", { class: "tag" }, tag)));
}

function button(card, opinion, verb, symbol) {
  const pressed = visitor.opinions.get(card.item)?.opinion === opinion;
  const attributes = { class: opinion, title: verb, "aria-label": `${verb} ${card.title}`, "aria-pressed": pressed };
  const node = element("button", attributes, icon(symbol));
  node.addEventListener("click", () => judge(card, pressed ? null : opinion));
  return node;
}
