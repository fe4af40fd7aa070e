"""N-Triples and Turtle as a graph and its entities' texts.

The parser reads the one file. An address in it is a name, and is never fetched.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from newcomer.core.errors import InputError, warn
from newcomer.data.decoding import read_text
from newcomer.data.files import LONGEST_CELL, File, most_unpacked_bytes, too_large, too_long
from newcomer.data.options import ReadOptions
from newcomer.data.sheet import LINE, Part, Sheet

if TYPE_CHECKING:
    from pyoxigraph import Quad

# What a literal is to its subject, by its predicate's last word in any vocabulary.
_TEXTS = {
    **dict.fromkeys(("label", "preflabel", "name", "title", "type.object.name"), "name"),
    **dict.fromkeys(("description", "comment", "abstract", "definition"), "description"),
}
# A longer literal is no value that two things share.
_LONGEST_VALUE = 100
# The parser overflows its stack where many thousands of these are nested.
_MOST_TRIPLE_TERMS = 1_000


def read_rdf(file: File, reading: ReadOptions) -> list[Sheet]:
    """Of several labels or descriptions, the first that is in English or in no language counts."""
    from pyoxigraph import BlankNode, Literal, NamedNode

    triples: list[tuple[str, str, str]] = []
    texts: dict[str, dict[str, tuple[bool, str]]] = {}
    blanks: dict[str, str] = {}
    skipped: Counter[str] = Counter()

    def name_of(node: NamedNode | BlankNode) -> str:
        """The parser names blank nodes at random, and the same file must read the same."""
        if isinstance(node, NamedNode):
            return node.value
        return blanks.setdefault(node.value, f"_:{file.stem}-{len(blanks) + 1}")

    for subject, predicate, value, _ in _statements(file, reading):
        head, relation = name_of(subject), predicate.value
        if isinstance(value, NamedNode | BlankNode):
            triples.append((head, relation, name_of(value)))
        elif isinstance(value, Literal) and (role := _TEXTS.get(_last_word(relation).lower())):
            is_foreign = not (value.language or "en").lower().startswith("en")
            known = texts.setdefault(head, {})
            if role not in known or is_foreign < known[role][0]:
                known[role] = is_foreign, value.value
        elif isinstance(value, Literal) and 0 < len(value.value.strip()) <= _LONGEST_VALUE:
            # In quotation marks, the year 1999 is not the item 1999.
            triples.append((head, relation, tail := f'"{value.value}"'))
            texts[tail] = {"name": (False, value.value)}
        else:
            skipped[_last_word(relation)] += 1
    if skipped:
        counts = ", ".join(f"{count:,} of {name!r}" for name, count in skipped.most_common(3))
        why = "whose object is a statement, or a text that is empty or long and no description"
        warn(f"{file}: skipped {skipped.total():,} triples {why}: {counts}.")

    def sheet(part: Part, rows: list[tuple[str, ...]], *columns: str) -> Sheet:
        table = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
        return Sheet(part, str(file), table.with_row_index(LINE, offset=1), None, is_rdf=True)

    roles = ("name", "description")
    described = [(e, *(t.get(role, (False, ""))[1] for role in roles)) for e, t in texts.items()]
    return [
        sheet("graph", [*_with_short_relations(triples)], "head", "relation", "tail"),
        sheet("entities", described, "entity", *roles),
    ]


def _statements(file: File, reading: ReadOptions) -> Iterator["Quad"]:
    from pyoxigraph import RdfFormat, parse

    text = read_text(file, reading.get("encoding"))
    if text.count(b"<<(") > _MOST_TRIPLE_TERMS:
        cause = f"there are more than {_MOST_TRIPLE_TERMS:,} nested triples, which is the limit"
        raise InputError(cause, "Export the graph without statements about statements.", file)
    left = room = most_unpacked_bytes(len(text))
    try:
        # N-Triples is a part of Turtle. Being lenient lets a bare id such as <s1> stand.
        for quad in parse(text, RdfFormat.TURTLE, lenient=True):
            # A long prefix can make a short file very large.
            left -= (size := len(str(quad)))
            if size > LONGEST_CELL:
                raise too_long(file, None)
            if left < 0:
                raise too_large(file, room)
            yield quad
    except SyntaxError as error:
        cause = f"this is not N-Triples or Turtle ({error.msg[:200]})"
        raise InputError(cause, "Correct it, or export it again.", file, error.lineno) from None
    except MemoryError:
        # The parser's buffer holds 16 MB of one term.
        raise too_long(file, None) from None


def _with_short_relations(triples: list[tuple[str, str, str]]) -> Iterator[tuple[str, ...]]:
    """A relation goes by its last word, unless another has the same."""
    words = {relation: _last_word(relation) for relation in {triple[1] for triple in triples}}
    uses = Counter(words.values())
    short = {relation: word for relation, word in words.items() if word and uses[word] == 1}
    return ((head, short.get(relation, relation), tail) for head, relation, tail in triples)


def _last_word(address: str) -> str:
    return re.split("[/#:]", address)[-1]
