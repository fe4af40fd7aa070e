// newcomer's client for a shop's pages: it shows lists, and reports the clicks on them.
//
//   const shop = newcomer.connect({ token: () => fetch("/token", { method: "POST" }).then((r) => r.text()) });
//   shop.show("#for-you", { placement: "home", k: 6, columns: ["url", "image", "price"] });

(() => {
  const script = document.currentScript?.src;
  // A token lasts for fifteen minutes.
  const RENEW_AFTER_MS = 10 * 60 * 1000;
  const latestShown = new WeakMap();

  /** `token` is one from /v1/tokens, or a function that gets a new one from your server. */
  function connect({ token, url = new URL("..", script).href }) {
    let held;

    function bearer() {
      if (typeof token !== "function") return token;
      if (!held || Date.now() - held.since > RENEW_AFTER_MS) {
        held = { since: Date.now(), token: Promise.resolve().then(token) };
        held.token.catch(() => (held = null));
      }
      return held.token;
    }

    async function post(route, body, isRetry = false) {
      const response = await fetch(`${url.replace(/\/$/, "")}/v1/${route}`, {
        method: "POST",
        headers: { "Content-Type": "application/json", Authorization: `Bearer ${await bearer()}` },
        body: JSON.stringify(body),
        // So that a click is reported although it leaves the page.
        keepalive: route === "events",
      });
      if (response.ok) return response.json();
      if (response.status === 401 && !isRetry && typeof token === "function") {
        held = null;
        return post(route, body, true);
      }
      const { error = response.statusText, field } = await response.json().catch(() => ({}));
      throw Object.assign(new Error(`newcomer: ${error}`), { status: response.status, field });
    }

    /** A query with `item` goes to /v1/similar, one with `items` to /v1/rank, and any other to /v1/recommend. */
    const ask = (query = {}) => post("item" in query ? "similar" : "items" in query ? "rank" : "recommend", query);

    /** Report that the visitor did something, such as "view" or "cart". */
    async function report(event, item, list) {
      try {
        return await post("events", { events: [{ event, item, list }] });
      } catch (error) {
        // The page was open for so long that its list can no longer be credited.
        if (error.field === "events.0.list") return report(event, item);
        throw error;
      }
    }

    /** Fill an element, or the one that a selector finds, with a list. `render` makes an item's node. */
    async function show(target, query = {}, render = card) {
      const parent = typeof target === "string" ? document.querySelector(target) : target;
      if (!parent) throw new Error(`newcomer: the page has no ${target}`);
      const call = Symbol();
      latestShown.set(parent, call);

      function row(result, list) {
        const node = element(parent.matches("ol, ul") ? "li" : "div", "item", render(result, list));
        node.dataset.item = result.item;
        const clicked = ({ button }) => button <= 1 && report("click", result.item, list);
        for (const type of ["click", "auxclick"]) node.addEventListener(type, clicked);
        // Once the click has come, there is no time to get a new token.
        for (const type of ["pointerenter", "focusin"]) node.addEventListener(type, bearer);
        return node;
      }

      let last = await ask(query);
      const rows = () => last.items.map((result) => row(result, last.list));
      if (latestShown.get(parent) === call) parent.replaceChildren(...rows());

      let pages = Promise.resolve();
      /** Add the next page. Calls take turns, so that a double click repeats nothing. */
      function more() {
        const next = async () => {
          last = await ask({ ...query, after: last.list });
          if (latestShown.get(parent) === call) parent.append(...rows());
          return last;
        };
        return (pages = pages.then(next, next));
      }
      return { ...last, more };
    }

    return { ask, report, show };
  }

  /** From the title, and the columns `url`, `image` and `price` if they were asked for. */
  function card({ item, title, reason, columns = {} }) {
    const [href, src] = [columns.url, columns.image].map(webAddress);
    const node = element(href ? "a" : "div", "card");
    if (href) node.href = href;
    if (src) node.append(Object.assign(element("img", "image"), { src, alt: "", loading: "lazy" }));
    const texts = { title: title || item, price: columns.price?.toLocaleString(), reason };
    for (const [name, text] of Object.entries(texts)) if (text) node.append(element("span", name, text), " ");
    return node;
  }

  /** A catalogue's "javascript:" link must not run in the shop. */
  function webAddress(cell) {
    const { protocol, href } = Object.assign(document.createElement("a"), cell ? { href: [cell].flat()[0] } : {});
    return /^https?:$/.test(protocol) ? href : null;
  }

  /** A string only ever becomes text, never markup. */
  function element(tag, name, ...children) {
    const node = document.createElement(tag);
    node.className = `newcomer-${name}`;
    node.append(...children);
    return node;
  }

  globalThis.newcomer = { connect };
})();
