"""A terminal gets a bar, and a log gets plain lines, from us and from the libraries we call."""

import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from newcomer.core import progress
from shop import write_folder, write_shop

# The command, showing progress however short its work is.
COMMAND = [
    sys.executable,
    "-c",
    "from newcomer.core import progress; progress._quiet_seconds = 0\n"
    "from newcomer.cli.app import main; main()",
]
CONTROL_CODE = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]")


@pytest.fixture
def terminal():
    """Both ends of a pseudo-terminal."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 100))
    with open(screen, "rb", 0) as screen, open(device, "wb", 0) as device:  # noqa: PTH123
        yield screen, device


@pytest.fixture
def logged(terminal, tmp_path):
    """Output is a terminal, as some libraries choose colours for standard error by that."""
    rows = [(user, user % 4 + 4 * (user * n % 7)) for user in range(200) for n in range(6)]
    items = [("item", "title"), *((item, f"Story number {item}") for item in range(28))]
    shop = write_folder(tmp_path / "shop", interactions=[("user", "item"), *rows], items=items)

    def standard_error(*arguments):
        with (log := tmp_path / "log").open("wb") as file:
            command = [*COMMAND, *arguments, shop, "--out", tmp_path / "out"]
            ended = subprocess.run(command, stdout=terminal[1], stderr=file)
        assert ended.returncode == 0, log.read_text()
        assert not CONTROL_CODE.search(log.read_bytes()), log.read_bytes()
        return log.read_text()

    return standard_error


def test_a_fit_logs_plain_lines(logged):
    log = logged("fit", "--model", "als", "--text-model", "none")
    assert re.search(r"^Fitting als: step 1 of \d+ after \d+ s\.$", log, re.MULTILINE)


def test_tuning_logs_plain_lines(logged):
    log = logged("tune", "--model", "knn", "--trials", "2")
    assert re.search(r"Tuning knn: trial 1 of 2 after \d+ s, best \S+ [\d.]+", log)


@pytest.mark.slow
def test_a_text_model_with_unused_weights_logs_plain_lines(logged, tmp_path):
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "story"]
    BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(
        tmp_path / "bert"
    )
    sizes = BertConfig(vocab_size=len(words), hidden_size=12, num_hidden_layers=1)
    BertForMaskedLM(sizes).save_pretrained(tmp_path / "bert")
    log = logged("fit", "--model", "content", "--text-model", tmp_path / "bert")
    assert "Reading text: sentence" in log
    assert "cls.predictions" in log


def test_a_terminal_gets_a_bar(terminal, tmp_path):
    (screen, device), shop, shown = terminal, write_shop(tmp_path / "shop"), b""
    arguments = ["fit", shop, "--model", "als", "--text-model", "none", "--out", tmp_path / "out"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=device) as command:
        device.close()
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while more := screen.read(4096):
                shown += more
    assert command.returncode == 0
    assert b"\rFitting als:   0%|" in shown


@pytest.mark.parametrize(
    ("seconds", "times"), [(9, []), (3000, [10, 20, 40, 80, 160, 320, 640, 1240, 1840, 2440])]
)
def test_a_log_gets_few_lines_whatever_a_file_is_called(seconds, times, monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(progress, "_quiet_seconds", 2)
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    with progress.progress("Reading a\x1b[2J\n.csv", 0, "line") as bar:
        while now < seconds:
            now += 1
            bar.update()
    lines = [f"Reading a?[2J?.csv: line {time:,} after {time:,} s." for time in times]
    assert capsys.readouterr().err.splitlines() == lines
