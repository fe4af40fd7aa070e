"""What each epsilon costs the model `private`, as a table and as the chart of docs/trust.md.

    python benchmarks/cost_of_privacy.py NAME=SOURCE... [--chart FILE] [--results FILE]

Every fifth user is kept out of training. Quality is the geometric mean of their NDCG@20 with none,
3, 10 and four fifths of their likes known. Each figure is of one fit, and so of one noise.
Figures that are in the results file already are not measured again.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from newcomer.data.reading import read
from newcomer.data.text import with_text
from newcomer.models.spec import build_model
from newcomer.training.splits import Episodes, cut_histories

EPSILONS = (0.5, 1, 2, 4, 8, 16)
SHOWN = (0, 3, 10, 0.8)
CURVE = [f"private:epsilon={epsilon}" for epsilon in EPSILONS]
LEVELS = {
    "blend, with no privacy": ("blend", "-"),
    "private, with no noise": ("private:epsilon=none", "--"),
    "popular, with no privacy": ("popular", ":"),
}
SPECS = [*CURVE, *(spec for spec, _ in LEVELS.values())]


def measure(source: str, specs: list[str]) -> Iterator[tuple[str, float]]:
    dataset = with_text(read([source]))
    people = dataset.named_users()
    people = people[dataset.profiles.likes.lengths[people] > 0]
    train, likes = (
        dataset.take_users(np.delete(people, np.s_[::5])),
        dataset.profiles.take(people[::5]).likes,
    )
    items = np.flatnonzero(~dataset.catalog.hidden)
    episodes = [Episodes.of(likes, cut_histories(likes, shown), items) for shown in SHOWN]
    yield "users", len(train.users)
    for spec in specs:
        scorer = build_model(spec).fit(train)
        yield spec, geometric_mean(float(each.ndcg(scorer).mean()) for each in episodes)


def draw(results: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(results), 4), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for panel, (name, found) in zip(panels, results.items(), strict=True):
        shares = [found[spec] / found["blend"] for spec in CURVE]
        panel.plot(EPSILONS, shares, marker="o", label="private")
        for label, (spec, style) in LEVELS.items():
            panel.axhline(found[spec] / found["blend"], color="grey", linestyle=style, label=label)
        panel.set(xscale="log", ylim=(0, 1.05), title=f"{name}, {found['users']:,} users")
        panel.set_xticks(EPSILONS, [f"{epsilon:g}" for epsilon in EPSILONS])
        panel.set_xlabel("ε (smaller is more private)")
        panel.minorticks_off()
    panels[0].set_ylabel("NDCG@20, as a share of blend's")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": path.name}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="NAME=SOURCE")
    parser.add_argument("--chart", type=Path, default=Path("docs/cost-of-privacy.svg"))
    parser.add_argument("--results", type=Path, default=Path("build/cost-of-privacy.json"))
    given = parser.parse_args()
    given.results.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(given.results.read_text()) if given.results.exists() else {}
    sources = dict(each.split("=", 1) for each in given.sources)
    for name, source in sources.items():
        found = results.setdefault(name, {})
        if missing := [spec for spec in SPECS if spec not in found]:
            for spec, value in measure(source, missing):
                found[spec] = value
                given.results.write_text(json.dumps(results, indent=1))
        for spec in SPECS:
            print(f"{name}\t{spec}\t{found[spec]:.4f}\t{found[spec] / found['blend']:.2f}")
    draw({name: results[name] for name in sources}, given.chart)


if __name__ == "__main__":
    main()
