"""Which runs repeat GInRec's paper, and the figures that it published for them.

The figures are from tables 3 to 5 of Jendal, Lissandrini, Dolog and Hose, KaRS 2023.
"""

import re
from pathlib import Path
from typing import NamedTuple

PAPER = "ginrec:recipe=paper"
BIPARTITE, INNER = f"{PAPER},knowledge=false", f"{PAPER},gate=inner"
NO_RELATIONS, NO_GATES = f"{PAPER},relations=false", f"{PAPER},gate=none"

BASELINES = ("popular", "bpr-mf", "graphsage", "pinsage", "idcf")
MODELS = (*BASELINES, PAPER, "ease", "als", "ginrec")
ABLATIONS = (BIPARTITE, INNER, NO_RELATIONS, NO_GATES)
SPECS = (*MODELS, *ABLATIONS)
_NEED_A_GRAPH = ("graphsage", BIPARTITE, NO_RELATIONS)

SOURCES = {
    "ml-latest-small": ("ml-latest-small", "mindreader"),
    "ml-1m": ("ml-1m", "ml-1m-kg"),
    "amazon-book": ("amazon-book",),
}

PUBLISHED_METRICS = ("ndcg@20", "recall@20", "precision@20", "i-ndcg (unreliable)", "coverage@20")
PUBLISHED = {
    "ML-S + 1250": {
        "popular": (0.11182, 0.14351, 0.05256, 0.85136, 0.01587),
        "bpr-mf": (0.13221, 0.16920, 0.06504, 0.88250, 0.07534),
        "graphsage": (0.07862, 0.10637, 0.04336, 0.84262, 0.06307),
        "pinsage": (0.14129, 0.18745, 0.06396, 0.88378, 0.02857),
        "idcf": (0.11042, 0.14155, 0.05244, 0.81959, 0.01566),
        PAPER: (0.18085, 0.24618, 0.08460, 0.92200, 0.18540),
        BIPARTITE: (0.17990, 0.24356, 0.08392, None, 0.18307),
        INNER: (0.12798, 0.17291, 0.05968, None, 0.04254),
        NO_RELATIONS: (0.17720, 0.24193, 0.08288, None, 0.18243),
        NO_GATES: (0.12482, 0.17000, 0.05848, None, 0.08148),
    },
    "ML-S + 90%": {
        "popular": (0.10916, 0.14426, 0.05147, 0.85350, 0.02222),
        "bpr-mf": (0.10743, 0.13961, 0.05120, 0.85350, 0.03217),
        "graphsage": (0.07281, 0.10356, 0.04164, 0.84345, 0.31471),
        "pinsage": (0.13592, 0.18622, 0.06280, 0.88496, 0.04169),
        "idcf": (0.10875, 0.14394, 0.05113, 0.85388, 0.02201),
        PAPER: (0.18411, 0.24482, 0.08365, 0.92208, 0.42646),
        BIPARTITE: (0.09353, 0.19029, 0.06455, None, 0.37757),
        INNER: (0.11336, 0.15324, 0.05143, None, 0.04593),
        NO_RELATIONS: (0.17799, 0.23688, 0.08140, None, 0.34519),
        NO_GATES: (0.09416, 0.13479, 0.04331, None, 0.05122),
    },
    "AB-S + 15%": {
        "popular": (0.01552, 0.03496, 0.00273, 0.78715, 0.00125),
        "bpr-mf": (0.01724, 0.03630, 0.00304, 0.78715, 0.00624),
        "graphsage": (0.00667, 0.01695, 0.00149, 0.76845, 0.14243),
        "pinsage": (0.05398, 0.11764, 0.00927, 0.89937, 0.12439),
        "idcf": (0.03033, 0.06674, 0.00531, 0.85204, 0.04348),
        PAPER: (0.06472, 0.14055, 0.01144, 0.91769, 0.21460),
        BIPARTITE: (0.04193, 0.09271, 0.00770, None, 0.29254),
        INNER: (0.03453, 0.07328, 0.00605, None, 0.06465),
        NO_RELATIONS: (0.06451, 0.13395, 0.01106, None, 0.18465),
        NO_GATES: (0.03653, 0.00634, 0.00927, None, 0.07673),
    },
}
# Given in the paper's text, for ML-S + 1250 alone.
PUBLISHED_GINI = {"popular": 0.993, "bpr-mf": 0.989, "pinsage": 0.991, PAPER: 0.959}


class Scenario(NamedTuple):
    """`counterpart` is the paper's scenario that this one stands for."""

    data: str
    share: float
    counterpart: str
    specs: tuple[str, ...] = SPECS

    @property
    def name(self) -> str:
        return f"{self.data}, {self.share:.0%} new"

    def published(self, spec: str, metric: str) -> float | None:
        if metric == "gini@20":
            return PUBLISHED_GINI.get(spec) if self.counterpart == "ML-S + 1250" else None
        row = PUBLISHED[self.counterpart].get(spec)
        return row and row[PUBLISHED_METRICS.index(metric)]


SCENARIOS = (
    Scenario("ml-1m", 0.1, "ML-S + 1250"),
    Scenario("ml-1m", 0.9, "ML-S + 90%"),
    Scenario("ml-latest-small", 0.1, "ML-S + 1250"),
    Scenario("ml-latest-small", 0.9, "ML-S + 90%"),
    Scenario("amazon-book", 0.15, "AB-S + 15%", tuple(s for s in SPECS if s not in _NEED_A_GRAPH)),
)


def run_file(folder: Path, scenario: Scenario, spec: str) -> Path:
    return folder / (re.sub(r"[^\w-]+", "_", f"{scenario.name} {spec}") + ".json")
