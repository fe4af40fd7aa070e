import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contents import events_of
from newcomer.core.errors import InputError
from newcomer.data.files import File
from newcomer.data.formats.delimited import read_delimited
from newcomer.data.reading import read

CLEAN = "user,item\n007,NA\n7,1e5\n"
CELLS = st.text('ab ,;\t"\né', max_size=5)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        f"\ufeff{CLEAN}",
        f"\n{CLEAN}\n \n,\n",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("user,item", " User ,ITEM "),
        CLEAN.replace("7,1e5", "user,item\n7,1e5"),
        ',"user","item"\n0,"007","NA"\n1,"7","1e5"\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(folder, text):
    assert events_of(read(folder(interactions=text))) == {"007": ["NA"], "7": ["1e5"]}


@given(
    rows=st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, quoting):
    text, path = io.StringIO(), tmp_path_factory.mktemp("table") / "table.csv"
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("x", "y", "z"), *rows])
    path.write_bytes(text.getvalue().encode())
    filled = [tuple(cell or None for cell in row) for row in rows if "".join(row).strip()]
    assert read_delimited(File(path), "items", {}).rows["x", "y", "z"].rows() == filled


def test_a_quotation_mark_inside_a_cell_is_text(folder):
    source = folder(interactions='user,item\na,12" single\nb,7" single\n')
    assert events_of(read(source)) == {"a": ['12" single'], "b": ['7" single']}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("user,thing\na,b\n", 1, "no column 'item'"),
        ("user,item,item\n", 1, "2 columns are named 'item'"),
        ("user,item\na,b\nc,d,e\n", 3, "3 cells"),
        ("user,item,rating\na,b,\nc,d\n", 3, "2 cells"),
        ('user,item,rating\n"a,x",b,1\nc,d\n', 3, "2 cells"),
        ('user,item\na,b\nc,"d\ne,f\n', 3, "quotation mark"),
        ("user,item\na,b\nc, \n", 3, "'item' is empty"),
        ('user,item,rating\n"a\nb",c,1\n\nd,e,good\n', 5, "'good'"),
        ("user,item,rating\na,b,inf\n", 2, "'inf'"),
        ("user,item,rating\na,b,5\nc,d,101\n", 3, "every usual scale"),
        ("user,item,weight\na,b,1e99\n", 2, "'1e99'"),
        ("user,item,timestamp\na,b,1\na,c,soon\n", 3, "'soon'"),
        ("user,item,timestamp\na,b,2024-01-01\na,c,2024-02-30\n", 3, "not a date"),
        ("user,item,timestamp\na,b,01/02/2024\n", 2, "day or its month"),
        ("user,item\na,thé\nb,thé\n".encode() + "c,café\n".encode("cp1252"), 4, "not UTF-8"),
        ("user,item\na,b\0\n", 2, "NUL"),
    ],
)
def test_a_fault_names_file_line_cause_and_cure(folder, text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(folder(interactions=text))
    assert str(caught.value.file).endswith("interactions.csv")
    assert caught.value.line == line
    assert caught.value.cure


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "not a data folder"),
        ({"items.csv": "item\n"}, "no table of interactions"),
        ({"interactions.xlsx": "PK"}, r"not a whole \.xlsx"),
        ({"interactions.csv": CLEAN, "interactions.tsv": CLEAN}, "both"),
        ({"interactions.csv.gz": gzip.compress(CLEAN.encode())[:-9]}, "not a whole"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(folder, files, cause):
    with pytest.raises(InputError, match=cause):
        read(folder(files))
