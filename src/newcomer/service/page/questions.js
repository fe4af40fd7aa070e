// Onboarding: each question is chosen from the answers so far.

import { latestOnly } from "./api.js";
import { byId, element, pause, thumbnail } from "./dom.js";
import { tags } from "./feedback.js";
import { itemsWith, setOpinion, onChange, remember, visitor } from "./visitor.js";

const QUESTIONS = 5;
const panel = byId("question");
const start = byId("start-questions");
const answers = [...panel.querySelectorAll("[data-answer]")];
const post = latestOnly();
// The item on show, and whether it still waits for its answer.
let asked = null;
let isOpen = false;

async function ask() {
  const before = asked;
  if (visitor.answered === null || visitor.answered === QUESTIONS) return stop();
  const [liked, disliked, skipped] = answers.map(({ dataset }) => itemsWith(dataset.answer));
  const card = await post("page/question", { liked, disliked, skipped, where: visitor.where });
  if (visitor.answered === null) return;
  [asked, isOpen] = [card, Boolean(card)];
  const first = card ? answers[0] : byId("stop-questions");
  if (!card && answers.includes(document.activeElement)) first.focus();
  panel.classList.toggle("exhausted", !card);
  byId("question-number").textContent = card ? `Question ${visitor.answered + 1} of ${QUESTIONS}` : "No question";
  const cure = Object.keys(visitor.where).length ? "Loosen a filter" : "Start again";
  const title = card && element("bdi", { class: "title", title: card.title }, card.title);
  byId("question-title").replaceChildren(...(card ? [thumbnail(card), element("span", { class: "what" }, title, tags(card))] : [`Nothing is left to ask about. ${cure} to go on.`]));
  if (card?.item !== before?.item) pause(answers[0].parentNode);
  swap(start, panel, first);
}

function stop() {
  [asked, isOpen] = [null, false];
  remember({ answered: null });
  if (!panel.hidden) pause(start.parentNode);
  swap(panel, start, start);
}

function swap(going, coming, focus) {
  const hadFocus = going.contains(document.activeElement);
  [going.hidden, coming.hidden] = [true, false];
  if (hadFocus) focus.focus();
}

onChange(ask);
byId("stop-questions").addEventListener("click", stop);
start.addEventListener("click", () => {
  remember({ answered: 0 });
  return ask();
});
for (const button of answers) {
  button.addEventListener("click", () => {
    if (!isOpen) return;
    isOpen = false;
    visitor.answered += 1;
    setOpinion(asked, button.dataset.answer);
  });
}
