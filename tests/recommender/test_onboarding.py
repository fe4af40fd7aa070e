from dataclasses import replace

import numpy as np
import pytest

from newcomer import Dataset, InputError, Recommender
from newcomer.models.spec import build_model
from onboarding import Trial
from planted import cluster_of, planted, planted_catalog


def fitted(data, model="ease"):
    return Recommender(build_model(model), data, build_model(model).fit(data))


def questions(shop, answer, most=100, **filters):
    asked = []
    while len(asked) < most and (question := shop.ask(**{answer: asked}, **filters)):
        asked.append(question.item)
    return [int(item.removeprefix("i")) for item in asked]


@pytest.mark.parametrize("answer", ["liked", "disliked", "skipped"])
def test_every_shown_item_is_asked_about_once_and_then_nothing(answer):
    data = planted(items=24, likes=2, users=12)
    data = replace(data, catalog=replace(data.catalog, hidden=np.arange(24) < 4))
    assert sorted(questions(fitted(data), answer)) == list(range(4, 24))


@pytest.mark.parametrize("answer", ["disliked", "skipped"])
def test_after_a_miss_another_taste_is_tried(answer):
    shop = fitted(planted(items=24, likes=5))
    assert len(set(cluster_of(questions(shop, answer, most=4)))) == 4


def test_an_item_that_everyone_likes_is_not_worth_a_question():
    data = planted(items=24, likes=4)
    everyone = data.profiles.followed_by(data.profiles.liking([[0]] * len(data.users)))
    assert 0 not in questions(fitted(replace(data, profiles=everyone)), "skipped", most=4)


def test_a_model_that_knows_nobody_covers_the_kinds_of_item():
    shop = fitted(Dataset(planted_catalog(24)), "content")
    assert len(set(cluster_of(questions(shop, "skipped", most=4)))) == 4


def test_questions_pass_the_filters():
    shop = fitted(planted(items=24, likes=4))
    asked = questions(shop, "skipped", where={"genre": "genre1"}, exclude="i5")
    assert sorted(asked) == [1, 9, 13, 17, 21]
    with pytest.raises(InputError, match="both liked and disliked"):
        shop.ask(liked="i1", disliked="i1")


def test_chosen_questions_beat_popular_ones_where_one_taste_has_the_bestsellers():
    data = planted(users=800, items=60, likes=12)
    users = np.arange(800)
    trial = Trial.of(data.take_users(users[(cluster_of(users) == 0) | (users < 500)]), seed=0)
    shop = fitted(trial.train)
    chosen, popular = trial.chosen_questions(shop), trial.popular_questions()
    assert not {item for interview in chosen + popular for item, _ in interview} & {*trial.judged}
    assert trial.quality(shop, chosen, 5).mean() > trial.quality(shop, popular, 5).mean() + 0.1
