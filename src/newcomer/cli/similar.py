"""`newcomer similar`"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from newcomer.cli import options, tables
from newcomer.cli.outputs import check_output
from newcomer.cli.reading import OF_EVENTS, read_as, reads
from newcomer.core.errors import InputError
from newcomer.data.options import Reading

if TYPE_CHECKING:
    from newcomer.core.catalog import Catalog
    from newcomer.recommender.listing import Similarity
    from newcomer.recommender.results import Ranking


@reads(without=OF_EVENTS)
def similar(
    model: options.ModelFile,
    item: Annotated[str | None, Argument(metavar="ITEM", help="An item's id.")] = None,
    everything: Annotated[bool, Option("--all", help="Every item that is not hidden.")] = False,
    by: Annotated[
        str,
        Option(
            "--by",
            metavar="taste|content",
            help="What people who like the item also like, or what looks like it.",
        ),
    ] = "taste",
    among: options.Among = None,
    exclude: options.Exclude = None,
    where: options.Where = None,
    k: options.Length = 10,
    out: options.CsvOut = None,
    *,
    reading: Reading,
) -> None:
    """List the items that are most like an item."""
    from newcomer.recommender.recommender import load

    if everything == (item is not None):
        raise InputError("similar needs either an item or --all", "Give one of the two.")
    wanted = options.parse_groups("--where", where)
    check_output(out, model, among)
    listed = read_as(among, reading)
    recommender, kind = load(model), cast("Similarity", by)
    if item is None:
        rankings = recommender.similar_all(
            by=kind, k=k, among=listed, exclude=exclude or (), where=wanted
        )
        if out:
            tables.write_csv(out, rankings.table.drop("personal"))
        else:
            _print(rankings, recommender.dataset.catalog, by)
    else:
        ranking = recommender.similar(
            item, by=kind, k=k, among=listed, exclude=exclude or (), where=wanted
        )
        if out:
            tables.write_ranking(out, "source", item, ranking)
        else:
            _print({item: ranking}, recommender.dataset.catalog, by)


def _print(rankings: Mapping[str, "Ranking"], catalog: "Catalog", by: str) -> None:
    for number, (source, ranking) in enumerate(rankings.items()):
        tables.print_heading(f"Like {tables.name_of(catalog, source)}, by {by}", gap=number > 0)
        tables.print_results(ranking)
