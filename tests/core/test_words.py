import unicodedata

import pytest

from newcomer.core.words import words_in


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The cat's 2 HATS, the cat", "the cat s 2 hats"),
        ("Größe: Crème brûlée™", "grosse creme brulee"),
        ("Kaffee\u00admühle", "kaffeemuhle"),
        ("Зелёный чай", "зеленый чай"),
        ("ΟΔΌΣ οδός", "οδοσ"),
        ("हिन्दी किताब", "हिन्दी किताब"),
        ("كِتَاب", "كتاب"),
        ("ＵＳＢ充电器", "usb 充 充电 电 电器 器"),
        ("猫のｶﾞｲﾄﾞ・本", "猫 ガイ ガイド イド 本"),
        ("ชาไทย", "ชา ชาไ าไ าไท ไท ไทย ทย"),
        ("운동화를", "운 운동 동 동화 화 화를 를"),
        ("… 🧸", ""),
    ],
)
def test_words_in_each_script_however_the_text_is_composed(text, words):
    assert words_in(text) == words_in(unicodedata.normalize("NFD", text)) == words.split()


def test_a_sought_word_is_within_a_compound_but_shares_nothing_with_a_rhyme():
    assert set(words_in("ペン", sought=True)) < set(words_in("ボールペン"))
    assert set(words_in("バイク", sought=True)).isdisjoint(words_in("マイク"))
