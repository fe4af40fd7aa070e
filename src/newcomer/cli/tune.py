"""`newcomer tune`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from newcomer.cli import options
from newcomer.cli.outputs import check_output
from newcomer.cli.reading import reads
from newcomer.core.errors import InputError
from newcomer.data.options import ReadOptions


@reads()
def tune(
    sources: options.Sources,
    model: Annotated[
        str,
        Option(metavar="SPEC", help="The model, as NAME, or NAME:KEY=VALUE to hold a setting."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The settings file, for `fit --settings`.")],
    seconds: Annotated[
        float, Option(metavar="N", help="Start no fit after this long. Run again to go on.")
    ] = 600,
    trials: Annotated[
        int, Option(metavar="N", help="Stop at this many trials, earlier runs' included.")
    ] = 50,
    task: options.TaskName = None,
    seed: options.Seed = None,
    split: Annotated[str, Option(metavar="users|time", help="As for `evaluate`.")] = "users",
    cold_share: Annotated[float | None, Option(metavar="X", help="As for `evaluate`.")] = None,
    repeats: Annotated[bool, Option("--repeats", help="As for `evaluate`.")] = False,
    text_model: options.TextModel = None,
    image_model: options.ImageModel = None,
    *,
    reading: ReadOptions,
) -> None:
    """Search for a model's best settings, without seeing what `evaluate` tests on."""
    from newcomer.data.reading import read
    from newcomer.data.text import DEFAULT_TEXT_MODEL
    from newcomer.data.vectors import DEFAULT_IMAGE_MODEL
    from newcomer.evaluation import tuning
    from newcomer.evaluation.split import EvaluationConfig
    from newcomer.models.spec import build_model, to_spec
    from newcomer.recommender.fitting import check_enough, encoded_for

    for flag, value in ("--seconds", seconds), ("--trials", trials):
        if not value > 0:
            raise InputError(f"{flag} cannot be {value:g}", "Give a number above zero.")
    chosen = build_model(model, task=task, seed=seed)
    config = EvaluationConfig.of(
        task=chosen.task, seed=chosen.seed, split=split, cold_share=cold_share, repeats=repeats
    )
    space = tuning.SearchSpace.of(model, config)
    check_output(out, *sources)
    check_output(journal := tuning.journal_of(out), *sources)
    dataset = read(sources, **reading)
    check_enough(dataset, chosen)
    encoders = text_model or DEFAULT_TEXT_MODEL, image_model or DEFAULT_IMAGE_MODEL
    dataset = encoded_for(chosen, dataset, *encoders)
    best = tuning.tune(space, dataset, out, seconds=seconds, trials=trials)
    echo(
        f"Best: {to_spec(best.model)}\n"
        f"Mean {best.metric} on validation users: {best.score:.4f}, "
        f"against {best.default_score:.4f} with the defaults.\n"
        f"Trials: {best.finished} finished, {best.pruned} stopped early, {best.failed} failed.\n"
        f"Wrote {out}. The trials are kept in {journal}."
    )
