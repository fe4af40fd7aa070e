"""`newcomer evaluate`."""

import os
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from newcomer.cli import options
from newcomer.cli.outputs import check_output, conclude
from newcomer.cli.reading import as_flags, reads
from newcomer.core.errors import InputError, warn
from newcomer.data.options import ReadOptions

if TYPE_CHECKING:
    from newcomer.core.model import Model


@reads()
def evaluate(
    sources: options.Sources,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="SPEC",
            help="A model to try, as NAME or NAME:KEY=VALUE. Repeat it for more. By default, the "
            "default model, ease and als. popular is always added.",
        ),
    ] = None,
    settings: Annotated[
        list[Path] | None,
        Option("--settings", metavar="FILE", help="Also try the model that `tune` wrote here."),
    ] = None,
    task: options.TaskName = None,
    protocol: Annotated[
        str,
        Option(
            metavar="cold|replay|ginrec|fr-csu",
            help="Each kind of newcomer apart, the end of the log played in order, or a paper's.",
        ),
    ] = "cold",
    split: Annotated[
        str, Option(metavar="users|time", help="Hold out random users and items, or the future.")
    ] = "users",
    cold_share: Annotated[
        float | None,
        Option(metavar="X", help="The share of users (by time: events) held out. By default 0.2."),
    ] = None,
    repeats: Annotated[bool, Option("--repeats", help="Count buying again as a hit.")] = False,
    seed: options.Seed = None,
    k: Annotated[
        list[int] | None,
        Option("-k", metavar="N", help="How long a list is. Repeat it for more. By default 20."),
    ] = None,
    json: Annotated[
        Path | None, Option(metavar="FILE", help="Write every figure, and what a rerun needs.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a report that opens offline.")
    ] = None,
    per_user: Annotated[
        Path | None, Option(metavar="CSV", help="Write each user's figures and list.")
    ] = None,
    save_split: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the training data and the test data.")
    ] = None,
    text_model: options.TextModel = None,
    image_model: options.ImageModel = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find which model to use on your data, and how sure that choice is."""
    from newcomer.data.text import DEFAULT_TEXT_MODEL
    from newcomer.data.vectors import DEFAULT_IMAGE_MODEL
    from newcomer.evaluation.evaluate import evaluate as run
    from newcomer.evaluation.files import check_folder
    from newcomer.evaluation.protocols import find_protocol
    from newcomer.models.spec import build_model

    outputs = [path for path in (json, report, per_user, save_split) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two outputs have the same name", "Give each a name of its own.")
    for path in filter(None, (json, report, per_user)):
        check_output(path, *sources, *(settings or []))
    if save_split:
        check_folder(save_split, *sources)
    tuned = {path: build_model(None, task=task, settings_file=path) for path in settings or []}
    for path, model in tuned.items():
        if (model.seed, "cold") != (seed or 0, protocol):
            warn(
                f"{path} was tuned on users whom this split tests on, which flatters it. "
                f"--seed {model.seed} with the default protocol keeps them apart."
            )
    evaluation = run(
        *sources,
        models=[*(models or []), *tuned.values()],
        task=task or next((model.task for model in tuned.values()), "ranking"),
        protocol=protocol,
        split=split,
        cold_share=cold_share,
        repeats=repeats,
        seed=seed or 0,
        k=k or None,
        text_model=text_model or DEFAULT_TEXT_MODEL,
        image_model=image_model or DEFAULT_IMAGE_MODEL,
        **reading,
    )
    command = partial(_fit_command, sources, reading, text_model, image_model)
    evaluation = replace(evaluation, _fit_command=command)
    try:
        evaluation.save(json=json, report=report, per_user=per_user, split=save_split)
    finally:
        conclude(evaluation, json, report, per_user)
    baselines = 1 + len(find_protocol(protocol).baselines)
    if evaluation.failures and evaluation.table["model"].n_unique() <= baselines:
        raise Exit(1)


def _fit_command(
    sources: list[Path],
    reading: ReadOptions,
    text_model: str | None,
    image_model: str | None,
    model: "Model",
) -> str:
    from newcomer.models.spec import to_spec

    words = [f"./{path}" if str(path).startswith("-") else str(path) for path in sources]
    words += [*as_flags(reading), "--model", to_spec(model)]
    words += ["--task", model.task] if model.task != "ranking" else []
    words += ["--seed", str(model.seed)] if model.seed else []
    words += ["--text-model", text_model] if text_model else []
    words += ["--image-model", image_model] if image_model else []
    return " ".join(map(_quoted, ["newcomer", "fit", *words, "--out", "model.newcomer"]))


def _quoted(word: str) -> str:
    """A tab or an escape would not survive being shown and copied, so it is spelled out."""
    if word.isprintable():
        return shlex.quote(word)
    plain = (
        chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word)
    )
    return f"$'{''.join(plain)}'"
