"""`newcomer audience`"""

from typing import Annotated

from typer import Argument

from newcomer.cli import options, tables
from newcomer.cli.outputs import check_output

_HEADER = ("user", "rank", "score")


def audience(
    model: options.ModelFile,
    item: Annotated[str, Argument(metavar="ITEM", help="An item's id.")],
    k: options.Length = 10,
    out: options.CsvOut = None,
) -> None:
    """List the known users who would most want an item.

    Those who have it are left out. A score says how far the item stands above that person's
    usual, in standard deviations.
    """
    from newcomer.recommender.recommender import load

    check_output(out, model)
    recommender = load(model)
    prospects = recommender.audience(item, k=k)
    rows = [(each.user, rank, each.score) for rank, each in enumerate(prospects, 1)]
    if out:
        tables.write_rows(out, _HEADER, rows)
    else:
        tables.print_heading(f"Audience of {tables.name_of(recommender.dataset.catalog, item)}")
        tables.print_table(_HEADER, rows)
