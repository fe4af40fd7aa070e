"""Knowledge graphs as N-Triples and Turtle."""

import gzip
import socket

import pytest

from contents import contents_of, rows_of, triples_of
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.data.reading import extend, read

LOG = "user,item\na,1\na,2\n"
TURTLE = '''
@prefix : <https://shop.example/> .
@prefix item: <https://shop.example/item/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
item:1 :by :ann ; :genre <https://shop.example/genre/1> ; :year "2" ; rdfs:label "Moon" .
item:2 :by :ann .
:ann rdfs:label "Anne"@fr, "Ann \\u00c9."@en-GB ; rdfs:comment """Writes of "space".""" .
'''
N_TRIPLES = """
<S/item/1> <S/by> <S/ann> .
<S/item/1> <S/genre> <S/genre/1> .
<S/item/1> <S/year> "2" .
<S/item/1> <R#label> "Moon" .
<S/item/2> <S/by> <S/ann> . # A comment.
<S/ann> <R#label> "Anne"@fr .
<S/ann> <R#label> "Ann É."@en-GB .
<S/ann> <R#comment> "Writes of \\"space\\"." .
""".replace("<S", "<https://shop.example").replace("<R", "<http://www.w3.org/2000/01/rdf-schema")
ANN = "https://shop.example/ann"


@pytest.fixture
def shop(folder):
    return read(folder({"facts.ttl": TURTLE}, interactions=LOG))


def test_addresses_become_items_and_labels_their_text(shop):
    assert triples_of(shop) == [
        ("1", "by", f"<{ANN}>"),
        ("1", "genre", "<https://shop.example/genre/1>"),
        ("1", "year", '<"2">'),
        ("2", "by", f"<{ANN}>"),
    ]
    texts = rows_of(shop.catalog.entities, shop.catalog.entity_texts)
    assert texts[ANN] == {"name": "Ann É.", "description": 'Writes of "space".'}
    assert shop.catalog.title(0) == "Moon"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("facts.nt", N_TRIPLES),
        ("facts.nt.gz", gzip.compress(N_TRIPLES.encode())),
        ("facts.ttl", TURTLE.replace("\n", "\r\n").encode("utf-16")),
    ],
    ids=["plain", "packed", "windows"],
)
def test_each_spelling_gives_the_same_graph(folder, shop, name, content):
    sources = [folder(interactions=LOG), folder({name: content}) / name]
    assert contents_of(read(sources)) == contents_of(shop)


def test_a_graph_can_be_added_later_and_leaves_the_shop_s_own_titles(folder, shop):
    before = read(folder(interactions=LOG, items="item,title\n1,Our moon\n"))
    after, changed, _ = extend(before, folder({"facts.ttl": TURTLE}))
    assert triples_of(after) == triples_of(shop)
    assert changed.tolist() == [0, 1]
    assert after.catalog.title(0) == "Our moon"


def test_blank_nodes_have_the_same_names_each_time(folder):
    source = folder({"facts.ttl": "<1> <by> [ <born> <york> ] ."}, interactions=LOG)
    assert triples_of(read(source)) == [
        ("<_:facts-1>", "born", "<york>"),
        ("1", "by", "<_:facts-1>"),
    ]


def test_what_is_skipped_is_counted(folder):
    source = folder({"facts.nt": f'<1> <plot> "{"word " * 30}" .'}, interactions=LOG)
    with pytest.warns(NewcomerWarning, match="skipped 1 triples.*1 of 'plot'"):
        assert not triples_of(read(source))


def test_a_fault_names_its_line(folder):
    with pytest.raises(InputError, match="line 2: this is not N-Triples or Turtle"):
        read(folder({"facts.nt": "<1> <by> <ann> .\n<2> <by> .\n"}, interactions=LOG))


def test_no_address_in_a_graph_is_fetched(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        here = f"http://127.0.0.1:{listener.getsockname()[1]}"
        graph = f"@base <{here}/> . <1> <http://www.w3.org/2002/07/owl#imports> <more.ttl> ."
        dataset = read(folder({"facts.ttl": graph}, interactions=LOG))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert triples_of(dataset) == [("1", "imports", f"<{here}/more.ttl>")]
