// Starts a page, asks for the key if one is needed, and shows whatever goes wrong.

import { useKey } from "./api.js";
import { byId } from "./dom.js";

const [unlock, app] = ["unlock", "app"].map(byId);

/** Show the page once `load` succeeds. The focus goes to `first` after the key, and to `retried` after an error. */
export function openPage(load, { first, retried }) {
  async function start() {
    await load();
    const hadFocus = unlock.contains(document.activeElement);
    [unlock.hidden, app.hidden] = [true, false];
    if (hadFocus) byId(first).focus();
  }

  unlock.addEventListener("submit", async () => {
    useKey(unlock.elements.key.value);
    await start();
  });
  byId("retry").addEventListener("click", () => {
    byId(retried).focus({ preventScroll: true });
    return start();
  });
  return start();
}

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
