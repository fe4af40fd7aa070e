// Onboarding: each question is chosen from the answers so far.

import { latestOnly } from "./api.js";
import { byId, element } from "./dom.js";
import { tags } from "./row.js";
import { itemsThatAre, judge, onChange, visitor } from "./visitor.js";

const QUESTIONS = 5;
const panel = byId("question");
const start = byId("start-questions");
const answers = [...panel.querySelectorAll("[data-answer]")];
const post = latestOnly();
// How many questions have been answered, or null when none is being asked.
let answered = null;
let asked = null;

async function ask() {
  asked = null;
  if (answered === null) return;
  if (answered === QUESTIONS) return stopAsking();
  const [liked, disliked, skipped] = answers.map(({ dataset }) => itemsThatAre(dataset.answer));
  asked = await post("page/question", { liked, disliked, skipped, where: visitor.where });
  if (!asked || answered === null) return stopAsking();
  byId("question-number").textContent = `Question ${answered + 1} of ${QUESTIONS}`;
  byId("question-title").replaceChildren(element("bdi", { class: "title" }, asked.title), tags(asked));
  swap(start, panel, answers[0]);
}

export function stopAsking() {
  answered = null;
  swap(panel, start, start);
}

function swap(going, coming, focus) {
  const hadFocus = going.contains(document.activeElement);
  [going.hidden, coming.hidden] = [true, false];
  if (hadFocus) focus.focus();
}

onChange(ask);
byId("stop-questions").addEventListener("click", stopAsking);
start.addEventListener("click", () => {
  answered = 0;
  return ask();
});
for (const button of answers) {
  button.addEventListener("click", () => {
    if (!asked) return;
    answered += 1;
    judge(asked, button.dataset.answer);
  });
}
