import lzma

import pytest

from contents import events_of, triples_of
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.data.reading import read

MILLION = {
    "ratings.dat.xz": lzma.compress(b"1::7::5::978300760\n"),
    "movies.dat": "7::Été: Two (1999)::Drama|War\n".encode("latin-1"),
    "users.dat": "1::F::25::20::01234\n",
}
LATEST = {
    "ratings.csv": "userId,movieId,rating,timestamp\n1,7,5,978300760\n",
    "movies.csv": "movieId,title,genres\n7,Été: Two (1999),Drama|War\n",
    "links.csv": "movieId,imdbId,tmdbId\n7,0012345,1\n",
}
HUNDRED_THOUSAND = {
    "u.data": "1\t7\t5\t978300760\n",
    "u.item": f"7|Été: Two (1999)|01-Jan-1999|||{'|'.join('0000000010000000010')}".encode(
        "latin-1"
    ),
}
MINDREADER = {
    "triples.csv": ",head_uri,relation,tail_uri\n0,Q1,STARRING,Q2\n",
    "entities.csv": "uri,name,labels\nQ1,Two,Movie\nQ2,Ann Lee,Person\n",
    "mapping.csv": "imdbId,uri\ntt0012345,Q1\n",
}
DBPEDIA = {
    "kg_final.txt": "entity_head\trelation\tentity_tail\n0\t0\t7\n",
    "e_map.txt": "eid\tname\tentity\n0\tTwo\tQ1\n7\tAnn_Lee\tQ2\n",
    "r_map.txt": "id\tkb_relation\tname\n0\tx\tSTARRING\n",
    "i2kg_map.txt": "eid\tpid\tname\tentity\n0\t7\tTwo\tQ1\n",
}


@pytest.mark.parametrize("files", [HUNDRED_THOUSAND, MILLION, LATEST])
def test_movielens(folder, files):
    dataset = read(folder(files))
    assert events_of(dataset, "ratings", "times") == {"1": [("7", 5, 978300760)]}
    film = {"title": "Été: Two (1999)", "year": "1999", "genres": "Drama|War"}
    assert dataset.catalog.attributes.row(0) == film


@pytest.mark.parametrize(("graph", "films"), [(MINDREADER, LATEST), (DBPEDIA, MILLION)])
def test_a_graph_of_films_joins_the_right_movielens(folder, graph, films):
    dataset = read([folder(graph), folder(films)])
    assert triples_of(dataset) == [("7", "STARRING", "<Q2>")]
    assert dataset.catalog.entity_texts.texts(0) == ["Ann Lee"]
    with pytest.raises(InputError, match="no films to be joined to"):
        read([folder(HUNDRED_THOUSAND), folder(graph)])


def test_recbole_makes_an_entity_an_item_only_by_its_link(folder):
    files = {
        "x.inter": "user_id:token\titem_id:token\nu\t1\nu\t2\n",
        "x.item": "item_id:token\tfilm_title:token_seq\tclass:token_seq\n1\tA Film\tWar Drama\n",
        "x.kg": "head_id:token\trelation_id:token\ttail_id:token\n9\tby\t2\n",
        "x.link": "item_id:token\tentity_id:token\n1\t9\n",
    }
    dataset = read(folder(files))
    assert triples_of(dataset) == [("1", "by", "<entity:2>")]
    assert dataset.catalog.attributes.row(0) == {"title": "A Film", "class": "War|Drama"}


def test_recbole_sequences_count_each_event_once(folder):
    header = "user_id:token\titem_id_list:token_seq\titem_id:token\n"
    files = {"x.train.inter": f"{header}u\t1\t2\n", "x.test.inter": f"{header}u\t1 2\t3\nv\t2\t1\n"}
    assert events_of(read(folder(files))) == {"u": ["1", "2", "3"], "v": ["2", "1"]}


def test_kgat(folder):
    files = {"train.txt": "0 1 2 \n", "valid.txt": "0 3\n", "test.txt": "0\n1 1\n"}
    graph = {"kg_final.txt": "1 0 9\n", "relation_list.txt": "org_id remap_id\nby 0\n"}
    assert events_of(read(folder(files))) == {"0": ["1", "2", "3"], "1": ["1"]}
    assert triples_of(read(folder(files | graph))) == [("1", "by", "<9>")]
    with pytest.raises(InputError, match=r"kg_final\.txt, line 2"):
        read(folder(files | {"kg_final.txt": "1 0 9\n1 0\n"}))


def test_in_kgcn_label_0_is_no_event(folder):
    dataset = read(folder({"ratings_final.txt": "0\t1\t1\n0\t2\t0\n", "kg_final.txt": "2\t0\t9\n"}))
    assert events_of(dataset) == {"0": ["1"]}
    assert triples_of(dataset) == [("2", "0", "<9>")]


@pytest.mark.parametrize(
    ("names", "counts"),
    [
        ("ml-100k", (943, 1_682, 100_000, 0)),
        ("ml-100k-recbole", (943, 1_682, 100_000, 91_631)),
        ("ml-1m ml-1m-kg", (6_040, 3_883, 1_000_209, 193_089)),
        ("ml-latest-small mindreader", (610, 9_742, 100_836, 100_719)),
        ("amazon-book", (70_679, 24_915, 846_434, 0)),
        ("amazon-games", (50_546, 16_859, 440_264, 0)),
        ("book-crossing", (17_860, 14_967, 69_873, 151_500)),
        ("citeulike-a", (5_551, 16_980, 204_986, 44_757)),
        ("tenrec-qb-article", (11_376, 1_015, 132_981, 0)),
    ],
)
def test_public_sets_have_their_known_counts(real_data, names, counts):
    dataset = read([real_data / name for name in names.split()])
    parts = (dataset.users, dataset.catalog, dataset.profiles.items, dataset.catalog.triples)
    assert tuple(map(len, parts)) == counts


ATOMIC = {
    "x.inter": "user_id:token\titem_id:token\nu\t7\n",
    "x.kg": "head_id:token\trelation_id:token\ttail_id:token\n1\tSTARRING\tQ2\n",
    "x.link": "item_id:token\tentity_id:token\n7\t1\n",
}


@pytest.mark.filterwarnings("ignore:.*ends in '.0'")
@pytest.mark.parametrize(
    ("sources", "name", "old"),
    [
        ([DBPEDIA, MILLION], "i2kg_map.txt", "\t7"),
        ([DBPEDIA, LATEST], "movies.csv", "\n7"),
        ([MINDREADER, LATEST], "links.csv", "0012345"),
        ([ATOMIC], "x.link", "\n7"),
        ([ATOMIC], "x.link", "\t1"),
        ([ATOMIC], "x.inter", "\t7"),
    ],
)
def test_links_survive_a_spreadsheet_and_wrong_ones_get_a_warning(folder, sources, name, old):
    def read_with(ending):
        def changed(files):
            return {n: t.replace(old, old + ending) if n == name else t for n, t in files.items()}

        return read([folder(changed(files)) for files in sources])

    assert triples_of(read_with(".0")) == [("7", "STARRING", "<Q2>")]
    with pytest.warns(NewcomerWarning, match="no item is linked to the graph"):
        read_with("9")
