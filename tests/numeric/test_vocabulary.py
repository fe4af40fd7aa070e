from newcomer.core.catalog import Column, Table
from newcomer.numeric.vocabulary import Vocabulary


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
