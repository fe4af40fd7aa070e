"""The package as users get it, outside the checkout."""

import ast
import json
import shlex
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution, distributions, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from command import rows_in, run, serving
from shop import SOUP, SPACE, write_folder, write_shop

ROOT = Path(__file__).parents[1]


def call(*command, cwd, status=0):
    ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert ended.returncode == status, ended.stderr
    return ended.stderr if status else ended.stdout


def wheel(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


def link_libraries(site, extra):
    """Link in from this environment just what pip would fetch, which is far quicker."""
    (newcomer,) = distributions(name="newcomer", path=[str(site)])
    wanted, seen = [(newcomer, extra)], set()
    while wanted:
        package, extra = wanted.pop()
        for needed in map(Requirement, package.requires or ()):
            if not needed.marker or needed.marker.evaluate({"extra": extra}):
                new = {(needed.name, each) for each in ("", *needed.extras)} - seen
                seen |= new
                wanted += [(distribution(name), each) for name, each in new]
    for library in map(distribution, {name for name, _ in seen}):
        for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(library.locate_file(name))


class Installed:
    """A new environment with newcomer and its required libraries, and a folder to work in."""

    def __init__(self, folder, package):
        self.folder, home = folder, folder / "env"
        venv.create(home, symlinks=True)
        self.python, self.newcomer = home / "bin" / "python", home / "bin" / "newcomer"
        self.site = next(home.glob("lib/*/site-packages"))
        # This environment's build tools are in sight for this one step.
        (tools := self.site / "tools.pth").write_text(sysconfig.get_path("purelib"))
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
        call(self.python, "-m", "pip", "install", *offline, package, cwd=folder)
        tools.unlink()
        (self.site / "pip").symlink_to(distribution("pip").locate_file("pip"))
        link_libraries(self.site, "")

    def run(self, arguments, status=0):
        return call(self.newcomer, *arguments.split(), cwd=self.folder, status=status)

    def first_for_a1(self, model):
        self.run(f"recommend {model} --user a1 --out list")
        return rows_in(self.folder / "list")[1][1]


@pytest.mark.slow
@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_works_without_the_extra_torch_and_then_with_it(
    tmp_path, monkeypatch, package
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy = Installed(tmp_path, package(tmp_path))
    assert not {"torch", "sklearn", "transformers"} & {path.name for path in copy.site.iterdir()}
    write_shop(tmp_path / "shop")
    rows = [(user, user % 4 + 4 * (user * n % 7)) for user in range(200) for n in range(6)]
    write_folder(tmp_path / "log", interactions=[("user", "item"), *rows])

    copy.run("fit shop --out blend")
    assert copy.first_for_a1("blend") == "s1"
    copy.run("evaluate log --json results")
    results = json.loads((tmp_path / "results").read_text())["results"]
    assert {row["model"] for row in results} >= {"blend", "ease", "als"}
    with serving(copy.newcomer, tmp_path / "blend") as http:
        new = {"item": "new", "title": "A voyage to the stars"}
        http.post("/v1/items", json={"items": [new]}).raise_for_status()
        listed = http.post("/v1/recommend", json={"user": "a1", "k": 20}).json()["items"]
        assert "new" in [result["item"] for result in listed]

    # A model that was fitted elsewhere needs no PyTorch here.
    fit = "fit shop --model fr-csu:rounds=20 --text-model none --out"
    monkeypatch.chdir(tmp_path)
    run(*fit.split(), "elsewhere")
    first = copy.first_for_a1("elsewhere")

    # The command that the error names must need no package called newcomer from an index.
    cure = copy.run(f"{fit} here", status=2).partition("Run: ")[2]
    link_libraries(copy.site, "torch")
    assert "satisfied: torch" in call(*shlex.split(cure), "--no-index", cwd=tmp_path)
    copy.run(f"{fit} here")
    assert copy.first_for_a1("here") == first
    copy.run("fit shop --model ginrec:steps=40 --out ginrec")
    assert copy.first_for_a1("ginrec") in SPACE + SOUP


def test_every_library_that_the_source_imports_is_declared():
    def plain(name):
        return canonicalize_name(Requirement(name).name)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needs = set(project["dependencies"]).union(*(extras[name] for name in extras.keys() - {"dev"}))
    declared, homes = set(map(plain, needs)), packages_distributions()
    modules = set()
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    libraries = {module.partition(".")[0] for module in modules}
    libraries -= {"newcomer", *sys.stdlib_module_names}
    # An extra that is not installed has no known home, but goes by its own name.
    packages = {name: set(map(plain, homes.get(name, [name]))) for name in libraries}
    assert [name for name in libraries if not declared & packages[name]] == []
