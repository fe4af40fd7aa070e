// Starts the page on which a model is tried.

import { post } from "./api.js";
import { byId } from "./dom.js";
import { refresh } from "./forms.js";
import "./list.js";
import "./products.js";
import "./questions.js";
import "./search.js";
import { openPage } from "./unlock.js";
import { visitor } from "./visitor.js";

async function load() {
  // What the tab remembers may be of another model, served at this address before.
  const named = [...visitor.opinions.keys(), ...visitor.added];
  const known = new Set((await post("page/cards", { items: named })).map(({ item }) => item));
  for (const item of named) if (!known.has(item)) visitor.opinions.delete(item);
  if (!known.has(visitor.product?.item)) visitor.product = null;
  await refresh();
}

// The catalogue may have been changed from another tab.
addEventListener("visibilitychange", () => !document.hidden && !byId("app").hidden && refresh({ always: false }));

openPage(load, { first: "visitor-heading", retried: "list-heading" });
