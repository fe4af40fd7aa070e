"""The stored runs as Markdown tables beside the published figures, and figure 3 as SVG."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ginrec_paper_runs import (
    ABLATIONS,
    BASELINES,
    BIPARTITE,
    MODELS,
    PAPER,
    SCENARIOS,
    SPECS,
    Scenario,
    run_file,
)
from newcomer.evaluation.measures import SAMPLED
from newcomer.evaluation.statistics import ALPHA, holm, paired_p

Runs = dict[str, dict[str, Any]]

TITLES = {
    "history": "Likes shown",
    "popularity": "Share of those likes that are of popular items",
    "history-equal-likes": "Likes shown, in bins that hold as many likes each",
}
NDCG = "ndcg@20"
HEADINGS = {
    NDCG: "NDCG",
    "recall@20": "Recall",
    "precision@20": "Precision",
    SAMPLED: "I-NDCG (unreliable)",
    "coverage@20": "Coverage",
    "gini@20": "Gini",
}


def render(folder: Path) -> list[Path]:
    stored = {scenario: runs for scenario in SCENARIOS if (runs := _load(folder, scenario))}
    tables, figure = folder / "tables.md", folder / "figure-3.svg"
    tables.write_text("\n\n".join(_sections(stored)) + "\n", encoding="utf-8")
    crowded = {scenario: runs for scenario, runs in stored.items() if scenario.share == 0.9}
    if not crowded:
        return [tables]
    _draw_figure_3(crowded, figure)
    return [tables, figure]


def _load(folder: Path, scenario: Scenario) -> Runs:
    files = {spec: run_file(folder, scenario, spec) for spec in scenario.specs}
    runs = {spec: json.loads(file.read_bytes()) for spec, file in files.items() if file.exists()}
    if len({run["split"] for run in runs.values()}) > 1:
        raise SystemExit(f"The runs of {scenario.name} had different splits. Use --redo.")
    return runs


def _sections(stored: dict[Scenario, Runs]) -> Iterator[str]:
    if not stored:
        return
    sizes = {scenario: next(iter(runs.values()))["sizes"] for scenario, runs in stored.items()}
    yield "### Data"
    yield _table(
        ["Scenario", *next(iter(sizes.values()))],
        ([s.name, *(f"{count:,}" for count in row.values())] for s, row in sizes.items()),
    )
    yield "### Baselines and coverage (tables 3 and 4)"
    yield (
        f"All at 20, with the published figure in brackets. ▲ and ▼ mark an NDCG above or below "
        f"that of `{PAPER}` in a paired t-test, at p < {ALPHA} after Holm's correction within the "
        "scenario. ± is half the 95% interval."
    )
    for scenario, runs in stored.items():
        yield f"**{scenario.name}** (published: {scenario.counterpart})"
        yield _quality(scenario, runs, MODELS, list(HEADINGS))
    yield "### Ablations (table 5)"
    metrics = [NDCG, "recall@20", "precision@20", "coverage@20"]
    for scenario, runs in stored.items():
        yield f"**{scenario.name}** (published: {scenario.counterpart})"
        yield _quality(scenario, runs, (*ABLATIONS, PAPER), metrics)
    yield "### Timings"
    yield "Processor seconds to fit / clock seconds to fold in and rank all new users, one thread."
    yield _table(
        ["Model", *(scenario.name for scenario in stored)],
        ([_name(spec), *(_timing(runs.get(spec)) for runs in stored.values())] for spec in SPECS),
    )


def _quality(scenario: Scenario, runs: Runs, specs: Sequence[str], metrics: list[str]) -> str:
    marks = _marks(runs)

    def cell(spec: str, metric: str) -> str:
        ours = "not run" if spec in scenario.specs else "needs a graph"
        if spec in runs:
            value, low, high = runs[spec]["estimates"][metric]
            spread = f" ±{(high - low) / 2:.4f}{marks.get(spec, '')}" if metric == NDCG else ""
            ours = f"{value:.4f}{spread}"
        theirs = scenario.published(spec, metric)
        digits = 3 if metric == "gini@20" else 4
        return ours if theirs is None else f"{ours} ({theirs:.{digits}f})"

    rows = ([_name(spec), *(cell(spec, metric) for metric in metrics)] for spec in specs)
    return _table(["Model", *(HEADINGS[metric] for metric in metrics)], rows)


def _marks(runs: Runs) -> dict[str, str]:
    ndcg = {spec: np.array(run["per_user"][NDCG]) for spec, run in runs.items()}
    if (reference := ndcg.pop(PAPER, None)) is None:
        return {}
    adjusted = holm([paired_p(values, reference) for values in ndcg.values()])
    return {
        spec: " ▲" if values.mean() > reference.mean() else " ▼"
        for (spec, values), p in zip(ndcg.items(), adjusted, strict=True)
        if p < ALPHA
    }


def _timing(run: dict[str, Any] | None) -> str:
    return "" if run is None else f"{run['fit_cpu_seconds']:.1f} / {run['rank_seconds']:.2f}"


def _name(spec: str) -> str:
    return f"`{spec.removeprefix(f'{PAPER},')}`"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _draw_figure_3(stored: dict[Scenario, Runs], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    drawn = (*BASELINES, BIPARTITE, PAPER, "ease", "als", "ginrec")
    figure = Figure((12, 3.6 * len(stored) + 0.6), layout="constrained")
    grid = figure.subplots(len(stored), len(TITLES), sharey="row", squeeze=False)
    lines = {}
    for row, (scenario, runs) in zip(grid, stored.items(), strict=True):
        row[0].set_ylabel(f"NDCG@20\n{scenario.name}")
        for axes, (by, title) in zip(row, TITLES.items(), strict=True):
            every = next(iter(runs.values()))["bins"]
            bins = {label: people for kind, label, people in every if kind == by and people}
            bars = axes.twinx()
            bars.bar(list(bins), [len(people) for people in bins.values()], color="0.9")
            bars.set_ylabel("Users (bars)" if axes is row[-1] else "")
            for number, spec in enumerate(drawn):
                if spec in runs:
                    ndcg = np.array(runs[spec]["per_user"][NDCG])
                    means = [ndcg[people].mean() for people in bins.values()]
                    style = {"color": f"C{number}", "marker": "osv^Dx*P+X"[number]}
                    (lines[spec],) = axes.plot(list(bins), means, **style)
            axes.set(xlabel=title, zorder=bars.get_zorder() + 1, facecolor="none")
            axes.tick_params("x", labelsize=8, labelrotation=30)
    named = [spec for spec in drawn if spec in lines]
    figure.legend(
        [lines[spec] for spec in named], named, loc="outside upper center", ncols=5, frameon=False
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "figure-3"}):
        figure.savefig(path, metadata={"Date": None})
