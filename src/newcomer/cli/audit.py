"""`newcomer audit`"""

import io
import re
import sys
from contextlib import redirect_stderr
from typing import Annotated, TextIO

from typer import Exit, Option, echo

from newcomer.cli import options, tables
from newcomer.cli.reading import reads
from newcomer.data.options import ReadOptions

_VIEWS = "one answer in the clear", "all traffic of the run", "the final model alone"
_MEANING = (
    "recovered: of a lone user's n items, the share among the n best guesses.\n"
    "auc: how often one of them is ranked above another item. Chance is 0.5.\n"
    "Popularity alone recovers some. The traffic should add nothing to the final model.\n"
    "A cleverer server may learn more: an audit can show a leak, but cannot rule one out."
)


class _RoundsOnly(io.StringIO):
    """A server and twelve nodes all report. This passes on each round once, and every warning."""

    def __init__(self, name: str, stream: TextIO) -> None:
        super().__init__()
        self._name, self._stream, self._done = name, stream, 0

    def write(self, text: str) -> int:
        if text.startswith("Warning"):
            self._stream.write(f"{text}\n")
        elif (found := re.match(r"Round (\d+) of (\d+)", text)) and int(found[1]) > self._done:
            self._done = int(found[1])
            self._stream.write(f"{self._name}: round {found[1]} of {found[2]}.\n")
        return len(text)


@reads()
def audit(
    sources: options.Sources,
    model: options.ModelSpec = None,
    task: options.TaskName = None,
    epsilons: Annotated[
        list[float] | None,
        Option("--epsilon", metavar="E", help="A budget to try. Repeat it for more. By default 8."),
    ] = None,
    seed: options.Seed = None,
    *,
    reading: ReadOptions,
) -> None:
    """Measure what a federated server could learn about a user, and check epsilon.

    It runs a server and its nodes in this process, without noise and then with each budget. The
    model is fr-csu by default. The exit status is 1 if a run shows more than its epsilon allows.
    """
    from newcomer.data.reading import read
    from newcomer.models import registry
    from newcomer.models.spec import build_model

    chosen = build_model(model or "fr-csu", task=task, seed=seed)
    registry.check_installed(chosen)

    from newcomer.federated.audit import experiment, membership
    from newcomer.federated.models.base import FederatedModel

    budgets = experiment.budgets(chosen, epsilons or ())
    assert isinstance(chosen, FederatedModel)
    dataset = read(sources, **reading)
    runs = []
    for epsilon in budgets:
        name = "Without noise" if epsilon is None else f"With epsilon {epsilon:g}"
        with redirect_stderr(_RoundsOnly(name, sys.stderr)):
            runs.append(experiment.audit(chosen, dataset, epsilon))
    claims = ["none" if run.epsilon is None else f"{run.epsilon:g}" for run in runs]
    rows = [
        (claim, view, found.recovered, found.auc, found.attack)
        for claim, run in zip(claims, runs, strict=True)
        for view, found in zip(_VIEWS, (run.unprotected, run.traffic, run.model), strict=True)
    ]
    tables.print_table(("epsilon", "seen", "recovered", "auc", "best attack"), rows)
    echo(f"\n{_MEANING}\n")
    confidence = f"{membership.CONFIDENCE:.1%} confidence"
    echo(f"From {experiment.PLANTED_USERS:,} planted users, with {confidence}:")
    for claim, run in zip(claims, runs, strict=True):
        verdict = " THAT BREAKS THE CLAIM." if run.breaks_its_claim else ""
        echo(f"With epsilon {claim}, the measured epsilon is at least {run.bound:.1f}.{verdict}")
    if any(run.breaks_its_claim for run in runs):
        raise Exit(1)
