// Starts the page, asks for the key if one is needed, and shows whatever goes wrong.

import { post, useKey } from "./api.js";
import { byId } from "./dom.js";
import { refresh } from "./forms.js";
import "./list.js";
import "./products.js";
import "./questions.js";
import "./search.js";
import { visitor } from "./visitor.js";

const [unlock, app] = ["unlock", "app"].map(byId);

async function start() {
  // What the tab remembers may be of another model, served at this address before.
  const named = [...visitor.opinions.keys(), ...visitor.added];
  const known = new Set((await post("page/cards", { items: named })).map(({ item }) => item));
  for (const item of named) if (!known.has(item)) visitor.opinions.delete(item);
  if (!known.has(visitor.product?.item)) visitor.product = null;
  await refresh();
  const hadFocus = unlock.contains(document.activeElement);
  [unlock.hidden, app.hidden] = [true, false];
  if (hadFocus) byId("visitor-heading").focus();
}

unlock.addEventListener("submit", async () => {
  useKey(unlock.elements.key.value);
  await start();
});

byId("retry").addEventListener("click", () => {
  byId("list-heading").focus({ preventScroll: true });
  return start();
});

// The catalogue may have been changed from another tab.
addEventListener("visibilitychange", () => !document.hidden && !app.hidden && refresh({ always: false }));

addEventListener("submit", (event) => event.preventDefault());

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  const isLocked = event.reason.status === 401;
  byId("error-text").textContent = isLocked ? "That is not this service’s key." : event.reason.message;
  byId("error").hidden = isLocked && unlock.hidden;
  if (isLocked) {
    [unlock.hidden, app.hidden] = [false, true];
    unlock.elements.key.focus();
  }
  byId("retry").hidden = !unlock.hidden;
});

start();
