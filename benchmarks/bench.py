"""What the jobs of run.py share: data sets, fitted models, and the first release."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path
from xxhash import xxh32_hexdigest

from measuring import Cost, cost_of
from newcomer.core.subprocesses import run_in_subprocess

RELEASE = "1721237fc2f560b5d06ff605e4970b1edd1034a5"
# The release and the simulated data are kept from run to run. Nothing that is timed is.
CACHE = user_cache_path("newcomer-benchmarks")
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


def cached(name: str, module: str, *arguments: object) -> Path:
    """The folder that the module's `simulate` writes. A changed script writes a new one."""
    scripts = (
        Path(__file__).with_name(f"{each}.py").read_bytes() for each in (module, "simulated")
    )
    folder = CACHE / f"{name} {xxh32_hexdigest(b''.join(scripts) + repr(arguments).encode())}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=CACHE) as unfinished:
            call(module, "simulate", Path(unfinished, "data"), *arguments)
            Path(unfinished, "data").rename(folder)
    return folder


def _installed_release() -> Path:
    """The folder of its packages. Those that are installed here too are shared, so that a row
    compares two versions of newcomer and not two of NumPy.
    """
    home, clone = CACHE / f"{RELEASE[:7]} {sys.implementation.cache_tag}", Path(__file__).parents[1]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    ours, noted = Path(sysconfig.get_path("purelib")), home / "shared.txt"
    shared = "\n".join(sorted(map(str, ours.glob("*.dist-info"))))
    if not noted.exists() or noted.read_text() != shared:
        venv.create(home, symlinks=True)
        (packages / "shared.pth").write_text(str(ours))
        source = f"git+{clone.resolve().as_uri()}@{RELEASE}"
        subprocess.run(
            [home / "bin/python", "-I", "-m", "pip", "install", "-q", source], check=True
        )
        noted.write_text(shared)
    return packages


class Bench:
    """Fits are kept in `scratch`, so jobs share it from any process."""

    def __init__(self, scratch: Path, *, quick: bool = False) -> None:
        self.scratch, self.quick = scratch, quick

    def simulated(self, name: str, shrink: int = 1) -> list[Path]:
        return [cached(name, "simulated", [count // shrink for count in SIZES[name]])]

    def movielens(self) -> list[Path]:
        if data := os.environ.get("NEWCOMER_DATA"):
            names = ["ml-100k"] if self.quick else ["ml-1m", "ml-1m-kg"]
            return [Path(data, name) for name in names]
        return self.simulated("movielens", 5 if self.quick else 1)

    def release_environment(self) -> dict[str, str]:
        """In which `python -m newcomer` is the release."""
        # Importing today's package has set these, and the release did not.
        later = "OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT"
        kept = {name: value for name, value in os.environ.items() if name not in later}
        return kept | {"PYTHONPATH": str(_installed_release())}

    def fitted(
        self, sources: list[Path], spec: str = "blend", *, release: bool = False
    ) -> tuple[Path, Cost]:
        """A fit of the blend on little data comes first, so that compiling is not timed."""
        model = (
            self.scratch / f"{sources[0].name} {spec} {'release' if release else 'now'}.newcomer"
        )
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
