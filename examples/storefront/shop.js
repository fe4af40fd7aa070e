// The shop's home page, its search results, and a product's page.

const byId = (id) => document.getElementById(id);
const money = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" });
const { item, wish } = Object.fromEntries(new URLSearchParams(location.search));

async function fromServer(route) {
  const response = await fetch(route, { method: "POST" });
  if (!response.ok) throw new Error(`The shop’s server answered ${response.status}.`);
  return response;
}

const shop = newcomer.connect({ token: async () => (await fromServer("token")).text() });

function card(result) {
  const [link, title, price] = ["a", "strong", "span"].map((tag) => document.createElement(tag));
  link.href = `?${new URLSearchParams({ item: result.item })}`;
  title.textContent = result.title || result.item;
  price.textContent = money.format(result.columns.price ?? 0);
  link.append(title, price);
  return link;
}

async function showList(heading, query) {
  byId("heading").textContent = heading;
  const k = 8;
  const list = await shop.show("#list", { ...query, k, columns: ["price"] }, card);
  byId("more").hidden = list.items.length < k;
  byId("more").onclick = async () => (byId("more").hidden = (await list.more()).items.length < k);
}

async function showProduct() {
  const named = new URLSearchParams({ item });
  const { title, price } = await (await fromServer(`product?${named}`)).json();
  byId("title").textContent = title;
  byId("price").textContent = money.format(price);
  byId("product").hidden = false;
  byId("buy").onclick = async () => {
    await fromServer(`buy?${named}`);
    byId("thanks").textContent = "Thank you. This is an example, so nothing is paid or sent.";
  };
  await shop.report("view", item);
}

addEventListener("unhandledrejection", (event) => {
  const { reason } = event;
  event.preventDefault();
  const hint = reason instanceof TypeError ? ` Was newcomer started with --allow-origin ${location.origin}?` : "";
  Object.assign(byId("error"), { hidden: false, textContent: reason.message + hint });
});

if (item) {
  showProduct();
  showList("People also like", { placement: "product", item });
} else if (wish) {
  showList(`Results for “${wish}”`, { placement: "search", wish });
} else {
  showList("For you", { placement: "home", fresh: 0.125 });
}
