"""Prints pip constraints that hold each dependency at the lowest version in pyproject.toml."""

import re
import tomllib
from pathlib import Path

# constraints.txt pins PyTorch, as each other version can be a download of gigabytes.
PINNED = {line.partition("==")[0] for line in Path("constraints.txt").read_text().split()}

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["federated"]:
    if not (match := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
        raise SystemExit(f"{requirement} has no lowest version. Write it as name>=version.")
    if match[1] not in PINNED:
        print(f"{match[1]}=={match[2]}")
