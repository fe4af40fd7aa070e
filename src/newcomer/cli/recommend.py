"""`newcomer recommend`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from newcomer.cli import options, tables
from newcomer.cli.messages import say
from newcomer.cli.outputs import check_output
from newcomer.cli.reading import FITTED, read_as, reads
from newcomer.core.errors import InputError, some_of
from newcomer.data.options import Reading

if TYPE_CHECKING:
    from newcomer.recommender.results import Ranking, Rankings

Repeated = list[str] | None

_NOT_PERSONAL = "not personal: the scores are the same for anyone"


@reads(without=FITTED)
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
    interests: Annotated[
        Repeated,
        Option(
            "--interest",
            metavar="COLUMN=VALUE|NAME",
            help="An attribute value or an entity that they like, such as a genre or a director.",
        ),
    ] = None,
    wish: Annotated[
        str | None,
        Option("--wish", metavar="TEXT", help="What they are after, in their own words."),
    ] = None,
    users: options.UsersFile = None,
    histories: options.HistoriesFile = None,
    everyone: Annotated[bool, Option("--all", help="Every user that the model knows.")] = False,
    among: options.Among = None,
    exclude: options.Exclude = None,
    where: options.Where = None,
    repeats: Annotated[bool, Option("--repeats", help="Let liked items come again.")] = False,
    fresh: options.Fresh = 0,
    diversity: options.Diversity = 0,
    at_most: options.AtMost = None,
    explain: options.Explain = False,
    k: options.Length = 10,
    settings: options.Adjustments = None,
    out: options.CsvOut = None,
    *,
    reading: Reading,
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
    request: dict[str, Any] = {
        "interests": interests or (),
        "wish": wish,
        "k": k,
        "among": read_as(among, reading),
        "exclude": exclude or (),
        "where": options.parse_groups("--where", where),
        "repeats": repeats,
        "fresh": fresh,
        "diversity": diversity,
        "at_most": options.parse_limits(at_most),
        "explain": explain,
    }
    check_output(out, model, users, histories, among)
    recommender = load(model).adjusted(**options.parse_pairs("--set", settings))
    if users or histories or everyone:
        request |= {"users": read_as(users, reading), "histories": read_as(histories, reading)}
        _show_many(recommender.recommend_many(**request), out)
        return
    ranking = recommender.recommend(
        user=user,
        liked=liked or (),
        disliked=disliked or (),
        attributes=options.parse_groups("--attribute", attributes),
        **request,
    )
    nameless = "this visitor" if is_one or interests or wish else "a stranger"
    show_one(user, nameless, ranking, out, explain=explain)


def show_one(
    user: str | None, nameless: str, ranking: "Ranking", out: Path | None, *, explain: bool
) -> None:
    if not ranking:
        say("Note: no item is left to recommend.")
    if out is None:
        _print(user or nameless, ranking)
        return
    tables.write_ranking(out, "user", user, ranking, explain=explain)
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
