from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from contents import contents_of, events_of, rows_of, triples_of
from newcomer.core.dataset import GUEST
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.scale import DISLIKE, LIKE, SEEN, Scale
from newcomer.data.cells import Factorised
from newcomer.data.frames import from_frames
from newcomer.data.queries import read_items, read_pairs, read_people
from newcomer.data.reading import extend, read
from newcomer.data.writing import write_folder

MOMENT = datetime(2024, 1, 31, 14, 5, tzinfo=UTC)


@pytest.fixture
def shop(folder):
    return read(
        folder(
            interactions="user,item,rating,weight,timestamp,session,id\n"
            "a,x,4.5,2,20,s1,e1\na,y,1,,10,s1,e2\n,x,,-1,,a,e3\na,x,4.5,2,20,s1,e1\n",
            items='item,title,genre,hidden\nx,"Ex, the",g|h,\ny,Why,h,TRUE\nz,Zed,g,false\n',
            users="user,age\na,30\nb,40\n",
            graph="head,relation,tail\nx,by,ann\nx,by,ann\nx,precedes,w\n",
            entities="entity,name\nann,Ann Lee\n",
        )
    )


def test_all_five_files_are_read(shop):
    assert events_of(shop, "opinions", "weights") == {
        "a": [("y", DISLIKE, 1), ("x", LIKE, 2)],
        "b": [],
        f"{GUEST}a": [("x", SEEN, 0)],
    }
    assert shop.catalog.attributes.row(0) == {"title": "Ex, the", "genre": "g|h"}
    assert shop.catalog.hidden.tolist() == [False, True, False]
    assert triples_of(shop) == [("x", "by", "<ann>"), ("x", "precedes", "<w>")]
    assert shop.catalog.entity_texts.texts(0) == ["Ann Lee"]


@pytest.mark.parametrize(
    ("ratings", "ends"),
    [("01", (0, 1)), ("5", (1, 5)), ([0.5, 2], (0.5, 5)), ("03", (0, 5)), ("19", (1, 10))],
)
def test_the_scale_is_the_smallest_usual_one(folder, ratings, ends):
    rows = "".join(f"a,x,{rating}\n" for rating in ratings)
    assert read(folder(interactions=f"user,item,rating\n{rows}")).scale == Scale(*ends)


def test_columns_scale_and_line_of_liking_can_be_chosen(folder):
    source = folder({"log.csv": "who,item,stars\na,x,-2\na,y,1\na,z,2\n"}) / "log.csv"
    chosen = read(source, scale=(-2, 2), liked_from=2, columns={"user": "who", "rating": "Stars"})
    assert chosen.profiles.opinions.tolist() == [DISLIKE, SEEN, LIKE]
    with pytest.raises(InputError, match="Did you mean 'stars'"):
        read(source, columns={"rating": "star"})


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31 14:05",
        "2024-01-31T14:05:00Z",
        "2024-01-31T15:05:00.000+01:00",
        "2024-01-31 14:05:00 UTC",
        "31/01/2024 14:05",
        "1/31/24 2:05 PM",
        "31.01.2024 14:05:00",
        "31 Jan 2024 14:05",
        "January 31, 2024 14:05",
        "1706709900",
        "1706709900000",
    ],
)
def test_usual_spellings_give_the_same_time(folder, written):
    dataset = read(folder(interactions=f'user,item,timestamp\na,x,"{written}"\n'))
    assert dataset.profiles.times.tolist() == [MOMENT.timestamp()]


@pytest.mark.parametrize("stem", ["170000000000", "2024-01-31 14:05:00.00"])
def test_times_a_millisecond_apart_keep_their_order(folder, stem):
    rows = "".join(f"a,x{n},{stem}{n}\n" for n in (2, 3, 1))
    dataset = read(folder(interactions=f"user,item,timestamp\n{rows}"))
    assert events_of(dataset) == {"a": ["x1", "x2", "x3"]}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("price", ["1.5", "N/A", "3"], "number"),
        ("brand_id", ["1", "2"], "category"),
        ("area", ["01234", "56789"], "category"),
        ("cast", ["Ann Lee|Bo Ray|Cy Moe", "Bo Ray"], "category"),
        ("plot", ["A ship sails far from home", "Two cooks open a small inn"], "text"),
    ],
)
def test_kinds_of_column(folder, name, cells, kind):
    items = f"item,{name}\n" + "".join(f"i{n},{cell}\n" for n, cell in enumerate(cells))
    dataset = read(folder(interactions="user,item\n", items=items))
    assert dataset.catalog.attributes.columns[name].kind == kind


@pytest.mark.parametrize(
    ("tables", "warning", "events"),
    [
        ({"interactions": "user,item\n1.0,2.0\n3.0,2\n"}, "ends in", {"1": ["2.0"], "3": ["2"]}),
        ({"interactions": "user,item\na,x\n,y\n"}, "line 3: skipped", {"a": ["x"]}),
        ({"interactions": "user,item\na,x\na,x \n"}, "differ only", {"a": ["x", "x "]}),
        ({"items": "item,price\nx,1.2.3\n"}, "no plain numbers", {}),
        ({"items": "item,genre\nx,g\nx,h\n"}, "line 2: a later row", {}),
        ({"item": "item\nx\n"}, "name it items.csv", {}),
    ],
)
def test_what_may_be_a_mistake_gets_a_warning(folder, tables, warning, events):
    with pytest.warns(NewcomerWarning, match=warning):
        assert events_of(read(folder(**({"interactions": "user,item\n"} | tables)))) == events


def test_later_sources_add_to_earlier_ones(folder):
    first = folder(interactions="user,item\na,x\n", graph="head,relation,tail\nx,by,y\n")
    dataset = read([first, folder(interactions="user,item,rating\na,y,2\n")])
    assert events_of(dataset, "opinions") == {"a": [("x", LIKE), ("y", DISLIKE)]}
    assert triples_of(dataset) == [("x", "by", "y")]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_read_like_files(folder, frame):
    frames = from_frames(
        frame({"user": [1, 2], "item": ["x", "y"], "rating": [5, None], "timestamp": [MOMENT] * 2}),
        items=frame({"item": ["x", "y"], "tags": [["g", "h"], ["h"]], "hidden": [True, False]}),
    )
    files = folder(
        interactions=f"user,item,rating,timestamp\n1,x,5,{MOMENT}\n2,y,,{MOMENT}\n",
        items="item,tags,hidden\nx,g|h,true\ny,h,false\n",
    )
    assert contents_of(read(frames)) == contents_of(read(files))


def test_a_fault_in_a_frame_names_its_row():
    frame = pd.DataFrame({"user": [1, "b"], "item": ["x", "y"], "rating": [1, "bad"]})
    with pytest.raises(InputError, match="row 2: 'bad'"):
        read(from_frames(frame.set_index("user")))
    with pytest.raises(InputError, match="from_frames"):
        read(frame)


def test_extending_changes_only_the_columns_given(shop, folder):
    before = contents_of(shop)
    grown, changed, _ = extend(shop, folder(items="item,genre,hidden\ny,h,false\nz,k,\nv,g,true\n"))
    assert grown.catalog.items.take(changed) == ["z", "v"]
    assert grown.catalog.attributes.row(2) == {"title": "Zed", "genre": "k"}
    assert grown.catalog.hidden.tolist() == [False, False, False, True]
    assert contents_of(shop) == before


def test_added_events_join_in_time_order_and_count_once(shop, folder):
    source = folder(interactions="user,item,timestamp,id\na,x,20,e1\na,z,15,e9\n")
    grown, changed, _ = extend(shop, source)
    assert changed.tolist() == [2]
    assert events_of(extend(grown, source)[0])["a"] == ["y", "z", "x"]
    with pytest.raises(InputError, match="model's scale"):
        extend(shop, folder(interactions="user,item,rating\na,z,9\n"))


def test_an_entity_becomes_the_item_that_arrives_with_its_id(shop, folder):
    grown, changed, _ = extend(shop, folder(items="item\nw\n"))
    assert ("x", "precedes", "w") in triples_of(grown)
    assert grown.catalog.items.take(changed) == ["w"]


def test_queries_add_to_what_is_known(shop, folder):
    asked = folder(users="user,age\nn,20\na,\n", histories="user,item\na,z\nm,zz\nn,x\n")
    with pytest.warns(NewcomerWarning, match="'zz'"):
        names, people = read_people(shop, asked / "users.csv", asked / "histories.csv")
    assert rows_of(names, people.attributes) == {"n": {"age": "20"}, "a": {"age": "30"}, "m": {}}
    assert people.lengths.tolist() == [1, 3, 0]
    assert shop.catalog.items.take(people.items) == ["x", "y", "x", "z"]
    assert read_items(asked / "histories.csv") == ["z", "zz", "x"]
    assert read_pairs(asked / "histories.csv") == (["a", "m", "n"], ["z", "zz", "x"])


def test_a_written_folder_reads_back_the_same(shop, tmp_path):
    write_folder(shop, tmp_path / "out")
    assert contents_of(read(tmp_path / "out")) == contents_of(shop)


def test_a_failed_write_leaves_the_older_folder_whole(shop, folder, monkeypatch):
    out, write = folder(interactions="user,item\nold,one\n"), pl.DataFrame.write_csv

    def full_at_the_graph(table, file):
        if "head" in table:
            raise OSError(28, "No space left on device")
        write(table, file)

    monkeypatch.setattr(pl.DataFrame, "write_csv", full_at_the_graph)
    with pytest.raises(InputError, match="No space"):
        write_folder(shop, out)
    assert [path.read_text() for path in out.iterdir()] == ["user,item\nold,one\n"]


@given(st.lists(st.sampled_from([*"0123", "01", "+1", "-0", " 2", "1.0", "x"])))
@example(["3", "1", "3", "0", "2"])
@example(["1", "0", "01", "+1"])
def test_ids_are_numbered_as_they_first_appear(cells):
    coded = Factorised.of(pl.Series(cells, dtype=pl.String))
    assert coded.names == list(dict.fromkeys(cells))
    assert coded.rows() == cells
