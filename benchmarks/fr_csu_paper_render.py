"""The stored runs of `fr_csu_paper.py` as tables and figures."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import fr_csu_paper_runs as paper
from fr_csu_paper_runs import CENTRAL, FEDERATED, OURS, PAPER, PLAIN, POOLED, SETS, Run

KS = (10, 20, 50)
HEADLINES = {"ranking": "ndcg@10", "rating": "rmse"}
NOT_PERSONAL = "popular, or the\nitem's mean rating"
SAMPLED = [f"sampled-{metric}@{k} (unreliable)" for metric in ("hit_rate", "ndcg") for k in KS]


class Results:
    def __init__(self, folder: Path) -> None:
        self.runs = {run: json.loads(run.file(folder).read_text()) for run in paper.RUNS}

    def value(self, run: Run, metric: str, variant: str = "whole") -> float:
        return self.runs[run][variant][metric][0] if variant in self.runs[run] else float("nan")

    def cell(self, run: Run, metric: str, published: float | None = None, **variant: str) -> str:
        ours = (
            "diverged" if "error" in self.runs[run] else f"{self.value(run, metric, **variant):.3f}"
        )
        return ours if published is None else f"{ours} ({published:.3f})"

    def specs(self, data: str, task: str) -> list[str]:
        every = (PLAIN[task], *FEDERATED, POOLED, CENTRAL)
        return [spec for spec in every if Run(data, task, spec) in self.runs]


def render(folder: Path) -> list[Path]:
    results = Results(folder)
    sections = [clicks(results), ratings(results), ablations(results), laplace(results)]
    seconds = sum(run["cpu_seconds"] for run in results.runs.values())
    sections += [traffic(results), f"The runs took {seconds / 60:.0f} minutes of processor time."]
    pages = {folder / "tables.md": sections, folder / "table-2.md": clicks_in_full(results)}
    for path, parts in pages.items():
        path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return [*pages, *(draw(results, folder) for draw in (rounds, ratios, budgets))]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def clicks(results: Results) -> str:
    """Each published figure is beside the sampled one, which is how the paper measured."""

    def cells(data: str, spec: str) -> list[str]:
        run, published = Run(data, "ranking", spec), paper.TABLE_2[data].get(spec, [None] * 6)
        if run not in results.runs:
            return [""] * 3
        sampled = (results.cell(run, SAMPLED[n], published[n]) for n in (0, 3))
        return [results.cell(run, HEADLINES["ranking"]), *sampled]

    sets = SETS["ranking"]
    rows = (
        [f"`{spec}`", *(cell for data in sets for cell in cells(data, spec))]
        for spec in results.specs("ml-100k", "ranking")
    )
    header = [h for data in sets for h in (f"`{data}` NDCG", "Sampled hit rate", "Sampled NDCG")]
    return table("Table 2: clicks, at 10", ("Model", *header), rows)


def clicks_in_full(results: Results) -> Iterator[str]:
    """A cell has the three lengths of list."""
    metrics = [f"{metric}@{k}" for metric in ("hit_rate", "ndcg") for k in KS] + SAMPLED
    header = ("Hit rate", "NDCG", "Sampled hit rate", "Published", "Sampled NDCG", "Published")
    for data in SETS["ranking"]:
        rows = []
        for spec in results.specs(data, "ranking"):
            ours = [results.cell(Run(data, "ranking", spec), metric) for metric in metrics]
            published = [*map(str, paper.TABLE_2[data].get(spec, ()))]
            cells = (ours[:3], ours[3:6], ours[6:9], published[:3], ours[9:], published[3:])
            rows.append([f"`{spec}`", *map(" ".join, cells)])
        yield table(f"Table 2: clicks on `{data}`, at 10, 20 and 50", ("Model", *header), rows)


def ratings(results: Results) -> str:
    rows = []
    for spec in results.specs("ml-100k", "rating"):
        rows.append([f"`{spec}`"])
        for data in SETS["rating"]:
            run = Run(data, "rating", spec)
            for metric, figures in zip(("mae", "rmse"), paper.TABLE_3[data], strict=True):
                published = dict(zip(FEDERATED, figures, strict=False)).get(spec)
                rows[-1].append(results.cell(run, metric, published) if run in results.runs else "")
    header = [f"`{data}` {metric}" for data in SETS["rating"] for metric in ("MAE", "RMSE")]
    return table("Table 3: ratings", ("Model", *header), rows)


def ablations(results: Results) -> str:
    columns = [("ranking", SAMPLED[0]), ("ranking", SAMPLED[3]), ("rating", "mae")]
    columns += [("rating", "rmse"), ("ranking", "ndcg@10")]
    rows = [
        [
            f"`{spec}`, {variant}",
            *(
                results.cell(Run("ml-100k", task, spec), metric, figure, variant=variant)
                for (task, metric), figure in zip(
                    columns, (*figures, None) if spec == PAPER else [None] * 5, strict=True
                )
            ),
        ]
        for spec in (PAPER, OURS)
        for variant, figures in paper.TABLE_4.items()
    ]
    header = ("Model", "Sampled hit rate@10", "Sampled NDCG@10", "MAE", "RMSE", "NDCG@10")
    return table("Table 4: ablations on `ml-100k`", header, rows)


def laplace(results: Results) -> str:
    rows = [
        [
            f"`sends={sends}`, {metric.upper()}",
            *(
                results.cell(paper.with_laplace(sends, epsilon), metric, figure)
                for epsilon, figure in zip(paper.LAPLACE, figures, strict=True)
            ),
        ]
        for sends, metrics in paper.TABLE_5.items()
        for metric, figures in metrics.items()
    ]
    header = ("", *(f"ε = {epsilon}" for epsilon in paper.LAPLACE))
    return table("Table 5: Laplace noise on `ml-100k`", header, rows)


def traffic(results: Results) -> str:
    def cells(spec: str) -> Iterator[str]:
        for task in SETS:
            sent = results.runs[Run("ml-1m", task, spec)].get("traffic")
            for way in ("downloaded", "uploaded"):
                yield f"{sent[way] / sent['answers'] / 1e3:,.0f}" if sent else "diverged"

    header = ("Model", "Clicks, down", "Clicks, up", "Ratings, down", "Ratings, up")
    rows = ([f"`{spec}`", *cells(spec)] for spec in FEDERATED)
    return table("Kilobytes for one client in one round, on `ml-1m`", header, rows)


def rounds(results: Results, folder: Path) -> Path:
    figure, panels = _figure()
    for panel, (task, metric) in zip(panels, HEADLINES.items(), strict=True):
        for spec in FEDERATED:
            curve = results.runs[Run("ml-100k", task, spec)].get("curve", {})
            panel.plot([*map(int, curve)], [*curve.values()], **_style(spec))
        panel.set(xlabel="Round", ylabel=metric.upper(), title=f"ml-100k, {task}")
    # The first rounds' errors would flatten the rest, but every model's end must show.
    ends = [line.get_ydata()[-1] for line in panels[1].lines if len(line.get_ydata())]
    panels[1].set_ylim(top=min(panels[1].get_ylim()[1], 1.1 * max(ends)))
    return _saved(figure, folder / "fr-csu-rounds.svg")


def ratios(results: Results, folder: Path) -> Path:
    figure, panels = _figure()
    for panel, metric in zip(panels, ("mae", "rmse"), strict=True):
        for spec in FEDERATED:
            runs = (Run("ml-100k", "rating", spec, ratio) for ratio in paper.RATIOS)
            panel.plot(paper.RATIOS, [results.value(run, metric) for run in runs], **_style(spec))
        panel.set(xlabel="Warm users for each cold one", ylabel=metric.upper(), xscale="log")
        panel.set_title("ml-100k, rating")
        panel.set_xticks(paper.RATIOS, map(str, paper.RATIOS))
        panel.minorticks_off()
    return _saved(figure, folder / "fr-csu-ratios.svg")


def budgets(results: Results, folder: Path) -> Path:
    figure, panels = _figure()
    for panel, (task, metric) in zip(panels, HEADLINES.items(), strict=True):
        for trust in paper.TRUSTS:
            runs = (paper.with_budget(task, trust, epsilon) for epsilon in paper.EPSILONS)
            values = [results.value(run, metric) for run in runs]
            panel.plot(paper.EPSILONS, values, marker="o", label=f"trust={trust}")
        for spec, label, line in ((OURS, "no noise", "--"), (PLAIN[task], NOT_PERSONAL, ":")):
            level = results.value(Run("ml-1m", task, spec), metric)
            panel.axhline(level, color="black", linestyle=line, linewidth=1, label=label)
        panel.set(xlabel="ε over the whole run", ylabel=metric.upper(), title=f"ml-1m, {task}")
        panel.set_xscale("log")
        panel.set_xticks(paper.EPSILONS, map(str, paper.EPSILONS))
        panel.minorticks_off()
    return _saved(figure, folder / "fr-csu-epsilon.svg")


def _style(spec: str) -> dict:
    if spec in paper.BASELINES:
        return {"label": spec, "color": f"C{paper.BASELINES.index(spec)}", "linewidth": 1}
    return {"label": spec, "color": "black", "linestyle": "--" if spec == PAPER else "-"}


def _figure() -> tuple:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    return figure, figure.subplots(1, 2)


def _saved(figure, path: Path) -> Path:
    from matplotlib import rc_context

    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": path.name}):
        figure.savefig(path, metadata={"Date": None})
    return path
