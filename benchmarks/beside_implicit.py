"""Lists beside implicit's ALS with as many factors, and a new item beside refitting LightFM."""

import os
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

import newcomer
from measuring import PEERS_OPENMP, Result, median_seconds
from newcomer.models.als import usual_factors

VISITS, CLICKS, K, RUNS = 500, 5, 10, 4
LIGHTFM_FACTORS, LIGHTFM_EPOCHS = 64, 10


def visits_to(shop: newcomer.Recommender) -> list[list[str]]:
    likes, ids = shop.dataset.profiles.likes, shop.dataset.catalog.items
    people = np.random.default_rng(0).choice(np.flatnonzero(likes.lengths), VISITS)
    return [ids.take(likes.take(person).items[:CLICKS]) for person in people[:, np.newaxis]]


def one_list_seconds(model: Path) -> float:
    shop = newcomer.load(model)
    return median_seconds(lambda liked: shop.recommend(liked=liked, k=K), visits_to(shop))


def width_of(shop: newcomer.Recommender) -> int:
    if shop.model.name == "ginrec":
        return shop.scorer.items.base.shape[1]
    return usual_factors(np.count_nonzero(shop.dataset.like_counts()))


def lists(model: Path, targets: tuple[float, float, float]) -> list[Result]:
    """Both sides go from ids to ids."""
    os.environ.update(PEERS_OPENMP)
    from implicit.cpu.als import AlternatingLeastSquares

    shop = newcomer.load(model)
    ids, name = shop.dataset.catalog.items, shop.model.name
    likes = sparse.csr_matrix(shop.dataset.profiles.likes.matrix(len(ids)))
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(width_of(shop), iterations=2, random_state=0)
        peer.fit(likes, show_progress=False)

    def for_visitor(liked: list[str]) -> list[str]:
        cells = (np.ones(len(liked), np.float32), ids.find(liked), [0, len(liked)])
        row = sparse.csr_matrix(cells, (1, len(ids)))
        return ids.take(peer.recommend(0, row, K, recalculate_user=True)[0])

    def for_all(*, anew: bool) -> float:
        users = np.arange(likes.shape[0])
        return median_seconds(
            lambda _: peer.recommend(users, likes, K, recalculate_user=anew), range(RUNS)
        )

    one = one_list_seconds(model)
    everyone = median_seconds(lambda _: shop.recommend_many(k=K), range(RUNS))
    # implicit asks for this, as it runs threads of its own.
    with threadpool_limits(1, "blas"):
        peers_one = median_seconds(for_visitor, visits_to(shop))
        from_histories, from_stored = for_all(anew=True), for_all(anew=False)
    return [
        Result.against(f"{name}: one list for a new user", one, peers_one, targets[0]),
        Result.against(f"{name}: all users, from histories", everyone, from_histories, targets[1]),
        Result.against(
            f"{name}: all users, peer's vectors stored", everyone, from_stored, targets[2]
        ),
    ]


def new_item(models: list[Path], threads: int) -> list[Result]:
    """Until a list can hold the item. LightFM is refitted with the items' terms as features."""
    os.environ.update(PEERS_OPENMP)
    from lightfm import LightFM

    from newcomer.models.content import ContentScorer

    dataset = newcomer.load(models[0]).dataset
    count = len(dataset.catalog)
    terms = ContentScorer.of(dataset.catalog).terms
    features = sparse.csr_matrix(sparse.hstack([sparse.eye_array(count), terms]))
    likes, start = sparse.coo_matrix(dataset.profiles.likes.matrix(count)), time.perf_counter()
    peer = LightFM(LIGHTFM_FACTORS, loss="warp", random_state=0)
    peer.fit(likes, item_features=features, epochs=LIGHTFM_EPOCHS, num_threads=threads)
    refitting = time.perf_counter() - start
    return [_added(newcomer.load(model), refitting) for model in models]


def _added(shop: newcomer.Recommender, refitting: float) -> Result:
    catalog, liked = shop.dataset.catalog, visits_to(shop)[0]

    def add(like: int) -> None:
        arrival = pl.DataFrame([{"item": "arrival", **catalog.attributes.row(like)}])
        (_,) = shop.add(newcomer.from_frames(items=arrival)).recommend(liked=liked, among="arrival")

    seconds = median_seconds(add, range(20))
    return Result.against(f"{shop.model.name}: a new item, and a list", seconds, refitting, 100)
