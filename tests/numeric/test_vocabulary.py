import numpy as np

from newcomer.core.catalog import Column, Ids, Table
from newcomer.numeric.vocabulary import ColumnTerms, Vocabulary
from newcomer.storage.migrations import upgraded


def table(**columns):
    kinds = {"title": "text", "price": "number"}
    made = {name: Column.of(kinds.get(name, "category"), cells) for name, cells in columns.items()}
    return Table(len(next(iter(columns.values()))), made)


def shared_terms(vocabulary, left, right):
    return (vocabulary.matrix(left) @ vocabulary.matrix(right).T).toarray().tolist()


def test_the_same_value_in_two_columns_is_two_terms():
    items = table(colour=["orange", None], fruit=[None, "orange| pear"])
    assert shared_terms(Vocabulary.learn(items), items, items) == [[1, 0], [0, 2]]


def test_words_match_in_any_letter_case_and_only_when_asked_for():
    items, query = table(title=["Space story", "Soup book"]), table(title=["SPACE opera"])
    assert shared_terms(Vocabulary.learn(items, words=5), query, items) == [[1, 0]]
    assert shared_terms(Vocabulary.learn(items), query, items) == [[0, 0]]


def test_an_unseen_number_falls_in_the_nearest_range():
    items = table(price=["1", "10", "100"])
    queries = table(price=["-5", "12.5", "1e9", "free"])
    expected = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert shared_terms(Vocabulary.learn(items), queries, items) == expected


def test_terms_of_the_first_format_are_found_as_they_were_learned():
    stored = {"kind": "text", "names": Ids(("crème", "绿茶")), "cuts": np.zeros(0), "words": 5}
    terms = ColumnTerms(**upgraded("terms", 1, stored))
    assert terms.find(Column.of("text", ["绿茶, Crème"]))[1].tolist() == [1, 0]
