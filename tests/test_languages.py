"""A simulated shop in six languages, with no flag and with the real encoders."""

import csv
from pathlib import Path
from statistics import mean

import polars as pl
import pytest

import newcomer
from newcomer.data.bert import ENGLISH, MULTILINGUAL
from newcomer.data.languages import model_for

SHOP = pl.read_csv(Path(__file__).parents[1] / "benchmarks/languages.csv")
LANGUAGES = SHOP.columns[2:]
ITEMS, WISHES = (SHOP.filter(kind=kind).to_dicts() for kind in ("item", "wish"))


def titles(language):
    return [row[LANGUAGES[n % 6] if language == "mix" else language] for n, row in enumerate(ITEMS)]


def fitted(language, rows, **options):
    """Each person likes the items of one shelf, but for one."""
    shelves = [(n, m) for n in rows for m in rows if n != m and n // 4 == m // 4]
    likes = pl.DataFrame([{"user": f"u{n}", "item": str(m)} for n, m in shelves])
    return newcomer.fit(newcomer.from_frames(likes, items=items(language, rows)), **options)


def items(language, rows):
    return pl.DataFrame([{"item": str(n), "title": titles(language)[n]} for n in rows])


def shelf_of(result):
    return ITEMS[int(result.item)]["shelf"]


@pytest.mark.parametrize("language", [*LANGUAGES, "mix"])
def test_the_text_model_is_chosen_by_the_language(language):
    expected = ENGLISH if language == "en" else MULTILINGUAL
    assert model_for(titles(language)) == expected


def test_a_few_foreign_titles_do_not_change_it_but_a_part_of_the_catalog_does():
    assert model_for(titles("en") + titles("de")[:3]) == ENGLISH
    assert model_for(map(str.upper, titles("en") + titles("es"))) == MULTILINGUAL
    assert model_for(titles("en") + titles("ja")[:3]) == MULTILINGUAL


@pytest.mark.parametrize("name", ["ml-latest-small/movies.csv", "ml-1m-text/movies.csv"])
def test_films_with_their_foreign_titles_and_names_are_english(real_data, name):
    with (real_data / name).open(encoding="utf-8") as file:
        assert model_for(row[1] for row in csv.reader(file)) == ENGLISH


@pytest.mark.filterwarnings("ignore:No item has a word")
@pytest.mark.parametrize("language", ["de", "es", "ru", "ja", "zh", "mix"])
def test_new_items_are_placed_and_wishes_answered(language, tmp_path):
    """By chance, the new item of one's shelf would have the place 4.5, and one wish be met."""
    old, new = [n for n in range(32) if n % 4], range(0, 32, 4)
    fitted(language, old).save(tmp_path / "model")
    shop = newcomer.load(tmp_path / "model").add(newcomer.from_frames(items=items(language, new)))
    assert shop.dataset.catalog.text.model == MULTILINGUAL
    among = [str(n) for n in new]
    lists = {n: [r.item for r in shop.recommend(user=f"u{n}", among=among)] for n in old}
    assert mean(found.index(str(n - n % 4)) + 1 for n, found in lists.items()) < 2.75
    wishes = {row["shelf"]: row["de" if language == "mix" else language] for row in WISHES}
    answered = [shelf_of(shop.recommend(wish=wish)[0]) == shelf for shelf, wish in wishes.items()]
    assert sum(answered) >= 6


@pytest.mark.parametrize(
    ("language", "wish", "item"),
    [
        ("de", "eine Tasse", 3),
        ("es", "guitarras acusticas", 16),
        ("ru", "шерстяные шарфы", 12),
        ("ja", "ギターが欲しい", 16),
        ("zh", "我想要打印机", 27),
    ],
)
def test_words_are_matched_without_a_text_model(language, wish, item):
    shop = fitted(language, range(32), model="content", text_model=None)
    found = shop.recommend(wish=wish, explain=True)[0]
    assert found.item == str(item)
    assert wish in " ".join(reason.text for reason in found.reasons)


def test_titles_without_spaces_are_alike_by_the_words_in_them():
    shop = fitted("zh", range(32), model="content", text_model=None)
    assert shop.similar("29", by="content")[0].item == "28"
    assert shop.similar("9", by="content")[0].item == "11"


def test_a_shared_stop_word_does_not_make_titles_alike():
    shop = fitted("de", range(32), model="content", text_model=None)
    assert {found.score for found in shop.similar("0", by="content")} == {0}


def test_a_model_keeps_its_encoder_for_text_in_another_language():
    shop = fitted("en", range(4), model="content")
    with pytest.warns(newcomer.NewcomerWarning, match="28 of the new texts are in another script"):
        grown = shop.add(newcomer.from_frames(items=items("ja", range(4, 32))))
    assert grown.dataset.catalog.text.model == ENGLISH
