"""`newcomer audit`"""

from typing import Annotated

from typer import Option, echo

from newcomer.cli import options, tables
from newcomer.cli.reading import reads
from newcomer.data.options import ReadOptions

_MEANING = (
    "recovered: of a client's n items, the share among the server's n best guesses.\n"
    "auc: how often a touched item is ranked above an untouched one. Chance is 0.5.\n"
    "With epsilon alone the server adds the noise, and so sees the updates without it.\n"
    "A cleverer server, or one that compares several rounds, may learn more."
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
    """Measure how well a federated server can tell which items a client touched.

    The model is fr-csu by default. It is audited as it is, and then with noise.
    """
    from newcomer.data.reading import read
    from newcomer.federated import audit as auditing
    from newcomer.models.spec import build_model, to_spec

    models = auditing.variants(build_model(model or "fr-csu", task=task, seed=seed), epsilons or ())
    dataset = read(sources, **reading)
    rows = []
    for each in models:
        found, blind = auditing.audit(each, dataset)
        rows.append((to_spec(each), found.recovered, found.auc, found.clients, found.attack))
    rows.append(("(no update)", blind.recovered, blind.auc, blind.clients, blind.attack))
    tables.print_table(("model", "recovered", "auc", "clients", "best attack"), rows)
    echo(f"\n{_MEANING}")
