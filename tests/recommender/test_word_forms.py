from collections import Counter

import pytest

from newcomer.core.words import words_in
from newcomer.recommender.word_forms import WordForms


@pytest.mark.parametrize(
    ("catalog", "wish", "expected"),
    [
        ("The cars and the care of a carpet", "a car, or cars", [{"cars"}]),
        ("The fly and the flies", "flying", [{"fly", "flies"}]),
        ("The war of the hats: Die Hard", "die hat", [{"die"}, {"hats"}]),
        ("The care of roses", "car", [set()]),
        ("Bücher und ein Buch für Kinder", "ich suche die Buecher", [{"buch", "bucher"}]),
        ("Kaffeetassen und Tassenhalter mit Taste", "Tasse", [{"kaffeetassen", "tassenhalter"}]),
        ("Camiseta roja para niños", "algo rojo para el nino", [{"roja"}, {"ninos"}]),
        ("Camiseta roja", "rojos", [{"roja"}]),
        ("Красная чашка, набор чашек", "хочу красные чашки", [{"красная"}, {"чашка"}]),
        ("绿茶", "我想要茶", [set(), {"茶"}]),
    ],
)
def test_a_word_is_found_in_the_forms_of_the_catalog_s_language(catalog, wish, expected):
    assert WordForms(Counter(words_in(catalog))).sought_in(wish) == expected
