"""`newcomer demo`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, echo

from newcomer.cli import options, tables
from newcomer.cli.messages import say
from newcomer.core.errors import InputError, warn

if TYPE_CHECKING:
    from newcomer.core.dataset import Dataset
    from newcomer.data.sources import Source
    from newcomer.demo.visit import Visit
    from newcomer.recommender.recommender import Recommender

_K = 5
_NEXT_STEPS = """
Next, on your own data:
  newcomer check FOLDER
  newcomer fit FOLDER --out shop.newcomer
  newcomer recommend shop.newcomer --liked ITEM"""


def demo(
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="Your data. By default, a simulated shop."),
    ] = None,
    model: options.ModelSpec = None,
    text_model: options.TextModel = None,
    columns: options.Columns = None,
    scale: options.RatingScale = None,
    liked_from: options.LikedFrom = None,
) -> None:
    """Watch a new visitor's lists change, and a new product land."""
    from newcomer.data.reading import read
    from newcomer.demo import shop
    from newcomer.demo.visit import Visit
    from newcomer.models.spec import choose
    from newcomer.recommender.recommender import Recommender

    chosen = choose(model)
    dataset = read(
        sources or [shop.simulated_shop()],
        scale=options.parse_scale(scale),
        liked_from=liked_from,
        columns=options.parse_pairs("--column", columns),
    )
    visit = Visit.likely_in(dataset) if sources else Visit(shop.CLICKS, shop.ARRIVAL)
    before, listing = visit.split(dataset)
    echo(
        f"{'Your data' if sources else 'A simulated shop'}: {len(before.catalog):,} products, "
        f"{len(before.users):,} people, {len(before.profiles.items):,} interactions. "
        "One more product is kept back for later."
    )
    if chosen.reads_text:
        before = _with_text_if_possible(before, text_model)
    say(f"Fitting {chosen.name}...")
    recommender = Recommender(chosen, before, chosen.fit(before))
    _show_clicks(recommender, visit)
    _show_arrival(recommender, visit, listing)
    echo(_NEXT_STEPS)


def _with_text_if_possible(dataset: "Dataset", text_model: str | None) -> "Dataset":
    from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text

    try:
        return with_text(dataset, text_model or DEFAULT_TEXT_MODEL)
    except InputError as error:
        if text_model:
            raise
        warn(f"The demo goes on without a text model, because {error.cause}.")
        return dataset


def _show_clicks(recommender: "Recommender", visit: "Visit") -> None:
    first, *later = (tables.name_of(recommender.dataset.catalog, item) for item in visit.clicks)
    steps = {
        "1. A stranger arrives. This list is not personal yet.": (),
        f"2. They click {first}.": visit.clicks[:1],
        f"3. They also click {' and '.join(later)}.": visit.clicks,
    }
    for heading, liked in steps.items():
        tables.print_heading(heading, gap=True)
        tables.print_results(recommender.recommend(liked=liked, k=_K))


def _show_arrival(recommender: "Recommender", visit: "Visit", listing: "Source") -> None:
    start = time.monotonic()
    grown = recommender.add(listing)
    seconds, catalog = time.monotonic() - start, grown.dataset.catalog
    name = tables.name_of(catalog, visit.arrival)
    tables.print_heading(f"4. A new product is added: {name}.", gap=True)

    whole = grown.recommend(liked=visit.clicks, k=len(catalog))
    place = 1 + [result.item for result in whole].index(visit.arrival)
    echo(f"That took {seconds:.2f} s, with no training, and nobody has clicked it.")
    echo(f"For our visitor it is number {place:,} of {len(whole):,}.")
    ranks = sorted({*range(1, min(_K, len(whole)) + 1), place})
    tables.print_results([whole[rank - 1] for rank in ranks], ranks)

    tables.print_heading("5. Another stranger clicks only the new product.", gap=True)
    tables.print_results(grown.recommend(liked=[visit.arrival], k=_K))
