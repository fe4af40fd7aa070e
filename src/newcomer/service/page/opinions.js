// What the visitor has liked and disliked. Each can be taken back.

import { byId, element, icon, refill } from "./dom.js";
import { judge, onChange, visitor } from "./visitor.js";

onChange(() => {
  const held = [...visitor.opinions.values()].filter(({ opinion }) => opinion !== "skipped");
  refill(byId("opinions"), held.map(chip), byId("start-questions"));
  const said = (part) => Object.keys(part).length > 0;
  byId("stranger").hidden = held.length > 0 || said(visitor.attributes);
  byId("restart").hidden = !visitor.opinions.size && ![visitor.attributes, visitor.where, visitor.shaping].some(said);
});

function chip(judged) {
  const isLike = judged.opinion === "liked";
  const label = `Take back your ${isLike ? "like" : "dislike"} of ${judged.title}`;
  const parts = [...(isLike ? [icon("heart")] : []), element("bdi", {}, judged.title), icon("cross")];
  const button = element("button", { class: judged.opinion, title: "Take back", "aria-label": label }, ...parts);
  button.addEventListener("click", () => judge(judged, null));
  return element("li", {}, button);
}
