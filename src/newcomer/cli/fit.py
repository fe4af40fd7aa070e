"""The commands that write a model file: `fit` and `add`."""

import time
from pathlib import Path
from typing import Annotated

import newcomer
from newcomer.cli import options
from newcomer.cli.options import ModelFile, ModelOut, Repeated, Sources, flag
from newcomer.cli.outputs import check_output, conclude, is_stream
from newcomer.cli.reading import FITTED, reads
from newcomer.data.options import ReadOptions


@reads()
def fit(
    sources: Sources,
    out: ModelOut,
    model: options.ModelSpec = None,
    task: options.TaskName = None,
    seed: options.Seed = None,
    settings: Annotated[Repeated, flag("--set KEY=VALUE", "Change a setting of the model.")] = None,
    settings_file: Annotated[Path | None, flag("--settings FILE", "What `tune` wrote.")] = None,
    start_from: options.StartFrom = None,
    text_model: options.TextModel = None,
    image_model: options.ImageModel = None,
    fast: Annotated[bool, flag("--fast", "Train the blend on a quarter of the questions.")] = False,
    cluster: options.Cluster = None,
    device: Annotated[str, flag("--device cpu|cuda", "For ginrec and federated models.")] = "cpu",
    *,
    reading: ReadOptions,
) -> None:
    """Learn from your data, and write one model file."""
    from newcomer.core.progress import hide_progress
    from newcomer.data.text import DEFAULT_TEXT_MODEL
    from newcomer.data.vectors import DEFAULT_IMAGE_MODEL
    from newcomer.models.spec import build_model, to_spec
    from newcomer.recommender import fitting
    from newcomer.training.run import launched_group

    start, group = time.monotonic(), launched_group()
    if group.is_first:
        check_output(out, *sources, settings_file)
    else:
        hide_progress()
    pairs = options.parse_pairs("--set", settings)
    earlier = None if start_from is None else newcomer.load(start_from)
    model = model or (earlier.model.name if earlier else None)
    chosen = build_model(model, task=task, seed=seed, settings=pairs, settings_file=settings_file)
    resumes = group.is_first and fitting.supports_distributed(chosen) and not is_stream(out)
    checkpoint = Path(f"{out}.unfinished") if resumes else None
    recommender = fitting.fit(
        *sources,
        model=chosen,
        start_from=earlier,
        text_model=text_model or DEFAULT_TEXT_MODEL,
        image_model=image_model or DEFAULT_IMAGE_MODEL,
        **reading,
        fast=fast,
        cluster=cluster,
        device=device,
        checkpoint=checkpoint,
        distributed=group.size > 1,
    )
    if not group.is_first:
        return
    recommender.save(out)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    fitted = f"Fitted {to_spec(recommender.model)} in {time.monotonic() - start:.1f} s."
    conclude(f"{fitted} {_contents(recommender)}\nWrote {out}.", out)


@reads(without=FITTED)
def add(model: ModelFile, sources: Sources, out: ModelOut, *, reading: ReadOptions) -> None:
    """Bring in new items, users, events or triples, with no training.

    For a known item or user, only the columns given change. --out may name MODEL itself.
    """
    check_output(out, *sources)
    before = newcomer.load(model)
    after = before.add(*sources, **reading)
    after.save(out)
    old, new = before.dataset, after.dataset
    growth = {
        "items": len(new.catalog) - len(old.catalog),
        "users": len(new.users) - len(old.users),
        "interactions": len(new.profiles.items) - len(old.profiles.items),
        "triples": len(new.catalog.triples) - len(old.catalog.triples),
    }
    counts = ", ".join(f"{name}: {count:,}" for name, count in growth.items())
    conclude(f"New {counts}. Hidden items: {new.catalog.hidden.sum():,}.\nWrote {out}.", out)


def _contents(recommender: "newcomer.Recommender") -> str:
    from newcomer.recommender.fitting import Federated

    model, dataset, scorer = recommender.model, recommender.dataset, recommender.scorer
    items = f"Items: {len(dataset.catalog):,}"
    if isinstance(model, Federated):
        return f"{items}. {model.summary(scorer)}"
    return f"{items}, users: {len(dataset.users):,}, interactions: {len(dataset.profiles.items):,}."
