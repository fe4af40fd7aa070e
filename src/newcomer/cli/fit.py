"""`newcomer fit`"""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from newcomer.cli import options
from newcomer.cli.outputs import check_output, conclude


def fit(
    sources: options.Sources,
    out: options.ModelOut,
    model: options.ModelSpec = None,
    task: options.TaskName = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    settings_file: Annotated[
        Path | None, Option("--settings", metavar="FILE", help="Settings that `tune` wrote.")
    ] = None,
    text_model: options.TextModel = None,
    columns: options.Columns = None,
    scale: options.RatingScale = None,
    liked_from: options.LikedFrom = None,
) -> None:
    """Learn from your data, and write one model file."""
    from newcomer.data.text import DEFAULT_TEXT_MODEL
    from newcomer.models.spec import describe
    from newcomer.recommender import fitting

    check_output(out, *sources, settings_file)
    start = time.monotonic()
    recommender = fitting.fit(
        *sources,
        model=model,
        task=task,
        seed=seed,
        settings=options.parse_pairs("--set", settings),
        settings_file=settings_file,
        text_model=text_model or DEFAULT_TEXT_MODEL,
        columns=options.parse_pairs("--column", columns),
        scale=options.parse_scale(scale),
        liked_from=liked_from,
    )
    recommender.save(out)
    dataset, seconds = recommender.dataset, time.monotonic() - start
    conclude(
        f"Fitted {describe(recommender.model)} in {seconds:.1f} s. "
        f"Items: {len(dataset.catalog):,}, users: {len(dataset.users):,}, "
        f"interactions: {len(dataset.profiles.items):,}.\nWrote {out}.",
        out,
    )
