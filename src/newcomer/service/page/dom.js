// Making and replacing elements, so that the focus, the scroll position and a second click do no harm.
// A string only ever becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** An item's picture, or the room for one. Its title is always beside it, so it needs no other text. */
export const thumbnail = ({ picture }) => (picture ? element("img", { class: "picture", src: picture, alt: "" }) : element("span", { class: "picture" }));

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  use.setAttribute("href", `#${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

/**
 * Replace a list's rows. The keyboard stays on its button if that item is still there. If not, it goes to
 * the row in that place, where Enter does nothing, or else to `fallback`.
 */
export function refill(list, rows, fallback) {
  const focused = document.activeElement;
  const place = [...list.children].findIndex((old) => old.contains(focused));
  const item = list.children[place]?.dataset.item;
  list.replaceChildren(...rows);
  if (place < 0) return;
  const same = rows.find((made) => made.dataset.item === item);
  const button = [...(same?.querySelectorAll("button") ?? [])].find(({ className }) => className === focused.className);
  const next = button ?? rows[place] ?? rows.at(-1) ?? fallback;
  if (next.matches("li")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  if (next.matches(":focus-visible")) next.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** What each of the buttons in `part` does. */
export const meaningOf = (part) => JSON.stringify([...part.querySelectorAll("button")].map((button) => [button.closest("li").dataset.item, button.ariaLabel]));

/** Make a change, and scroll so that `node` is where it was on the screen. */
export function keepInPlace(node, update) {
  const before = node.getBoundingClientRect().top;
  update();
  scrollBy(0, node.getBoundingClientRect().top - before);
}

const CONTROLS = "button, summary, label, a";
// As long as a double click may take, and as far as a double tap may stray.
const DOUBLE_CLICK_MS = 500;
const DOUBLE_TAP_PIXELS = 30;
let lastClick = { timeStamp: -Infinity };

/** The buttons in `part` mean something new. They are disabled until that can have been seen. */
export function pause(part) {
  for (const button of part.querySelectorAll("button")) {
    button.ariaDisabled = true;
    clearTimeout(button.resuming);
    button.resuming = setTimeout(() => (button.ariaDisabled = null), DOUBLE_CLICK_MS);
  }
}

/** Is this the second half of a double click, on a control that came under the pointer after the first? */
function isStray({ detail, timeStamp, clientX, clientY }, control) {
  const isNear = Math.hypot(clientX - lastClick.clientX, clientY - lastClick.clientY) < DOUBLE_TAP_PIXELS;
  return detail > 0 && control !== lastClick.control && isNear && timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS;
}

// Two clicks with typing or a choice between them are no double click.
addEventListener("input", () => (lastClick = { timeStamp: -Infinity }), { capture: true });

addEventListener("click", (event) => {
  const control = event.target.closest(CONTROLS);
  if (!control) return;
  const isButton = control.matches("button");
  // The system's double click may be set slower than ours.
  if (control.ariaDisabled === "true" || (isButton && event.detail > 1) || isStray(event, control)) {
    event.preventDefault();
    event.stopPropagation();
    release();
  } else if (isButton) {
    const { timeStamp, clientX, clientY } = event;
    lastClick = { control, timeStamp, clientX, clientY };
  }
}, { capture: true });

addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());

/** Settles once no control is held down. One that is replaced or moved in the middle of a click never gets it. */
export let released = Promise.resolve();
let settle = null;
let giveUp;

function press({ target }) {
  if (!target.closest?.(CONTROLS)) return;
  clearTimeout(giveUp);
  if (!settle) released = new Promise((resolve) => (settle = resolve));
}

function release() {
  settle?.();
  settle = null;
}

addEventListener("pointerdown", (event) => event.button === 0 && !event.target.matches("input, select") && press(event));
addEventListener("keydown", (event) => event.key === " " && event.target.matches("button, summary") && press(event));
for (const type of ["click", "pointercancel", "contextmenu", "blur"]) addEventListener(type, release);
// A click comes a moment after the finger lifts, or not at all.
for (const type of ["pointerup", "keyup"]) {
  addEventListener(type, () => {
    clearTimeout(giveUp);
    giveUp = setTimeout(release, DOUBLE_CLICK_MS);
  });
}
