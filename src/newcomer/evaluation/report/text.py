"""An evaluation as plain text: the conclusion first, and then the figures behind it."""

from collections.abc import Sequence
from textwrap import fill

from newcomer.evaluation.conclusion import Conclusion, Finding
from newcomer.evaluation.experiment import Experiment
from newcomer.evaluation.models import description
from newcomer.evaluation.statistics import Estimate

_WIDTH = 100
_MODELS_SIDE_BY_SIDE = 4
_SIGNS = {"better": " +", "worse": " -"}


def as_text(experiment: Experiment, conclusion: Conclusion) -> str:
    lead = [
        f"{conclusion.headline}.",
        *(f"{title}: {words}" for title, words in conclusion.parts.items()),
        *(f"{label} failed and is left out: {why}" for label, why in experiment.failures.items()),
    ]
    groups = [
        (f.group.title, f"{len(f.group):,}" if f.group else "none", f.words)
        for f in conclusion.findings
    ]
    parts = [
        *map(_wrapped, lead),
        f"{_wrapped(conclusion.next_step)}\n  {conclusion.command}",  # On one line, to be copied.
        _table(
            ("Model", "What it is"),
            [(m, description(experiment.models[m])) for m in experiment.models],
        ),
        _table(("Group", "Users", "Finding"), groups),
    ]
    better = "lower" if experiment.config.task == "rating" else "higher"
    key = f"{experiment.metric.upper()} ({better} is better), ± half its 95% interval."
    if conclusion.choice.model:
        key += f" + is clearly better than {conclusion.choice.model}, and - clearly worse."
    parts.append(_wrapped(key))
    labels = [label for label, row in experiment.runs.items() if any(r.measurements for r in row)]
    for start in range(0, len(labels), _MODELS_SIDE_BY_SIDE):
        parts.append(_figures(conclusion, labels[start : start + _MODELS_SIDE_BY_SIDE]))
    if len(experiment.over_time):
        for start in range(0, len(experiment.finished), _MODELS_SIDE_BY_SIDE):
            parts.append(_over_time(experiment, experiment.finished[start:][:_MODELS_SIDE_BY_SIDE]))
    return "\n\n".join(parts)


def _over_time(experiment: Experiment, labels: list[str]) -> str:
    table, rows = experiment.over_time, []
    for (period, users), part in table.group_by("bin", "n", maintain_order=True):
        found = {m: Estimate(*rest) for m, *rest in part["model", "value", "low", "high"].rows()}
        if users:
            rows.append([period, f"{users:,}", *(_figure(found[label]) for label in labels)])
    return _table((f"{table['by'][0].capitalize()} since the fit", "Users", *labels), rows)


def _figures(conclusion: Conclusion, labels: list[str]) -> str:
    counted, others = (
        [
            [finding.group.title, *(_cell(finding, label) for label in labels)]
            for finding in conclusion.findings
            if bool(finding.excluded) == excluded
        ]
        for excluded in (False, True)
    )
    means = conclusion.choice.means
    if len(counted) > 1:
        cells = (f"{means[label]:.3f}" if label in means else "failed" for label in labels)
        counted.append([f"Mean of these {len(counted)} groups", *cells])
    if counted and others:
        counted += [[title, *[""] * len(labels)] for title in ("", "Not counted:")]
    return _table(("", *labels), counted + others)


def _cell(finding: Finding, label: str) -> str:
    if label not in finding.cells:
        return "failed" if finding.group else "empty"
    estimate, mark, _ = finding.cells[label]
    if mark == "chance":
        return f"{estimate.value:.3f} chance"
    return f"{_figure(estimate)}{_SIGNS.get(mark, '')}"


def _figure(estimate: Estimate) -> str:
    value, low, high = estimate
    return f"{value:.3f}" + ("" if low is None or high is None else f" ±{(high - low) / 2:.3f}")


def _wrapped(words: str) -> str:
    return fill(words, _WIDTH, break_on_hyphens=False, break_long_words=False)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
