import ir_measures
import numpy as np
import pytest

from newcomer.core.catalog import MISSING
from newcomer.core.profiles import Profiles
from newcomer.training import metrics

ORACLES = {
    metrics.ndcg: ir_measures.nDCG,
    metrics.recall: ir_measures.R,
    metrics.precision: ir_measures.P,
    metrics.hit_rate: ir_measures.Success,
    metrics.mrr: ir_measures.RR,
}


def judged(measure, wanted, runs):
    """Each person's value according to ir-measures, from their items and scores."""
    qrels = {str(p): {str(item): 1 for item in row} for p, row in enumerate(wanted)}
    run = {str(p): {str(i): float(s) for i, s in row} for p, row in enumerate(runs)}
    values = {int(m.query_id): m.value for m in ir_measures.iter_calc([measure], qrels, run)}
    return [values[person] for person in range(len(wanted))]


@pytest.mark.parametrize("k", [1, 5, 20, 50])
@pytest.mark.parametrize("metric", ORACLES)
def test_metrics_agree_with_ir_measures(metric, k):
    rng = np.random.default_rng(0)
    wanted = [rng.choice(60, rng.integers(1, 30), replace=False) for _ in range(80)]
    lists = np.array([rng.permutation(60)[:30] for _ in wanted])
    lists[::7, 12:] = MISSING
    runs = [[(item, -place) for place, item in enumerate(row) if item >= 0] for row in lists]
    likes = Profiles.liking(wanted)
    ours = metric(metrics.hits(lists, likes), likes.lengths, k)
    np.testing.assert_allclose(ours, judged(ORACLES[metric] @ k, wanted, runs))


def test_one_wanted_item_ranked_first():
    hit, counts = metrics.hits(np.array([[4, 0, 1, 2, 3]]), Profiles.liking([[4]])), np.array([1])
    assert metrics.precision(hit, counts, 1) == 1
    assert metrics.precision(hit, counts, 5) == 0.2
    assert metrics.recall(hit, counts, 5) == metrics.ndcg(hit, counts, 5) == 1


def test_sampled_ndcg_is_ndcg_of_the_whole_sample():
    rng = np.random.default_rng(0)
    samples = [rng.permutation(100)[: 6 * count] for count in rng.integers(1, 9, 30)]
    wanted = [sample[: len(sample) // 6] for sample in samples]
    scores = [rng.random(len(sample)) for sample in samples]
    ours = metrics.sampled_ndcg(
        Profiles.liking(samples), np.concatenate(scores), Profiles.liking(wanted)
    )
    np.testing.assert_allclose(ours, judged(ir_measures.nDCG, wanted, map(zip, samples, scores)))


def test_sampled_ndcg_does_not_break_ties_by_the_order_of_the_sample():
    sample, wanted = Profiles.liking([[9, 1, 2]]), Profiles.liking([[9]])
    assert metrics.sampled_ndcg(sample, np.zeros(3), wanted) == pytest.approx(1 / np.log2(4))


def test_gini_is_half_the_relative_mean_difference():
    counts = np.random.default_rng(0).poisson(1.5, 40)
    expected = np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    assert metrics.gini(counts) == pytest.approx(expected)
    assert metrics.gini(np.full(9, 3)) == 0


def test_coverage_counts_an_item_once():
    assert metrics.coverage(np.array([5, 0, 1, 0])) == 0.5
