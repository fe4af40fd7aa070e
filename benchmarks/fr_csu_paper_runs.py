"""Which runs repeat FR-CSU's paper, and the figures that it published for them.

The figures are from tables 2 to 5 of "Personalized Federated Recommendation for Cold-Start Users
via Adaptive Knowledge Fusion".
"""

import re
from pathlib import Path
from typing import NamedTuple

OURS, PAPER, CENTRAL = "fr-csu", "fr-csu:recipe=paper", "als"
# With every client in every round, the server takes the steps that a central copy would.
POOLED = "fr-csu:share=1"
BASELINES = ("fedmf", "fedncf", "fedmvmf", "feddcn", "fedwdr", "fedppr", "ifedncf", "ipfedrec")
FEDERATED = (*BASELINES, PAPER, OURS)
PLAIN = {"ranking": "popular", "rating": "average"}
ABLATIONS = {"without M": {"mapping": False}, "without P": {"prototype": False}}


class Source(NamedTuple):
    """`users` are drawn at random, where the paper took a sample."""

    folder: str
    cold_share: float
    users: int | None = None


SOURCES = {
    "ml-100k": Source("ml-100k", 143 / 943),
    "ml-1m-3000": Source("ml-1m", 1 / 6, 3000),
    "ml-1m": Source("ml-1m", 1040 / 6040),
    "qb-article-3000": Source("tenrec-qb-article", 1 / 6, 3000),
}
SETS = {
    "ranking": ("ml-100k", "ml-1m", "qb-article-3000"),
    "rating": ("ml-100k", "ml-1m-3000", "ml-1m"),
}
RATIOS = (0.25, 1, 2, 4, 9)
LAPLACE = (0.1, 0.2, 0.3, 0.4, 0.5)
EPSILONS = (1, 10, 100)
TRUSTS = ("server", "nobody")


class Run(NamedTuple):
    """`ratio` is of warm to cold users, where it is not the paper's usual one."""

    data: str
    task: str
    spec: str
    ratio: float | None = None

    @property
    def name(self) -> str:
        return " ".join(str(part) for part in self if part is not None)

    @property
    def is_traced(self) -> bool:
        """Figure 3 follows these round by round."""
        return self.data == "ml-100k" and self.spec in FEDERATED and self.ratio is None

    def file(self, folder: Path) -> Path:
        return folder / (re.sub(r"[^\w.-]+", "_", self.name) + ".json")


def with_laplace(sends: str, epsilon: float) -> Run:
    return Run("ml-100k", "rating", f"{PAPER},sends={sends},laplace={epsilon}")


def with_budget(task: str, trust: str, epsilon: float) -> Run:
    return Run("ml-1m", task, f"{OURS}:epsilon={epsilon},trust={trust}")


RUNS = (
    *(
        Run(data, task, spec)
        for task, sets in SETS.items()
        for data in sets
        for spec in (PLAIN[task], CENTRAL, *FEDERATED)
    ),
    *(Run("ml-100k", task, POOLED) for task in SETS),
    *(with_laplace(sends, epsilon) for sends in ("user", "prototype") for epsilon in LAPLACE),
    *(with_budget(task, trust, e) for task in SETS for trust in TRUSTS for e in EPSILONS),
    *(Run("ml-100k", "rating", spec, ratio) for ratio in RATIOS for spec in FEDERATED),
)

# Table 2: the hit rate and then NDCG, at 10, 20 and 50. Its last column is cut short in our copy.
TABLE_2 = {
    "ml-100k": {
        "fedmf": (0.1933, 0.3249, 0.5756, 0.0890, 0.1221, 0.1715),
        "fedncf": (0.4264, 0.6183, 0.8678, 0.2046, 0.2723, 0.3187),
        "fedmvmf": (0.4213, 0.6046, 0.8174, 0.2015, 0.2670, 0.3119),
        "feddcn": (0.5203, 0.5955, 0.7680, 0.1823, 0.2103, 0.5310),
        "fedwdr": (0.4253, 0.6219, 0.8777, 0.1931, 0.2629, 0.3240),
        "fedppr": (0.4148, 0.6099, 0.8895, 0.2043, 0.2730, 0.3251),
        "ifedncf": (0.1469, 0.2852, 0.6386, 0.0668, 0.0998, 0.1678),
        "ipfedrec": (0.1352, 0.3062, 0.6827, 0.0616, 0.0991, 0.1733),
        PAPER: (0.6078, 0.9223, 0.9712, 0.2194, 0.2868, 0.6019),
    },
    "ml-1m": {
        "fedmf": (0.1686, 0.3168, 0.6169, 0.0744, 0.1116, 0.1706),
        "fedncf": (0.4146, 0.6258, 0.7386, 0.1943, 0.2205, 0.3216),
        "fedmvmf": (0.2720, 0.4273, 0.6338, 0.1298, 0.1667, 0.2063),
        "feddcn": (0.3907, 0.5909, 0.7315, 0.1804, 0.2110, 0.2912),
        "fedwdr": (0.3408, 0.5178, 0.7345, 0.1689, 0.2135, 0.2682),
        "fedppr": (0.4145, 0.6131, 0.7477, 0.1890, 0.2192, 0.2975),
        "ifedncf": (0.1641, 0.2931, 0.6404, 0.0704, 0.1022, 0.1699),
        "ipfedrec": (0.1419, 0.2700, 0.5961, 0.0631, 0.0953, 0.1567),
        PAPER: (0.5430, 0.7043, 0.7552, 0.1976, 0.2281, 0.4971),
    },
    "qb-article-3000": {
        "fedmf": (0.1925, 0.3282, 0.59, 0.0858, 0.1198, 0.17),
        "fedncf": (0.5757, 0.6552, 0.83, 0.2869, 0.3304, 0.55),
        "fedmvmf": (0.3051, 0.4389, 0.68, 0.1785, 0.2083, 0.25),
        "feddcn": (0.6523, 0.7497, 0.87, 0.3008, 0.3356, 0.44),
        "fedwdr": (0.6118, 0.7650, 0.89, 0.2950, 0.3263, 0.44),
        "fedppr": (0.6073, 0.7198, 0.87, 0.3091, 0.3377, 0.42),
        "ifedncf": (0.1729, 0.2819, 0.55, 0.1077, 0.1347, 0.19),
        "ipfedrec": (0.1852, 0.3053, 0.57, 0.0958, 0.1233, 0.17),
        PAPER: (0.6918, 0.7749, 0.91, 0.3274, 0.3466, 0.61),
    },
}
# Table 3: MAE and then RMSE, for the baselines in order and the paper's model.
TABLE_3 = {
    "ml-100k": (
        (2.9142, 1.3686, 3.2312, 1.2202, 1.1609, 1.4702, 1.1556, 2.6735, 0.9965),
        (3.2209, 1.6734, 3.4125, 1.5337, 1.4601, 1.8606, 1.4880, 2.9488, 1.3456),
    ),
    "ml-1m-3000": (
        (3.4450, 1.7097, 3.2268, 1.3362, 1.2680, 1.5221, 1.2810, 3.2806, 1.0853),
        (3.6462, 2.0393, 3.4370, 1.6059, 1.5815, 1.8856, 1.6327, 3.5102, 1.4744),
    ),
    "ml-1m": (
        (3.3460, 1.2593, 3.2682, 1.1684, 1.2350, 1.3393, 1.1545, 3.5514, 0.9709),
        (3.5367, 1.5519, 3.4551, 1.4923, 1.4690, 1.7042, 1.5251, 3.7277, 1.3218),
    ),
}
# Table 4: the hit rate and NDCG at 10, MAE and RMSE.
TABLE_4 = {
    "whole": (0.6220, 0.2239, 0.9965, 1.3456),
    "without M": (0.6066, 0.2175, 1.1881, 1.4793),
    "without P": (0.5326, 0.2125, 1.2022, 1.4947),
}
# Table 5, by what is sent, for each of `LAPLACE`.
TABLE_5 = {
    "user": {
        "mae": (2.1165, 1.9703, 1.7456, 1.5473, 1.4527),
        "rmse": (2.6750, 2.3495, 2.1435, 1.9717, 1.8000),
    },
    "prototype": {
        "mae": (3.3757, 3.0541, 2.6976, 2.3714, 2.1350),
        "rmse": (3.5980, 3.2512, 2.9122, 2.6066, 2.3820),
    },
}
