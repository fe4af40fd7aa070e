from itertools import count

import pytest


@pytest.fixture
def folder(tmp_path):
    """Writes texts or bytes to a new folder. A keyword is a .csv file's name."""
    numbers = count()

    def write(files=None, **tables):
        path = tmp_path / f"source{next(numbers)}"
        path.mkdir()
        for name, text in ((files or {}) | {f"{k}.csv": v for k, v in tables.items()}).items():
            (path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
