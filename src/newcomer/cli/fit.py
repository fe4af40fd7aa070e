"""`newcomer fit`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from newcomer.cli import options
from newcomer.cli.outputs import check_output, conclude
from newcomer.cli.reading import reads
from newcomer.data.options import Reading

if TYPE_CHECKING:
    from newcomer.recommender.recommender import Recommender


@reads()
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
    fast: Annotated[bool, Option("--fast", help="Leave out the blend's slow signals.")] = False,
    *,
    reading: Reading,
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
        **reading,
        fast=fast,
    )
    recommender.save(out)
    fitted = f"Fitted {describe(recommender.model)} in {time.monotonic() - start:.1f} s."
    conclude(f"{fitted} {_contents(recommender)}\nWrote {out}.", out)


def _contents(recommender: "Recommender") -> str:
    from newcomer.models.federated.model import FederatedModel
    from newcomer.models.federated.scorer import FederatedScorer

    model, dataset, scorer = recommender.model, recommender.dataset, recommender.scorer
    items = f"Items: {len(dataset.catalog):,}"
    if isinstance(model, FederatedModel) and isinstance(scorer, FederatedScorer):
        return f"{items}. The model holds no user.\n{scorer.traffic}\n{model.guarantee()}"
    return f"{items}, users: {len(dataset.users):,}, interactions: {len(dataset.profiles.items):,}."
