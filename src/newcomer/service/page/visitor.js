// Who is at the page. Nothing of it is stored: each request says it all.

const listeners = [];

export const visitor = {
  // By item, oldest first: its title, and "liked", "disliked" or "skipped".
  opinions: new Map(),
  attributes: {},
  where: {},
  shaping: {},
  // The product that they added last.
  product: null,
};

export function onChange(listener) {
  listeners.push(listener);
}

export function change(parts = {}) {
  Object.assign(visitor, parts);
  for (const listener of listeners) listener();
}

/** No `opinion` takes the earlier one back. */
export function judge({ item, title }, opinion) {
  visitor.opinions.delete(item);
  if (opinion) visitor.opinions.set(item, { item, title, opinion });
  change();
}

export function itemsThatAre(wanted) {
  return [...visitor.opinions.values()].filter(({ opinion }) => opinion === wanted).map(({ item }) => item);
}

/** The body for /v1/recommend, without what is empty. */
export function request() {
  const { attributes, where, shaping } = visitor;
  const parts = { liked: itemsThatAre("liked"), disliked: itemsThatAre("disliked"), attributes, where };
  const filled = Object.entries(parts).filter(([, part]) => Object.keys(part).length);
  return { ...Object.fromEntries(filled), ...shaping, k: 10, explain: true };
}
