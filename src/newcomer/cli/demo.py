"""`newcomer demo`"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from newcomer.cli import options, tables
from newcomer.cli.messages import reported, say
from newcomer.cli.reading import reads
from newcomer.cli.serve import DEFAULT_HOST, DEFAULT_PORT, Origins, Port, announce
from newcomer.core.errors import InputError, warn
from newcomer.data.options import ReadOptions

if TYPE_CHECKING:
    from newcomer.core.dataset import Dataset
    from newcomer.core.model import Model
    from newcomer.data.sources import Source
    from newcomer.demo.visit import Visit
    from newcomer.recommender.recommender import Recommender

_K, _VISITORS = 5, 500
_NEXT_STEPS = """
To click for yourself, run `newcomer demo --serve`. Next, on your own data:
  newcomer check FOLDER
  newcomer fit FOLDER --out shop.newcomer
  newcomer recommend shop.newcomer --liked ITEM"""


@reads()
def demo(
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="Your data. By default, a simulated shop."),
    ] = None,
    model: options.ModelSpec = None,
    text_model: options.TextModel = None,
    serve: Annotated[bool, options.flag("--serve", "Try it yourself, in a browser.")] = False,
    port: Port = DEFAULT_PORT,
    origins: Origins = None,
    visitors: Annotated[
        int | None,
        Option(
            "--visitors",
            metavar="N",
            min=0,
            max=10_000,
            help=f"Fill the dashboard with simulated visitors. By default {_VISITORS} in the"
            " simulated shop, and none in yours.",
        ),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Watch a new visitor's lists change, and a new product land."""
    from newcomer.data.reading import read
    from newcomer.demo import shop
    from newcomer.demo.visit import Visit
    from newcomer.models.spec import build_model

    chosen = build_model(model)
    if not serve and (visitors or origins):
        raise InputError("--visitors and --allow-origin are for the service", "Add --serve.")
    simulated = [shop.simulated_shop(), *[shop.new_products()] * serve]
    dataset = read(sources or simulated, **reading)
    whose = "Your data" if sources else "A simulated shop"
    if serve:
        visitors = (0 if sources else _VISITORS) if visitors is None else visitors
        _serve(whose, chosen, dataset, text_model, port, origins or [], visitors)
        return
    visit = Visit.likely_in(dataset) if sources else Visit(shop.CLICKS, shop.ARRIVAL)
    before, listing = visit.split(dataset)
    echo(f"{whose}: {_sizes(before)}. One more product is kept back for later.")
    recommender = _fitted(chosen, before, text_model)
    _show_clicks(recommender, visit)
    _show_arrival(recommender, visit, listing)
    echo(_NEXT_STEPS)


def _serve(
    whose: str,
    model: "Model",
    dataset: "Dataset",
    text_model: str | None,
    port: int,
    origins: list[str],
    visitors: int,
) -> None:
    import tempfile
    import webbrowser
    from threading import Thread

    from newcomer.core.subprocesses import run_in_subprocess
    from newcomer.models.spec import build_model
    from newcomer.service import server
    from newcomer.service.web.middleware import origin_of

    def show(url: str) -> None:
        announce(url)
        echo(f"The dashboard{', with simulated visitors,' * bool(visitors)} is at {url}/dashboard")
        if sys.stdout.isatty():
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    origins = [*map(origin_of, origins)]
    with server.bind(DEFAULT_HOST, port) as bound, tempfile.TemporaryDirectory() as scratch:
        echo(f"{whose}: {_sizes(dataset)}. Nothing is kept once you stop.")
        file, versus = Path(scratch, "demo.newcomer"), None
        # So that the process which serves has no PyTorch in it.
        run_in_subprocess(_save_fitted, model, dataset, text_model, file)
        if visitors:
            versus = Path(scratch, "bestsellers.newcomer")
            _save_fitted(build_model("popular"), dataset, None, versus)
            _simulate(file, versus, dataset, visitors)
        chosen = server.ServeOptions(file, versus=versus, origins=origins, quiet=True)
        server.serve(chosen, bound, show)


def _simulate(file: Path, versus: Path, dataset: "Dataset", visitors: int) -> None:
    """Through the service's own routes, before it listens."""
    import asyncio

    import httpx

    from newcomer.demo.visitors import NOTICE, SimulatedTraffic
    from newcomer.service.live.service import Service
    from newcomer.service.web import dashboard_routes
    from newcomer.service.web.app import app_for

    service = Service(file, None, versus)
    service.store.put(dashboard_routes.NOTICE, NOTICE.encode())
    transport = httpx.ASGITransport(app_for(service, None))
    traffic = SimulatedTraffic(
        dataset, httpx.AsyncClient(transport=transport, base_url="http://localhost")
    )
    service.lists.clock = traffic.clock
    with service.following():
        asyncio.run(traffic.run(visitors))


def _sizes(dataset: "Dataset") -> str:
    people, events = len(dataset.users), len(dataset.profiles.items)
    return f"{len(dataset.catalog):,} products, {people:,} people, {events:,} interactions"


def _fitted(model: "Model", dataset: "Dataset", text_model: str | None) -> "Recommender":
    from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
    from newcomer.data.vectors import with_vectors
    from newcomer.recommender.fitting import fit_dataset

    try:
        if model.reads_text:
            dataset = with_text(dataset, text_model or DEFAULT_TEXT_MODEL)
    except InputError as error:
        if text_model:
            raise
        warn(f"The demo goes on without a text model, because {error.cause}.")
    try:
        if model.reads_pictures:
            dataset = with_vectors(dataset)
    except InputError as error:
        warn(f"The demo goes on without a picture model, because {error.cause}.")
        dataset = with_vectors(dataset, None)
    say(f"Fitting {model.name}...")
    return fit_dataset(model, dataset)


def _save_fitted(model: "Model", dataset: "Dataset", text_model: str | None, file: Path) -> None:
    with reported():
        _fitted(model, dataset, text_model).save(file)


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
