"""An evaluation as plain text: the verdict first, and then the figures behind it."""

from collections.abc import Sequence
from textwrap import fill

from newcomer.evaluation.statistics import Estimate
from newcomer.evaluation.study import Study
from newcomer.evaluation.verdict import findings, verdict

_WIDTH = 100
_MODELS_SIDE_BY_SIDE = 4


def summary(study: Study) -> str:
    found, metric = findings(study), study.plan.headline
    parts = [verdict(study), *(f"{label} failed: {why}" for label, why in study.failures.items())]
    parts = [fill(part, _WIDTH, break_on_hyphens=False) for part in parts]
    rows = [(f.group.title, f"{len(f.group):,}" if f.group else "none", f.words) for f in found]
    parts.append(_table(("Group", "Users", "Best"), rows))

    better = "lower" if study.plan.task == "rating" else "higher"
    parts.append(f"{metric.upper()} ({better} is better), ± half its 95% interval:")
    labels = [label for label, row in study.trials.items() if any(t.outcomes for t in row)]
    for start in range(0, len(labels), _MODELS_SIDE_BY_SIDE):
        some = labels[start : start + _MODELS_SIDE_BY_SIDE]
        cells = [
            [group.title, *(_cell(study.headlines(group).get(label)) for label in some)]
            if group
            else [group.title, *["empty"] * len(some)]
            for group in study.groups
        ]
        parts.append(_table(("", *some), cells))
    return "\n\n".join(parts)


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return "failed"
    value, low, high = estimate
    return f"{value:.3f}" + ("" if low is None or high is None else f" ±{(high - low) / 2:.3f}")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
