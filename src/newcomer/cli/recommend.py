"""`newcomer recommend`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from newcomer.cli import options, tables
from newcomer.cli.messages import say
from newcomer.cli.outputs import check_output
from newcomer.core.errors import InputError, some_of

if TYPE_CHECKING:
    from newcomer.recommender.results import Ranking, Rankings

Repeated = list[str] | None

_NOT_PERSONAL = "not personal: the scores are the same for anyone"


def recommend(
    model: options.ModelFile,
    user: Annotated[
        str | None, Option("--user", metavar="ID", help="Start from this user's history.")
    ] = None,
    liked: Annotated[
        Repeated,
        Option("--liked", metavar="ITEM", help="An item they liked. Give the oldest first."),
    ] = None,
    disliked: Annotated[
        Repeated, Option("--disliked", metavar="ITEM", help="An item they disliked.")
    ] = None,
    attributes: Annotated[
        Repeated, Option("--attribute", metavar="COLUMN=VALUE", help="A column of users.csv.")
    ] = None,
    users: options.UsersFile = None,
    histories: options.HistoriesFile = None,
    everyone: Annotated[bool, Option("--all", help="Every user that the model knows.")] = False,
    among: options.Among = None,
    exclude: options.Exclude = None,
    k: options.Length = 10,
    settings: options.Adjustments = None,
    out: options.CsvOut = None,
) -> None:
    """Make a list for one person, a file of people, or everyone.

    With no flag, the person is a stranger. What is given adds to what the model knows.
    """
    from newcomer.recommender.recommender import load

    is_one = user is not None or bool(liked or disliked or attributes)
    if is_one + bool(users or histories) + everyone > 1:
        raise InputError(
            "these flags name different people",
            "Describe one person (--user, --liked, --disliked, --attribute), "
            "or give files (--users, --histories), or give --all.",
        )
    check_output(out, model, users, histories, among)
    recommender = load(model).adjusted(**options.parse_pairs("--set", settings))
    if users or histories or everyone:
        rankings = recommender.recommend_many(
            users=users, histories=histories, k=k, among=among, exclude=exclude or ()
        )
        _show_many(rankings, out)
    else:
        ranking = recommender.recommend(
            user=user,
            liked=liked or (),
            disliked=disliked or (),
            attributes=_parse_attributes(attributes),
            k=k,
            among=among,
            exclude=exclude or (),
        )
        _show_one(user, "this visitor" if is_one else "a stranger", ranking, out)


def _parse_attributes(given: list[str] | None) -> dict[str, list[str]]:
    """A column that is given twice has both values."""
    attributes: dict[str, list[str]] = {}
    for pair in given or []:
        column, value = options.parse_pair("--attribute", pair)
        attributes.setdefault(column, []).append(value)
    return attributes


def _show_one(user: str | None, nameless: str, ranking: "Ranking", out: Path | None) -> None:
    if not ranking:
        say("Note: no item is left to recommend.")
    if out is None:
        _print(user or nameless, ranking)
        return
    tables.write_ranking(out, "user", user, ranking)
    if ranking and not ranking.personal:
        say(f"Note: the list is {_NOT_PERSONAL}.")


def _show_many(rankings: "Rankings", out: Path | None) -> None:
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
