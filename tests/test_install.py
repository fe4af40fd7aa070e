"""The package as users get it, outside the checkout."""

import ast
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from command import rows_in
from shop import write_shop

ROOT = Path(__file__).parents[1]


def call(*command, cwd):
    ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def wheel(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_fits_and_recommends(tmp_path, package):
    # A new environment that borrows this one's libraries, but not its editable newcomer.
    venv.create(home := tmp_path / "env", symlinks=True)
    python, newcomer = home / "bin" / "python", home / "bin" / "newcomer"
    (next(home.glob("lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    call(python, "-m", "pip", "install", *offline, package(tmp_path), cwd=tmp_path)
    assert str(home) in call(python, "-c", "import newcomer; print(newcomer)", cwd=tmp_path)

    write_shop(tmp_path / "shop")
    call(newcomer, "fit", "shop", "--out", "model", "--text-model", "none", cwd=tmp_path)
    call(newcomer, "recommend", "model", "--user", "a1", "--out", "list", cwd=tmp_path)
    assert rows_in(tmp_path / "list")[1][:3] == ["a1", "s1", "1"]


def test_every_library_that_the_source_imports_is_declared():
    def plain(name):
        return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needs = project["dependencies"] + extras["cluster"] + extras["federated"] + extras["gpu"]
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
