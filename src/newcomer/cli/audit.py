"""`newcomer audit`"""

from typing import Annotated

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
    runs = [experiment.audit(chosen, dataset, epsilon) for epsilon in budgets]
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
