"""Prints pip constraints that hold each dependency at the lowest version in pyproject.toml.

Its argument names the extras to include, with commas between them.
"""

import re
import sys
import tomllib
from pathlib import Path

# constraints.txt pins PyTorch, as each other version can be a download of gigabytes.
PINNED = {line.partition("==")[0] for line in Path("constraints.txt").read_text().split()}

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in sys.argv[1].split(",")]
for requirement in sorted(set(project["dependencies"]).union(*extras)):
    if requirement.startswith("newcomer["):
        continue
    if not (match := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
        raise SystemExit(f"{requirement} has no lowest version. Write it as name>=version.")
    if match[1] not in PINNED:
        print(f"{match[1]}=={match[2]}")
