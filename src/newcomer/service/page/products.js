// Adding a product and following its place, and hiding any product or showing it again.

import { latestOnly, post } from "./api.js";
import { byId, element, meaningOf, pause, refill, thumbnail } from "./dom.js";
import { summary } from "./feedback.js";
import { filledIn, refresh } from "./forms.js";
import { setOpinion, onChange, remember, request, visitor } from "./visitor.js";

const LONGEST_SIDE = 448;
const [form, box, products] = ["product", "product-search", "products"].map(byId);
const [postPlace, postSearch] = [latestOnly(), latestOnly()];

form.addEventListener("submit", async () => {
  const button = form.querySelector("button");
  const title = form.elements.title.value.trim();
  // If an answer was lost, the product may be there. The same id changes it, and makes no second one.
  const isRetry = visitor.unconfirmed?.title === title;
  const item = isRetry ? visitor.unconfirmed.item : `added-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  const blanks = Object.fromEntries([...form.querySelectorAll("[data-column]")].map(({ dataset }) => [dataset.column, null]));
  remember({ unconfirmed: { item, title } });
  const [file] = form.elements.picture.files;
  const picture = file ? { image: await asDataUrl(file) } : {};
  Object.assign(button, { ariaDisabled: true, textContent: "Adding… the first one takes longest" });
  say("");
  try {
    await post("v1/items", { items: [{ ...blanks, ...filledIn(form), ...picture, item, title, hidden: false }] });
  } catch (error) {
    const isRefused = error.status >= 400 && error.status < 500;
    if (!isRefused) say(`No answer came about “${title}”. Press “Add it” again: that makes no duplicate.`);
    throw error;
  } finally {
    Object.assign(button, { ariaDisabled: null, textContent: "Add it" });
  }
  form.reset();
  remember({ product: { item, title }, added: [...visitor.added, item], unconfirmed: null });
  say(`“${title}” is added.`);
  byId("place").focus();
  await refresh();
});

/** Upright, and small enough for a request whatever camera took it. */
async function asDataUrl(file) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) throw new Error(`“${file.name}” cannot be opened as a picture. Choose a JPEG, PNG or WebP.`);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = element("canvas", { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

onChange(async () => {
  const { product } = visitor;
  if (!product) return;
  const [card] = await postPlace("page/cards", { items: [product.item] });
  const { place, of } = await postPlace("page/place", { item: product.item, query: request() });
  const opinion = visitor.opinions.get(product.item)?.opinion;
  const name = `“${product.title}”`;
  if (card.hidden) say(`${name} is hidden from every list.`);
  else if (place) say(`${name} ranks number ${place.toLocaleString("en")} of ${of.toLocaleString("en")} for you.`, true);
  else if (opinion && opinion !== "skipped") say(`You ${opinion} ${name}, and your list follows from that.`, true);
  else say(`${name} does not pass your filters.`, true);
});

function say(text, withActions = false) {
  if (!withActions && byId("added-actions").contains(document.activeElement)) byId("place").focus();
  byId("added").hidden = !text;
  byId("added-actions").hidden = !withActions;
  byId("place").textContent = text;
}

async function setHidden({ item }, hidden) {
  await post("v1/items", { items: [{ item, hidden }] });
  await refresh();
}

byId("like-product").addEventListener("click", () => setOpinion(visitor.product, "liked"));
byId("hide-product").addEventListener("click", () => setHidden(visitor.product, true));

async function listProducts() {
  if (!byId("hiding").open) return;
  const words = box.value.trim();
  const cards = await postSearch("page/products", { words });
  const [hadFocus, before] = [products.contains(document.activeElement), meaningOf(products)];
  refill(products, cards.map(row), box);
  if (hadFocus && meaningOf(products) !== before) pause(products);
  const none = words ? `Nothing matches “${words}”.` : "No product was added here, and none is hidden.";
  byId("products-note").textContent = cards.length ? "A hidden product leaves everyone’s lists." : none;
}

function row(card) {
  const verb = card.hidden ? "Show" : "Hide";
  const button = element("button", { "aria-label": `${verb} ${card.title}` }, verb);
  button.addEventListener("click", () => setHidden(card, !card.hidden));
  return element("li", { "data-item": card.item, class: card.hidden ? "hidden" : "" }, thumbnail(card), summary(card), button);
}

box.addEventListener("input", listProducts);
byId("hiding").addEventListener("toggle", listProducts);
addEventListener("catalogue", listProducts);
