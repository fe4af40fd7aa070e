"""`newcomer predict`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from newcomer.cli import options, tables
from newcomer.cli.outputs import check_output
from newcomer.cli.reading import FITTED, read_as, reads
from newcomer.data.options import ReadAs, Reading


@reads(without=FITTED)
def predict(
    model: options.ModelFile,
    pairs: Annotated[
        Path, Option("--pairs", metavar="CSV", help="The `user` and `item` of each prediction.")
    ],
    users: options.UsersFile = None,
    histories: options.HistoriesFile = None,
    settings: options.Adjustments = None,
    out: options.CsvOut = None,
    *,
    reading: Reading,
) -> None:
    """Predict the ratings that people would give.

    The model must have been fitted with --task rating.
    """
    from newcomer.core.ids import MISSING
    from newcomer.recommender.recommender import load

    check_output(out, model, pairs, users, histories)
    recommender = load(model).adjusted(**options.parse_pairs("--set", settings))
    table = recommender.predict(
        ReadAs(pairs, reading), users=read_as(users, reading), histories=read_as(histories, reading)
    )
    if out:
        tables.write_csv(out, table)
        return
    catalog = recommender.dataset.catalog
    items = catalog.items.find(table["item"])
    titles = ["" if item == MISSING else catalog.title(item) for item in items.tolist()]
    rows = [(*row, title) for row, title in zip(table.iter_rows(), titles, strict=True)]
    tables.print_table((*table.columns, "title"), rows)
