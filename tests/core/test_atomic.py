import pytest

from newcomer.core.atomic import atomic_write
from newcomer.core.errors import InputError


def write(path, *, interrupted=False):
    with atomic_write(path) as file:
        file.write(b"new")
        if interrupted:
            raise KeyboardInterrupt


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "file", interrupted=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    write(tmp_path / "link")
    assert (tmp_path / "file").read_bytes() == b"new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_a_missing_folder_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        write(tmp_path / "missing" / "file")
