import re
import subprocess
import sys
from pathlib import Path

import pytest

from shop import write_shop

PAGE = Path(__file__).parents[2] / "docs" / "library.md"


@pytest.mark.slow
def test_the_examples_run_as_written(tmp_path):
    write_shop(tmp_path / "shop")
    program = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S))
    ended = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    first_words = [line.split()[0][0] for line in ended.stdout.splitlines()]
    assert first_words == [*"ssss", *"aaa"]
