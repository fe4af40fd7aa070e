"""The commands that ask a model file: `recommend`, `rank`, `ask`, `similar` and more."""

import io
import signal
import sys
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import newcomer
from newcomer.cli import tables
from newcomer.cli.messages import say
from newcomer.cli.options import Cluster, ModelFile, Repeated, flag, parse_groups, parse_pairs
from newcomer.cli.outputs import check_output
from newcomer.cli.reading import FITTED, OF_EVENTS, read_as, reads
from newcomer.core.errors import InputError, NewcomerWarning, some_of
from newcomer.data.options import ReadOptions

if TYPE_CHECKING:
    from newcomer.recommender.results import Question, Ranking, Rankings

File = Path | None
Users = Annotated[File, flag("--users CSV", "People: a `user` column, and any attributes.")]
Histories = Annotated[File, flag("--histories CSV", "People's events, as in interactions.csv.")]
Among = Annotated[File, flag("--among CSV", "Choose only from this file's `item` column.")]
Exclude = Annotated[Repeated, flag("--exclude ITEM", "Leave this item out.")]
Where = Annotated[
    Repeated, flag("--where COLUMN=VALUE", "Only items with this value, or as in price=10..20.")
]
WhereNot = Annotated[
    Repeated, flag("--where-not COLUMN=VALUE", "Leave out what --where would keep.")
]
Pins = Annotated[Repeated, flag("--pin ITEM=RANK", "Put this item at this rank, from 1.")]
Boosts = Annotated[
    Repeated, flag("--boost COLUMN=VALUE:BY", "As if BY times as likely to be liked: sale=yes:2.")
]
Columns = Annotated[Repeated, flag("--columns NAME,...", "Give these columns with each item.")]
User = Annotated[str | None, flag("--user ID", "Start from this user's history.")]
Liked = Annotated[Repeated, flag("--liked ITEM", "An item they liked, oldest first.")]
Disliked = Annotated[Repeated, flag("--disliked ITEM", "An item they disliked.")]
Attributes = Annotated[Repeated, flag("--attribute COLUMN=VALUE", "As in users.csv.")]
Interests = Annotated[
    Repeated, flag("--interest COLUMN=VALUE|NAME", "What they like: a genre, a director.")
]
Wish = Annotated[str | None, flag("--wish TEXT", "Words to search for.")]
Fresh = Annotated[float, flag("--fresh SHARE", "Reserve this share of places for new items.")]
Diversity = Annotated[float, flag("--diversity X", "From 0, the best items, to 1, most varied.")]
AtMost = Annotated[Repeated, flag("--at-most COLUMN=N", "At most N items for each of its values.")]
Explain = Annotated[bool, flag("--explain", "Say why each item is in the list.")]
Length = Annotated[int, flag("-k N", "How long a list is.")]
Changes = Annotated[Repeated, flag("--set KEY=VALUE", "Change a setting that needs no training.")]
Out = Annotated[File, flag("--out CSV", "Write this file instead of a table.")]

_NOT_PERSONAL = "not personal: the scores are the same for anyone"
_HOW = "Answer y (like), n (dislike), Enter or ? (don't know), or q (stop and see the list)."
_SPELLINGS = {
    "liked": ("y", "yes", "l", "like", "liked", "+"),
    "disliked": ("n", "no", "d", "dislike", "disliked", "-"),
    "skipped": ("", "?", "s", "skip", "dont know", "i dont know", "do not know", "idk", "unknown"),
    None: ("q", "quit", "stop", "done", "exit"),
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words}


@reads(without=FITTED)
def recommend(
    model: ModelFile,
    user: User = None,
    liked: Liked = None,
    disliked: Disliked = None,
    attributes: Attributes = None,
    interests: Interests = None,
    wish: Wish = None,
    users: Users = None,
    histories: Histories = None,
    everyone: Annotated[bool, flag("--all", "Every user that the model knows.")] = False,
    among: Among = None,
    exclude: Exclude = None,
    where: Where = None,
    where_not: WhereNot = None,
    repeats: Annotated[bool, flag("--repeats", "Let liked items come again.")] = False,
    fresh: Fresh = 0,
    diversity: Diversity = 0,
    at_most: AtMost = None,
    pins: Pins = None,
    boosts: Boosts = None,
    cluster: Cluster = None,
    item_cap: Annotated[
        float | None, flag("--item-cap N|SHARE", "No item goes to more of the people than this.")
    ] = None,
    item_columns: Columns = None,
    explain: Explain = False,
    k: Length = 10,
    settings: Changes = None,
    out: Out = None,
    *,
    reading: ReadOptions,
) -> None:
    """Make a list for one person, a file of people, or everyone.

    With no flag, the person is a stranger. What is given adds to what the model knows.
    """
    is_one = user is not None or bool(liked or disliked or attributes)
    if is_one + bool(users or histories) + everyone > 1:
        raise InputError(
            "these flags name different people",
            "Describe one person (--user, --liked, --disliked, --attribute), "
            "or give files (--users, --histories), or give --all.",
        )
    if cluster is not None and (item_cap is not None or not everyone):
        cause = "--cluster makes each known user's list by itself"
        raise InputError(cause, "Give it with --all, and without --item-cap.")
    if item_cap is not None and not (users or histories or everyone):
        raise InputError("--item-cap is for many people", "Give --all, --users or --histories.")
    query = _filters(among, exclude, where, where_not, reading) | _reranking(
        fresh, diversity, at_most
    )
    query |= _layout(pins, boosts, item_columns)
    query.update(interests=interests, wish=wish, k=k, repeats=repeats, explain=explain)
    check_output(out, model, users, histories, among)
    recommender = newcomer.load(model).adjusted(**parse_pairs("--set", settings))
    if cluster is not None:
        from newcomer.recommender.large_jobs import recommend_all

        _show_many(recommend_all(recommender, cluster, **query), out)
    elif users or histories or everyone:
        query.update(users=read_as(users, reading), histories=read_as(histories, reading))
        _show_many(recommender.recommend_many(**query, item_cap=item_cap), out)
    else:
        query.update(user=user, liked=liked or (), disliked=disliked or ())
        ranking = recommender.recommend(**query, attributes=parse_groups("--attribute", attributes))
        nameless = "this visitor" if is_one or interests or wish else "a stranger"
        _show_one(user, nameless, ranking, out, explain)


@reads(without=OF_EVENTS)
def rank(
    model: ModelFile,
    items: Annotated[Repeated, Argument(metavar="ITEM", help="The items' ids.")] = None,
    among: Annotated[File, flag("--among CSV", "Also this file's `item` column.")] = None,
    user: User = None,
    liked: Liked = None,
    disliked: Disliked = None,
    attributes: Attributes = None,
    interests: Interests = None,
    wish: Wish = None,
    fresh: Fresh = 0,
    diversity: Diversity = 0,
    pins: Pins = None,
    boosts: Boosts = None,
    item_columns: Columns = None,
    explain: Explain = False,
    out: Out = None,
    *,
    reading: ReadOptions,
) -> None:
    """Order a category page or search results for one person.

    Only hidden items are left out. Unknown ones come last.
    """
    from newcomer.data.queries import read_items

    if not (items or among):
        raise InputError("rank needs items to order", "Give their ids, or --among FILE.")
    check_output(out, model, among)
    query = _layout(pins, boosts, item_columns)
    query.update(fresh=fresh, diversity=diversity)
    query.update(user=user, liked=liked or (), disliked=disliked or (), explain=explain)
    query.update(attributes=parse_groups("--attribute", attributes), interests=interests, wish=wish)
    ids = [*(items or ()), *(read_items(read_as(among, reading)) if among else ())]
    _show_one(user, "this visitor", newcomer.load(model).rank(ids, **query), out, explain)


@reads(without=OF_EVENTS)
def ask(
    model: ModelFile,
    questions: Annotated[int, flag("--questions N", "How many questions to ask at most.")] = 10,
    among: Among = None,
    exclude: Exclude = None,
    where: Where = None,
    where_not: WhereNot = None,
    fresh: Fresh = 0,
    diversity: Diversity = 0,
    at_most: AtMost = None,
    explain: Explain = False,
    k: Length = 10,
    out: Out = None,
    *,
    reading: ReadOptions,
) -> None:
    """Ask a newcomer about a few items, and then make their list.

    Each question is the one whose answer would reveal most. The filters hold for the questions too.
    """
    from newcomer.data.queries import read_items

    if questions < 1:
        raise InputError(f"--questions cannot be {questions}", "Give a whole number from 1.")
    check_output(out, model, among)
    filters, recommender = _filters(among, exclude, where, where_not, reading), newcomer.load(model)
    # Read once, as it may be a pipe.
    filters["among"] = among and read_items(filters["among"])
    listed = partial(recommender.recommend, k=k, **filters, **_reranking(fresh, diversity, at_most))
    # A trial, so that errors and warnings come before the questions, and only once.
    is_any_left = bool(listed())
    if not recommender.model.personal:
        say(f"Note: the model {recommender.model.name} gives everyone the same scores.")
    if is_any_left:
        say(_HOW)
    answers: dict[str, Any] = {"liked": [], "disliked": [], "skipped": []}
    with warnings.catch_warnings(action="ignore", category=NewcomerWarning):
        for number in range(1, questions + 1):
            question = recommender.ask(**answers, **filters)
            if question is None or not (answer := _answer(question, f"{number}/{questions}")):
                break
            answers[answer].append(question.item)
        ranking = listed(liked=answers["liked"], disliked=answers["disliked"], explain=explain)
    _show_one(None, "you", ranking, out, explain)


@reads(without=OF_EVENTS)
def similar(
    model: ModelFile,
    item: Annotated[str | None, Argument(metavar="ITEM", help="An item's id.")] = None,
    everything: Annotated[bool, flag("--all", "Every item that is not hidden.")] = False,
    by: Annotated[str, flag("--by taste|content", "What its fans like, or lookalikes.")] = "taste",
    among: Among = None,
    exclude: Exclude = None,
    where: Where = None,
    where_not: WhereNot = None,
    user: Annotated[
        str | None, flag("--user ID", "Leave out what they have, and suit them.")
    ] = None,
    fresh: Fresh = 0,
    diversity: Diversity = 0,
    at_most: AtMost = None,
    pins: Pins = None,
    boosts: Boosts = None,
    item_columns: Columns = None,
    k: Length = 10,
    out: Out = None,
    *,
    reading: ReadOptions,
) -> None:
    """List the items that are most like an item."""
    if everything == (item is not None):
        raise InputError("similar needs either an item or --all", "Give one of the two.")
    if everything and user is not None:
        raise InputError("--user is for one item", "Give an item instead of --all.")
    query = _filters(among, exclude, where, where_not, reading)
    query |= _reranking(fresh, diversity, at_most) | _layout(pins, boosts, item_columns)
    query.update(by=by, k=k)
    check_output(out, model, among)
    recommender = newcomer.load(model)

    def show(rankings: Mapping[str, "Ranking"]) -> None:
        for number, (source, ranking) in enumerate(rankings.items()):
            name = tables.name_of(recommender.dataset.catalog, source)
            tables.print_heading(f"Like {name}, by {by}", gap=number > 0)
            tables.print_results(ranking)

    if item is None:
        rankings = recommender.similar_all(**query)
        tables.write_csv(out, rankings.table.drop("personal")) if out else show(rankings)
    else:
        ranking = recommender.similar(item, user=user, **query)
        tables.write_ranking(out, "source", item, ranking) if out else show({item: ranking})


def audience(
    model: ModelFile,
    item: Annotated[str, Argument(metavar="ITEM", help="An item's id.")],
    k: Length = 10,
    out: Out = None,
) -> None:
    """List the known users who would most want an item.

    Those who have it are left out. A score says how far the item stands above that person's
    usual, in standard deviations.
    """
    check_output(out, model)
    recommender, header = newcomer.load(model), ("user", "rank", "score")
    rows = [(each.user, n, each.score) for n, each in enumerate(recommender.audience(item, k=k), 1)]
    if out:
        tables.write_rows(out, header, rows)
    else:
        tables.print_heading(f"Audience of {tables.name_of(recommender.dataset.catalog, item)}")
        tables.print_table(header, rows)


@reads(without=FITTED)
def predict(
    model: ModelFile,
    pairs: Annotated[Path, flag("--pairs CSV", "The `user` and `item` of each prediction.")],
    users: Users = None,
    histories: Histories = None,
    settings: Changes = None,
    out: Out = None,
    *,
    reading: ReadOptions,
) -> None:
    """Predict the ratings that people would give, with a model fitted with --task rating."""
    check_output(out, model, pairs, users, histories)
    recommender = newcomer.load(model).adjusted(**parse_pairs("--set", settings))
    people = {"users": read_as(users, reading), "histories": read_as(histories, reading)}
    table = recommender.predict(read_as(pairs, reading), **people)
    if out:
        tables.write_csv(out, table)
    else:
        catalog = recommender.dataset.catalog
        rows = [(*row, catalog.title_of(row[1])) for row in table.rows()]
        tables.print_table((*table.columns, "title"), rows)


def _filters(
    among: File, exclude: Repeated, where: Repeated, where_not: Repeated, reading: ReadOptions
) -> dict[str, Any]:
    return {
        "among": read_as(among, reading),
        "exclude": exclude or (),
        "where": parse_groups("--where", where),
        "where_not": parse_groups("--where-not", where_not),
    }


def _layout(pins: Repeated, boosts: Repeated, columns: Repeated) -> dict[str, Any]:
    names = [name.strip() for given in columns or () for name in given.split(",")]
    return {
        "pin": [*map(_pin, pins or ())],
        "boost": [*map(_boost, boosts or ())],
        "columns": names,
    }


def _pin(given: str) -> dict[str, object]:
    item, _, rank = given.rpartition("=")
    if not (item and rank.isdecimal()):
        raise InputError(f"--pin cannot be {given!r}", "Give an item and a rank, as in --pin s1=2.")
    return {"item": item, "rank": int(rank)}


def _boost(given: str) -> dict[str, object]:
    where, _, by = given.rpartition(":")
    try:
        return {"where": parse_groups("--boost", [where]), "by": float(by)}
    except ValueError:
        cure = "Give a filter and a factor, as in --boost sale=yes:2."
        raise InputError(f"--boost cannot be {given!r}", cure) from None


def _reranking(fresh: float, diversity: float, at_most: Repeated) -> dict[str, Any]:
    caps = {}
    for column, most in parse_pairs("--at-most", at_most).items():
        if not most.isdecimal():
            cure = f"Give a whole number from 1, as in --at-most {column}=2."
            raise InputError(f"--at-most {column} cannot be {most!r}", cure)
        caps[column] = int(most)
    return {"fresh": fresh, "diversity": diversity, "at_most": caps}


def _show_one(user: str | None, who: str, ranking: "Ranking", out: File, explain: bool) -> None:
    if not ranking:
        say("Note: no item is left to recommend.")
    if out is None:
        _print(user or who, ranking)
        return
    tables.write_ranking(out, "user", user, ranking, explain=explain)
    if ranking and not ranking.personal:
        say(f"Note: the list is {_NOT_PERSONAL}.")


def _show_many(rankings: "Rankings", out: File) -> None:
    if out is None:
        for number, (user, ranking) in enumerate(rankings.items()):
            _print(user, ranking, gap=number > 0)
        return
    table = rankings.table
    tables.write_csv(out, table.drop("personal"))
    if empty := len(rankings) - table["user"].n_unique():
        say(f"Note: no item is left to recommend to {empty:,} of {len(rankings):,} people.")
    if plain := table.filter(personal=False, rank=1)["user"].to_list():
        share = f"{len(plain):,} of {len(rankings):,} people ({some_of(plain)})"
        say(f"Note: for {share}, the list is {_NOT_PERSONAL}.")


def _print(who: str, ranking: "Ranking", *, gap: bool = False) -> None:
    mark = f" ({_NOT_PERSONAL})" if ranking and not ranking.personal else ""
    tables.print_heading(f"For {who}{mark}", gap=gap)
    tables.print_results(ranking)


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
