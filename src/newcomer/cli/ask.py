"""`newcomer ask`"""

import io
import signal
import sys
import warnings
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from newcomer.cli import options, tables
from newcomer.cli.messages import say
from newcomer.cli.outputs import check_output
from newcomer.cli.reading import OF_EVENTS, reads
from newcomer.cli.recommend import show_one
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.data.options import ReadAs, Reading

if TYPE_CHECKING:
    from newcomer.recommender.results import Question

_HOW = "Answer y (like), n (dislike), Enter or ? (don't know), or q (stop and see the list)."
_SPELLINGS = {
    "liked": ("y", "yes", "l", "like", "liked", "+"),
    "disliked": ("n", "no", "d", "dislike", "disliked", "-"),
    "skipped": ("", "?", "s", "skip", "dont know", "i dont know", "do not know", "idk", "unknown"),
    None: ("q", "quit", "stop", "done", "exit"),
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words}


@reads(without=OF_EVENTS)
def ask(
    model: options.ModelFile,
    questions: Annotated[
        int, Option("--questions", metavar="N", help="How many questions to ask at most.")
    ] = 10,
    among: options.Among = None,
    exclude: options.Exclude = None,
    where: options.Where = None,
    fresh: options.Fresh = 0,
    diversity: options.Diversity = 0,
    at_most: options.AtMost = None,
    explain: options.Explain = False,
    k: options.Length = 10,
    out: options.CsvOut = None,
    *,
    reading: Reading,
) -> None:
    """Ask a newcomer about a few items, and then make their list.

    Each question is the one whose answer would reveal most. The filters hold for the questions too.
    """
    from newcomer.data.queries import read_items
    from newcomer.recommender.recommender import load

    if questions < 1:
        raise InputError(f"--questions cannot be {questions}", "Give a whole number from 1.")
    check_output(out, model, among)
    filters: dict[str, Any] = {
        "among": among and read_items(ReadAs(among, reading)),
        "exclude": exclude or (),
        "where": options.parse_groups("--where", where),
    }
    recommender, limits = load(model), options.parse_limits(at_most)
    recommend = partial(
        recommender.recommend, k=k, fresh=fresh, diversity=diversity, at_most=limits, **filters
    )
    # A trial, so that errors and warnings come before the questions, and only once.
    is_any_left = bool(recommend())
    if not recommender.model.personal:
        say(f"Note: the model {recommender.model.name} gives everyone the same scores.")
    answers: dict[str, Any] = {"liked": [], "disliked": [], "skipped": []}
    with warnings.catch_warnings(action="ignore", category=NewcomerWarning):
        if is_any_left:
            say(_HOW)
        for number in range(1, questions + 1):
            question = recommender.ask(**answers, **filters)
            if question is None or not (answer := _answer(question, f"{number}/{questions}")):
                break
            answers[answer].append(question.item)
        ranking = recommend(liked=answers["liked"], disliked=answers["disliked"], explain=explain)
    show_one(None, "you", ranking, out, explain=explain)


def _answer(question: "Question", count: str) -> str | None:
    """What the person says of the item, or None to stop."""
    name = f"{question.title} ({question.item})" if question.title else question.item
    while line := _line(tables.printable(f"{count} Do you like {name}? [y/n/?/q] ")):
        words = " ".join(line.casefold().replace("'", "").replace("’", "").split()).strip(".!")
        if words in _MEANINGS:
            return _MEANINGS[words]
        say(_HOW)
    return None


def _line(prompt: str) -> str:
    """Empty at the end of the input. The prompt is no result, so it goes to standard error."""
    if sys.stdin is None:
        return ""
    if sys.platform != "win32":
        # Importing Polars makes a wait for input go on after Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    print(prompt, end="", file=sys.stderr, flush=True)
    # As bytes where possible, so that one which is no text is only an odd answer.
    if isinstance(sys.stdin, io.TextIOWrapper):
        line = str(sys.stdin.buffer.readline().decode("utf-8-sig", "replace"))
    else:
        line = sys.stdin.readline()
    if not (sys.stdin.isatty() and line.endswith("\n")):
        say(tables.printable(line.strip()))
    return line
