"""The flags that shape a list, and `newcomer ask`."""

import io
import signal
import subprocess

import psutil
import pytest

from command import NEWCOMER, rows_in, run
from shop import ARRIVALS, ITEMS, SOUP, SPACE, write_folder, write_shop

PRICED = [(*row, n or "price") for n, row in enumerate([*ITEMS, *ARRIVALS[1:]])]


@pytest.fixture(autouse=True)
def _in_a_shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path / "shop", items=PRICED)
    run("fit", "shop", "--out", "model", "--model", "content", "--text-model", "none")


@pytest.fixture
def ask(monkeypatch):
    def answering(typed, *flags):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed)))
        return run("ask", "model", *flags)

    return answering


def listed(arguments):
    run(*arguments.split(), "--out", "out.csv")
    return sorted(row[1] for row in rows_in("out.csv")[1:])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("recommend model --liked s1 --where genre=cooking --where price=..8", ["c1", "c2"]),
        ("recommend model --where price=1 --where price=12..13", ["c6", "s1", "s7"]),
        ("similar model s1 --where price=2..3", ["s2", "s3"]),
        ("recommend model --user a1 --repeats --exclude s7 -k 6", SPACE),
        ("recommend model --user a1 --fresh 1 -k 2", ["c7", "s7"]),
        ("recommend model --interest genre=cooking -k 7", [*SOUP, "c7"]),
        ("recommend model --where-not price=3..", ["s1", "s2"]),
        ("recommend model --liked s1 --pin c4=1 -k 1", ["c4"]),
        ("recommend model --liked s1 --boost price=8:100 -k 1", ["c2"]),
        ("similar model s2 --user a1 -k 2", ["s1", "s7"]),
        ("rank model s2 zz c1 --user a1", ["c1", "s2", "zz"]),
        ("recommend model --wish soup -k 7", [*SOUP, "c7"]),
    ],
)
def test_flags_reach_the_list(arguments, expected):
    assert listed(arguments) == expected


@pytest.mark.parametrize("flag", ["--diversity 1", "--at-most genre=1"])
def test_a_list_can_be_varied(flag):
    assert [item[0] for item in listed(f"recommend model --liked s1 -k 2 {flag}")] == ["c", "s"]


@pytest.mark.parametrize("who", [["--user", "a1"], ["--all", "--item-cap", "1"]])
def test_a_file_has_titles_and_the_columns_asked_for(who):
    run("recommend", "model", *who, "-k", 1, "--columns", "price,genre", "--out", "out.csv")
    header, first, *_ = rows_in("out.csv")
    assert header[4:] == ["title", "price", "genre"]
    assert (first[:2], first[4:]) == (["a1", "s1"], ["Space story 1", "1", "scifi"])
    assert (
        "Space story 1  1      scifi"
        in run("recommend", "model", *who, "--columns", "price,genre").out
    )


def test_a_filter_that_nothing_passes_is_no_error():
    outcome = run("recommend", "model", "--where", "genre=poetry", "--explain", "--out", "out.csv")
    assert rows_in("out.csv") == [["user", "item", "rank", "score", "reason", "title"]]
    assert "No item passes the filter genre=poetry" in outcome.err


@pytest.mark.parametrize("who", [["--user", "a1"], ["--all"]])
def test_reasons_are_printed_and_written_and_never_start_with_the_data_s_text(tmp_path, who):
    formulas = [("item", "title"), *((item, "=1+1") for item in SPACE + SOUP)]
    run("add", "model", write_folder(tmp_path / "new", items=formulas), "--out", "model")
    assert "Because you liked “=1+1”" in run("recommend", "model", *who, "--explain").out
    run("recommend", "model", *who, "--explain", "--wish", "=soup", "--out", "out.csv")
    header, *rows = rows_in("out.csv")
    assert header == ["user", "item", "rank", "score", "reason", "title"]
    assert {row[5] for row in rows} <= {"'=1+1", "Soup book 7", "Space story 7"}
    assert rows
    assert all(row[4][0].isalpha() for row in rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recommend model --where colour=red", "title, genre, price"),
        ("recommend model --where genre", "--where NAME=VALUE"),
        ("similar model s1 --where price=9..1", "runs backwards"),
        ("recommend model --at-most genre=few", "--at-most genre=2"),
        ("recommend model --fresh 30", "from 0 to 1"),
        ("ask model --where colour=red", "title, genre, price"),
        ("recommend model --pin s1", "--pin s1=2"),
        ("recommend model --boost genre=scifi", "--boost sale=yes:2"),
        ("recommend model --item-cap 3", "Give --all"),
        ("recommend model --all --item-cap 2.5", "a number of people"),
        ("rank model", "Give their ids"),
        ("ask model -k 0", "k cannot be 0"),
        ("ask model --questions 0", "--questions cannot be 0"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    outcome = run(*arguments.split(), status=2)
    assert message in outcome.err
    assert (outcome.out, outcome.err.count("\n")) == ("", 1)


def asked_in(outcome):
    lines = (line for line in outcome.err.splitlines() if "Do you like" in line)
    return [line.partition("(")[2].partition(")")[0] for line in lines]


@pytest.mark.parametrize(
    "typed", [b"y\nn\n\nq\ny\n", b"\xef\xbb\xbf Yes! \r\nDISLIKE\r\nI don't know", b"+\n-\n?\n"]
)
def test_ask_ends_with_the_list_for_the_answers(ask, typed):
    outcome = ask(typed, "-k", 3, "--explain")
    liked, disliked, _, _ = asked_in(outcome)
    same = run("recommend", "model", "--liked", liked, "--disliked", disliked, "-k", 3, "--explain")
    assert outcome.out == same.out.replace("this visitor", "you")


def test_an_odd_answer_gets_the_same_question_again(ask):
    asked = asked_in(ask(b"maybe\n\xff\x1b[2J\ny\ny\ny\n", "--questions", 2))
    assert asked[0] == asked[1] == asked[2] != asked[3] == asked[-1]


def test_with_no_answers_the_list_is_not_personal(ask):
    assert "not personal" in ask(b"").out


def test_ask_stops_when_no_item_is_left_and_warns_once(ask):
    outcome = ask(b"\n" * 9, "--where", "price=..2", "--exclude", "zz", "--out", "out.csv")
    assert sorted(asked_in(outcome)) == [row[1] for row in rows_in("out.csv")[1:]] == ["s1", "s2"]
    assert outcome.err.count("'zz'") == 1


def test_ctrl_c_ends_ask_quietly():
    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([NEWCOMER, "ask", "model"], preexec_fn=heed_ctrl_c, **pipes) as asking:
        assert asking.stderr.readline().startswith(b"Answer")
        assert asking.stderr.read(4) == b"1/10"
        while psutil.Process(asking.pid).status() == psutil.STATUS_RUNNING:
            pass
        asking.send_signal(signal.SIGINT)
        assert asking.wait(60) == 130
        assert b"Traceback" not in asking.stderr.read()
