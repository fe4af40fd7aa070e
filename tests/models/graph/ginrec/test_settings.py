import numpy as np
import pytest

from newcomer.models.graph.layers import AGGREGATORS
from newcomer.models.spec import build_model
from newcomer.numeric.topk import rank
from planted import cluster_of, planted

DATA, ITEMS = planted(), np.arange(60)
VISITORS = planted(users=20, likes=4, seed=1).profiles
QUICK = "width=16,batch=128,learning_rate=0.02"


@pytest.mark.parametrize(
    "settings",
    [
        "recipe=paper,steps=150",
        *(f"aggregator={name},steps=60" for name in AGGREGATORS),
        *(
            f"{ablation},steps=60"
            for ablation in ("gate=inner", "gate=none", "relations=false", "knowledge=false")
        ),
        "layers=1,steps=60",
    ],
)
def test_each_variant_finds_the_planted_clusters(settings):
    lists, _ = rank(build_model(f"ginrec:{settings},{QUICK}").fit(DATA), VISITORS, ITEMS, 5)
    assert np.mean(cluster_of(lists) == cluster_of(range(20))[:, np.newaxis]) > 0.9


def test_the_papers_recipe_brings_its_defaults_and_yields_to_what_is_given():
    model = build_model("ginrec:layers=2,recipe=paper")
    assert (model.layers, model.width, model.aggregator) == (2, 32, "lightgcn")
    assert (model.batch, model.neighbours, model.learning_rate) == (1024, 10, 3e-4)


def test_the_ablations_take_away_what_they_say():
    def fitted(settings):
        return build_model(f"ginrec:recipe=paper,steps=1,{settings}").fit(DATA)

    assert fitted("knowledge=false").nodes.schema.size == len(ITEMS)
    assert [len(w) for w in fitted("relations=false").network.layers[0].gate_weights] == [1, 1]
    assert fitted("gate=none").network.layers[0].gate_weights == ()
