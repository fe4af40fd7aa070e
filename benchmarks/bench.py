"""What the jobs of run.py share: data sets, fitted models, and the first release."""

import json
import os
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

from measuring import Cost, cost_of
from newcomer.core.subprocesses import run_in_subprocess

RELEASE = "1721237"
# Users, items, likes and triples.
SIZES = {
    "many likes": (132_000, 20_000, 11_000_000, 0),
    "many triples": (70_000, 25_000, 850_000, 2_500_000),
    "a million items": (200_000, 1_000_000, 3_000_000, 0),
    "wide": (10_000, 100_000, 500_000, 0),
    "movielens": (6_000, 3_900, 575_000, 190_000),
}
_WARM_UP_SHRINK = 20


def call(module: str, function: str, *arguments: object):
    """Imported only in a process of its own, so that the caller stays small."""
    return run_in_subprocess(_call, module, function, *arguments)


def _call(module: str, function: str, *arguments: object):
    return getattr(import_module(module), function)(*arguments)


class Bench:
    """All is kept in `scratch`, so jobs share it from any process."""

    def __init__(self, scratch: Path, *, quick: bool = False) -> None:
        self.scratch, self.quick = scratch, quick

    def simulated(self, name: str, shrink: int = 1) -> list[Path]:
        folder = self.scratch / f"{name} {shrink}"
        if not folder.exists():
            call("simulated", "simulate", folder, [count // shrink for count in SIZES[name]])
        return [folder]

    def movielens(self) -> list[Path]:
        if data := os.environ.get("NEWCOMER_DATA"):
            names = ["ml-100k"] if self.quick else ["ml-1m", "ml-1m-kg"]
            return [Path(data, name) for name in names]
        return self.simulated("movielens", 5 if self.quick else 1)

    def release_environment(self) -> dict[str, str]:
        """In which `python -m newcomer` is the release, on the dependencies installed here."""
        folder = self.scratch / "release"
        if not folder.exists():
            archive = self.scratch / "release.zip"
            command = ["git", "archive", f"--output={archive}", f"{RELEASE}:src"]
            subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
            shutil.unpack_archive(archive, folder)
        # Importing today's package has set these, and the release did not.
        later = "OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT"
        kept = {name: value for name, value in os.environ.items() if name not in later}
        return kept | {"PYTHONPATH": str(folder)}

    def fitted(
        self, sources: list[Path], spec: str = "blend", *, release: bool = False
    ) -> tuple[Path, Cost]:
        """A fit of the blend on little data comes first, so that compiling is not timed."""
        model = self.scratch / f"{sources[0].name} {spec} {RELEASE if release else 'now'}.newcomer"
        noted = model.with_suffix(".json")
        if not noted.exists():
            if spec == "blend" and sources != (few := self.simulated("movielens", _WARM_UP_SHRINK)):
                self.fitted(few, release=release)
            environment = self.release_environment() if release else None
            cost = cost_of(*fit_command(sources, model, spec), environment=environment)
            noted.write_text(json.dumps(cost))
        return model, Cost(*json.loads(noted.read_text()))

    def on_movielens(self, name: str = "blend", *, release: bool = False) -> Path:
        # How long GInRec has trained does not change how fast it answers.
        spec = "ginrec:steps=10" if name == "ginrec" else name
        return self.fitted(self.movielens(), spec, release=release)[0]


def fit_command(sources: list[Path], model: Path, spec: str = "blend") -> list[object]:
    return ["fit", *sources, "--model", spec, "--text-model", "none", "--out", model]
