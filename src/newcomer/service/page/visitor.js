// Who is at the page. The tab keeps it, and the service does not: each request says it all.

const STORAGE_KEY = `newcomer ${location.pathname}`;
const listeners = [];

export const visitor = {
  // By item, oldest first: its title, and "liked", "disliked" or "skipped".
  opinions: new Map(),
  attributes: {},
  where: {},
  reranking: {},
  // How many questions they have answered, or null when none is being asked.
  answered: null,
  // The ids of the products that they added, the last of those, and one whose answer has not come.
  added: [],
  product: null,
  unconfirmed: null,
};

// A browser may forbid storage. The page then works without it.
try {
  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  Object.assign(visitor, stored, { opinions: new Map(stored?.opinions) });
} catch {}

export function remember(parts) {
  Object.assign(visitor, parts);
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ...visitor, opinions: [...visitor.opinions] }));
  } catch {}
}

export function onChange(listener) {
  listeners.push(listener);
}

export function change(parts = {}) {
  remember(parts);
  for (const listener of listeners) listener();
}

/** No `opinion` takes the earlier one back. */
export function setOpinion({ item, title }, opinion) {
  visitor.opinions.delete(item);
  if (opinion) visitor.opinions.set(item, { item, title, opinion });
  change();
}

export function itemsWith(wanted) {
  return [...visitor.opinions.values()].filter(({ opinion }) => opinion === wanted).map(({ item }) => item);
}

/** The body for /v1/recommend, without what is empty. */
export function request() {
  const { attributes, where, reranking } = visitor;
  const parts = { liked: itemsWith("liked"), disliked: itemsWith("disliked"), attributes, where };
  const filled = Object.entries(parts).filter(([, part]) => Object.keys(part).length);
  return { ...Object.fromEntries(filled), ...reranking, k: 10, explain: true };
}
