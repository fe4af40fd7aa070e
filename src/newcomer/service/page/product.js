// Adding a product, and following its place as the visitor changes.

import { latestOnly, post } from "./api.js";
import { byId } from "./dom.js";
import { filledIn } from "./fields.js";
import { change, judge, onChange, request, visitor } from "./visitor.js";

const form = byId("product");
const postLatest = latestOnly();

form.addEventListener("submit", async () => {
  const title = form.elements.title.value.trim();
  const item = `added-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  const button = form.querySelector("button");
  Object.assign(button, { disabled: true, textContent: "Adding… the first one takes longest" });
  try {
    await post("v1/items", { items: [{ ...filledIn(form), item, title }] });
  } finally {
    Object.assign(button, { disabled: false, textContent: "Add it" });
  }
  form.reset();
  say(`“${title}” is added.`);
  byId("place").focus();
  change({ product: { item, title } });
});

onChange(async () => {
  const { product } = visitor;
  byId("landing-actions").hidden = !product;
  if (!product) return;
  const { place, of } = await postLatest("page/place", { item: product.item, asked: request() });
  if (product !== visitor.product) return;
  const opinion = visitor.opinions.get(product.item)?.opinion;
  if (place) say(`“${product.title}” ranks number ${place.toLocaleString("en")} of ${of.toLocaleString("en")} for you.`);
  else if (opinion) say(`You ${opinion} “${product.title}”, and your list follows from that.`);
  else say(`“${product.title}” does not pass your filters.`);
});

byId("like-product").addEventListener("click", () => judge(visitor.product, "liked"));

byId("hide-product").addEventListener("click", async () => {
  const { item, title } = visitor.product;
  await post("v1/items", { items: [{ item, hidden: true }] });
  say(`“${title}” is hidden from every list.`);
  byId("place").focus();
  change({ product: null });
});

function say(text) {
  byId("landing").hidden = false;
  byId("place").textContent = text;
}
