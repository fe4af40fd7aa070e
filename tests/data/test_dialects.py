"""However a table is saved, it gives the data set that the clean one does."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contents import contents_of, events_of, rows_of
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.data.reading import read

pytestmark = pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")

TABLES = {
    "interactions": [
        ("user", "item", "rating", "weight", "timestamp"),
        ("007", "NA", 4.5, 2, datetime(2024, 1, 31, 14, 5, 9)),
        ("7", "1e5", 0.5, 1200.25, datetime(2023, 12, 1)),
        ("Zoë", "NA", None, 1, datetime(2024, 2, 29, 23, 59, 59)),
    ],
    "items": [
        ("item", "title", "genre", "price"),
        ("NA", 'Crème brûlée; the "café" way', "food|french", 12.5),
        ("1e5", "Piñata, großer\nStern", "toys", 3),
    ],
    "users": [("user", "country"), ("007", "España"), ("Zoë", "Österreich")],
}
SPELLINGS = {
    "iso": lambda t: t.isoformat(),
    "zulu": lambda t: f"{t.isoformat()}.000Z",
    "offset": lambda t: str(t.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-5)))),
    "slashes": lambda t: f"{t:%Y/%m/%d %H:%M:%S}",
    "british": lambda t: f"{t:%d/%m/%Y %H:%M:%S}",
    "american": lambda t: f"{t.month}/{t.day}/{t:%Y %I:%M:%S %p}",
    "german": lambda t: f"{t:%d.%m.%Y %H:%M:%S}",
    "words": lambda t: f"{t:%b %d, %Y %H:%M:%S}",
    "oracle": lambda t: f"{t:%d-%b-%y %H:%M:%S}".upper(),
    "mail": lambda t: f"{t:%a, %d %b %Y %H:%M:%S} GMT",
    **{
        f"epoch-{unit}": lambda t, ticks=ticks: int(t.replace(tzinfo=UTC).timestamp()) * ticks
        for unit, ticks in (("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9))
    },
}


def as_text(rows, *, dates="iso", mark=".", above="", encoding="utf-8", **dialect):
    def cell(value):
        if isinstance(value, datetime):
            return SPELLINGS[dates](value)
        return str(value).replace(".", mark) if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text, **dialect).writerows([map(cell, row) for row in rows])
    return (above + text.getvalue()).encode(encoding)


def as_workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(file)
    return file.getvalue()


def records_in(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(records_in(rows)), file := io.BytesIO())
    return file.getvalue()


def as_json_lines(rows):
    return "\n".join(json.dumps(record, default=str) for record in records_in(rows))


FORMATS = {
    ".xlsx": lambda rows: as_workbook(Sheet1=rows),
    ".parquet": as_parquet,
    ".jsonl": as_json_lines,
    ".json": lambda rows: json.dumps(records_in(rows), default=str, indent=1),
    ".csv.gz": lambda rows: gzip.compress(as_text(rows)),
    ".csv.bz2": lambda rows: bz2.compress(as_text(rows)),
    ".CSV.XZ": lambda rows: lzma.compress(as_text(rows)),
    ".tsv.zst": lambda rows: pa.compress(as_text(rows, delimiter="\t"), "zstd", asbytes=True),
}


def meaning_of(dataset):
    """3 and 3.0 are one price."""
    contents = contents_of(dataset)
    for _, row in contents["items"]:
        row["price"] = float(row["price"])
    return contents


@pytest.fixture
def clean(folder):
    return meaning_of(read(folder(**{name: as_text(rows) for name, rows in TABLES.items()})))


def test_the_clean_tables_are_read_as_written(clean):
    assert clean["events"]["7"] == [("1e5", -1, 0.5, 1200.25, 1701388800)]
    assert clean["items"][1][1] == {"title": "Piñata, großer\nStern", "genre": "toys", "price": 3}
    assert clean["users"]["Zoë"] == {"country": "Österreich"}


@pytest.mark.parametrize(
    "way",
    [
        *({"delimiter": separator} for separator in ";\t|"),
        *({"lineterminator": end, "quoting": csv.QUOTE_ALL} for end in ("\n", "\r", "\r\n\r\n")),
        *({"encoding": name} for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        *({"dates": name} for name in SPELLINGS),
        {"mark": ","},
        {"mark": ",", "delimiter": ";", "encoding": "cp1252", "dates": "german"},
        {"above": "Sales, by customer\nExported 1 March 2024\n\n"},
        {"above": "Report;;;\n;;;\n", "delimiter": ";"},
        {"above": "sep=;\r\n", "delimiter": ";"},
        {"above": '"sep=^"\r\n', "delimiter": "^", "encoding": "utf-16"},
    ],
    ids=str,
)
def test_text_saved_in_any_way(folder, clean, way):
    source = folder(**{name: as_text(rows, **way) for name, rows in TABLES.items()})
    assert meaning_of(read(source)) == clean


@pytest.mark.parametrize("ending", FORMATS)
def test_any_format(folder, clean, ending):
    source = folder({name + ending: FORMATS[ending](rows) for name, rows in TABLES.items()})
    assert meaning_of(read(source)) == clean


@pytest.mark.parametrize("name", ["shop.zip", "shop.tar", "shop.tar.gz", "shop.tgz", "shop.tar.xz"])
def test_a_folder_in_an_archive(folder, clean, tmp_path, name):
    files = {f"{part}.csv": as_text(rows) for part, rows in TABLES.items()}
    source, path = folder(files | {"._items.csv": b"\0\5"}), tmp_path / name
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in source.iterdir():
                archive.write(file, f"shop/{file.name}")
    else:
        with tarfile.open(path, f"w:{name[-2:]}".replace(":ar", "")) as archive:
            archive.add(source, "./shop")
    assert meaning_of(read(path)) == clean


def test_a_workbook_s_sheets_are_the_folder_s_files(folder, clean):
    titled = [["Sales report"], [], *([None, *row] for row in TABLES["interactions"])]
    book = as_workbook(
        Notes=[["Read me"]], Sales=titled, Products=TABLES["items"], Users=TABLES["users"]
    )
    with pytest.warns(NewcomerWarning, match=r"Not read.*\[Notes\]"):
        assert meaning_of(read(folder({"shop.xlsx": book}) / "shop.xlsx")) == clean


def test_a_fault_in_a_workbook_names_its_sheet_and_row(folder):
    rows = [[], [], ["user", "item", "rating"], [17850, "x", 4], [], [2, "x", "good"]]
    path = folder({"log.xlsx": as_workbook(May=rows, June=rows[:4])}) / "log.xlsx"
    with pytest.raises(InputError, match=r"\[May\], line 6: 'good'"):
        read(path)
    assert events_of(read(path, sheet="june")) == {"17850": ["x"]}
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read(path, sheet="Jun")


# Line breaks are left to the tests above, since a cell's own come back as \n.
IDS = st.text("ab01 ,;|\t\"'é€=.-", min_size=1, max_size=6).filter(
    lambda name: name == name.strip() and not name.endswith(".0")
)
EVENTS = st.tuples(
    IDS,
    IDS,
    st.integers(1, 10).map(lambda halves: halves / 2),
    st.datetimes(datetime(1995, 1, 1), datetime(2025, 1, 1)).map(
        lambda t: t.replace(microsecond=0)
    ),
)
HEADERS = st.sampled_from(
    [
        ("user", "item", "rating", "timestamp"),
        ("CustomerID", "StockCode", "Stars", "InvoiceDate"),
        ("USER_ID", "product id", "Rating", "created_at"),
    ]
)
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "mark": st.sampled_from(".,"),
        "dates": st.sampled_from(list(SPELLINGS)),
        "above": st.sampled_from(["", "\n", "Orders of 2024\n", "Orders, all shops\n\n"]),
    }
)


def histories_in(events):
    histories = {user: [] for user, *_ in events}
    for user, item, rating, time in sorted(events, key=lambda event: event[-1]):
        histories[user].append((item, rating, time.replace(tzinfo=UTC).timestamp()))
    return histories


@settings(max_examples=100)
@given(st.lists(EVENTS, min_size=1, max_size=8), HEADERS, DIALECTS, st.permutations(range(4)))
def test_random_tables_in_random_dialects(tmp_path_factory, events, header, dialect, order):
    path = tmp_path_factory.mktemp("table") / "log.csv"
    path.write_bytes(as_text([[row[n] for n in order] for row in [header, *events]], **dialect))
    # A few letters do not show their code page.
    told = {"encoding": "cp1252"} if dialect["encoding"] == "cp1252" else {}
    days = {"british": "day-first", "american": "month-first"}.get(dialect["dates"])
    if days and all(time.day <= 12 for *_, time in events):
        if any(time.day != time.month for *_, time in events):
            with pytest.raises(InputError, match=f"--dates {days}"):
                read(path, **told)
        told["dates"] = days
    assert events_of(read(path, **told), "ratings", "times") == histories_in(events)


@given(st.lists(EVENTS, min_size=1, max_size=8), HEADERS, st.sampled_from(list(FORMATS)))
def test_random_tables_in_random_formats(tmp_path_factory, events, header, ending):
    # openpyxl would write these as formulas.
    events = [
        (user.replace("=", "x"), item.replace("=", "x"), *rest) for user, item, *rest in events
    ]
    path, content = tmp_path_factory.mktemp("table") / f"log{ending}", FORMATS[ending]
    written = content([header, *events])
    path.write_bytes(written if isinstance(written, bytes) else written.encode())
    assert events_of(read(path), "ratings", "times") == histories_in(events)


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        (
            "cp1252",
            ["Crème brûlée à la française", "Größere Tasse für 5 €", "Piñata de cumpleaños"],
        ),
        ("cp1250", ["Żółta łódź podwodna", "Książka kucharska dla dzieci", "Świeży chleb żytni"]),
        ("cp1251", ["Война и мир", "Преступление и наказание", "Мастер и Маргарита"]),
        ("cp932", ["吾輩は猫である", "こころ", "ノルウェイの森"]),
    ],
)
def test_a_code_page_is_found_and_named(folder, encoding, titles):
    items = as_text([("item", "title"), *enumerate(titles)], encoding=encoding)
    with pytest.warns(NewcomerWarning, match="is not UTF-8.*--encoding"):
        catalog = read(folder(interactions="user,item\n", items=items)).catalog
    assert [catalog.title(item) for item in range(3)] == titles


@pytest.mark.parametrize(
    ("column", "cell", "cause", "settling", "value"),
    [
        ("timestamp", "01/02/2024", "--dates day-first", {"dates": "day-first"}, 1706745600),
        ("timestamp", "01/02/2024", "--dates month-first", {"dates": "month-first"}, 1704153600),
        ("timestamp", "24-01-02", "--dates year-first", {"dates": "year-first"}, 1704153600),
        ("weight", "1,250", "--decimal comma", {"decimal": "comma"}, 1.25),
        ("weight", "1,250", "--decimal point", {"decimal": "point"}, 1250),
        ("weight", "1.250", "--decimal comma", {"decimal": "comma"}, 1250),
    ],
)
def test_what_has_two_readings_names_the_flag_that_settles_it(
    folder, column, cell, cause, settling, value
):
    source = folder(interactions=f"user;item;{column}\na;x;{cell}\n")
    with pytest.raises(InputError, match=f"line 2: '{cell}'.*{cause}"):
        read(source)
    kept = "times" if column == "timestamp" else "weights"
    assert events_of(read(source, **settling), kept) == {"a": [("x", value)]}


def test_dates_in_both_orders_are_refused(folder):
    with pytest.raises(InputError, match=r"line 3: '01/31/2024'.*like the others"):
        read(folder(interactions="user,item,timestamp\na,x,31/01/2024\na,y,01/31/2024\n"))


@pytest.mark.parametrize(
    ("last", "warning"),
    [
        ("Total,,3", "line 4: skipped as a row of totals"),
        (",Grand total:,3", "line 4: skipped as a row of totals"),
        (",,3", "line 4: skipped as a row of totals"),
        ("user,item,weight", "line 4: skipped as a repeat of the header"),
    ],
)
def test_a_row_that_is_no_record_is_skipped_and_named(folder, last, warning):
    with pytest.warns(NewcomerWarning, match=warning):
        dataset = read(folder(interactions=f"user,item,weight\na,x,1\nb,y,2\n{last}\n"))
    assert events_of(dataset) == {"a": ["x"], "b": ["y"]}


@pytest.mark.parametrize("nothing", ["NA", "n/a", "NULL", "NaN", "#N/A", r"\N"])
def test_a_word_for_nothing_is_no_rating_but_may_be_an_id(folder, nothing):
    dataset = read(folder(interactions=f"user,item,rating\na,x,4\na,{nothing},{nothing}\n"))
    assert events_of(dataset, "ratings") == {"a": [("x", 4), (nothing, None)]}


def test_an_order_s_lines_in_json_each_get_a_row(folder):
    lines = [{"sku": "007", "title": "Mug", "quantity": 2}, {"sku": 8, "title": "Rug"}]
    order = {"order_id": 1, "customer": {"id": 5}, "line_items": lines}
    dataset = read(folder({"orders.jsonl": json.dumps(order)}))
    assert events_of(dataset, "weights") == {"5": [("007", 2), ("8", 1)]}
    titles = rows_of(dataset.catalog.items, dataset.catalog.attributes)
    assert titles == {"007": {"title": "Mug"}, "8": {"title": "Rug"}}
