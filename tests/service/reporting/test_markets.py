"""Simulated markets, whose truth is known, on the code that the report and `fresh` use."""

import numpy as np
import pytest
from scipy import integrate, stats

from newcomer.service.reporting import statistics
from newcomer.service.reporting.report import Sums, compare
from newcomer.service.reporting.statistics import Moments

DAYS = 30
CLICK_RATE, BUYING_SHARE, MEAN_PRICE = 0.08, 0.25, 20


def sample_of(numbers):
    return Moments(len(numbers), np.count_nonzero(numbers), numbers.sum(), numbers @ numbers)


def daily_sums(random, arrivals, clicking=1.0, buying=1.0, days=DAYS):
    """One arm after each day. People come back, and differ in how often they come and click."""
    size = arrivals.sum()
    visits = random.gamma(0.5, 0.4, size)
    keenness = random.beta(1, 1 / (clicking * CLICK_RATE) - 1, size)
    lists, clicks, purchases, revenue = np.zeros((4, size))
    for n, new in zip(arrivals.cumsum()[:days], arrivals, strict=False):
        shown = random.poisson(visits[:n])
        shown[n - new :] += 1
        here = np.flatnonzero(shown)
        clicked = random.binomial(shown[here], keenness[here])
        bought = random.binomial(clicked, buying * BUYING_SHARE)
        lists[here] += shown[here]
        clicks[here] += clicked
        purchases[here] += bought
        revenue[here] += bought * random.lognormal(np.log(MEAN_PRICE) - 0.5, 1, len(here))
        yield Sums(
            click_rate=sample_of(clicks[:n] / lists[:n]),
            conversion=sample_of(1.0 * (purchases[:n] > 0)),
            revenue_per_person=sample_of(revenue[:n]),
        )


def daily_looks(seed, people_a_day, **gains):
    random = np.random.default_rng(seed)
    in_a = random.binomial(people_a_day, 0.5, DAYS)
    return zip(
        daily_sums(random, in_a), daily_sums(random, people_a_day - in_a, **gains), strict=True
    )


def first_winner(looks):
    return next(filter(None, (compare(None, a, b).ahead for a, b in looks)), None)


def test_equal_arms_that_are_looked_at_daily_seldom_have_a_winner():
    tests = [[*daily_looks(seed, 200)] for seed in range(200)]
    assert sum(first_winner(looks) is not None for looks in tests) <= 0.07 * 200

    def fools_a_z_test(a, b):
        error = np.sqrt(a.variance_of_mean + b.variance_of_mean)
        return abs(a.mean - b.mean) > stats.norm.isf(0.025) * error

    fooled = [any(fools_a_z_test(a.click_rate, b.click_rate) for a, b in each) for each in tests]
    assert sum(fooled) > 0.15 * 200


@pytest.mark.parametrize(("gain", "people_a_day"), [("clicking", 500), ("buying", 2500)])
def test_a_gain_of_a_fifth_is_found(gain, people_a_day):
    winners = [first_winner(daily_looks(seed, people_a_day, **{gain: 1.2})) for seed in range(20)]
    assert winners.count("b") >= 19
    assert "a" not in winners


def test_each_interval_holds_the_truth_at_every_look():
    random, sizes = np.random.default_rng(0), np.unique(np.geomspace(1, 20_000, 40).astype(int))
    missed = np.zeros(2)
    for _ in range(200):
        buys = random.random(sizes[-1]) < 0.03
        spent = buys * random.lognormal(-0.5, 1, len(buys))
        shares = [statistics.share(buys[:n].sum(), n) for n in sizes]
        amounts = [statistics.amount(sample_of(spent[:n])) for n in sizes]
        for n, looks in enumerate((shares, amounts)):
            missed[n] += any(e.low is not None and not e.low <= 0.03 <= e.high for e in looks)
    assert (missed <= 0.07 * 200).all()
    assert shares[-1].high < 1.4 * shares[-1].low
    assert amounts[-1].high < 1.7 * amounts[-1].low


@pytest.mark.parametrize("size", [10, 1000, 100_000])
def test_at_the_boundary_the_mixture_of_likelihood_ratios_is_twenty(size):
    total, level = statistics.boundary(size) * np.sqrt(size), -2 * np.log(0.05)
    prior = stats.norm(scale=np.sqrt((level + np.log1p(level)) / 1000))
    means = np.linspace(-1, 1, 200_001)
    ratios = np.exp(means * total - size * means**2 / 2) * prior.pdf(means)
    assert integrate.trapezoid(ratios, means) == pytest.approx(1 / 0.05, rel=1e-4)


def arm(people, clickers=0, buyers=0, price=19.99):
    clicks, buys = (1.0 * (np.arange(people) < n) for n in (clickers, buyers))
    return Sums(0, 0, 0, 0, 0, sample_of(clicks), sample_of(buys), sample_of(price * buys))


@pytest.mark.parametrize(
    ("a", "b", "ahead", "verdict"),
    [
        (arm(0), arm(0), None, "It is too early"),
        (arm(5), arm(5, 5, 5), None, "It is too early"),
        (arm(301, 301, 301), arm(333, 333, 333), None, "It is too early"),
        (arm(900, 100), arm(900, 200), "b", "Arm b is ahead: its click rate is 100% higher."),
        (arm(900, 90), arm(900), "a", "Arm a is ahead: its click rate is the only one above 0."),
        (arm(900, 200, 150), arm(900, 400, 50), "a", "In favour of arm b, its click rate is 100%"),
        (arm(1000, 100), arm(700, 300), None, "the split is uneven"),
    ],
)
def test_the_verdict_is_a_sentence(a, b, ahead, verdict):
    comparison = compare(None, a, b)
    assert comparison.ahead == ahead
    assert verdict in comparison.verdict


def test_a_fair_split_raises_no_alarm_and_a_tenth_lost_does():
    random = np.random.default_rng(0)
    a, b = random.poisson(500, (2, 200, DAYS)).cumsum(axis=2)
    assert sum(any(map(statistics.is_uneven, *test)) for test in zip(a, b, strict=True)) <= 1
    assert all(map(statistics.is_uneven, a[:, -1], random.binomial(b[:, -1], 0.9)))


def impressions_to_find_the_best(choose, markets=60, a_round=250, rounds=800):
    """How many until the item with the most clicks is the best one, in nine markets of ten.

    The counts are brought up to date after each round, as a replica's lag behind.
    """
    random = np.random.default_rng(0)
    rates = random.uniform(0.01, 0.05, (markets, 50))
    best = random.integers(50, size=markets)
    rates[np.arange(markets), best] = 0.06
    lists, clicks = np.zeros((2, markets, 50))
    for done in range(1, rounds + 1):
        shown = np.array(
            [choose(*counts, a_round, random) for counts in zip(lists, clicks, strict=True)]
        )
        lists += shown
        clicks += random.binomial(shown, rates)
        if np.mean(clicks.argmax(axis=1) == best) >= 0.9:
            return done * a_round, lists, rates
    raise AssertionError("it was not found")


def test_the_best_of_fifty_new_items_is_found_in_half_the_impressions_of_even_turns():
    def by_draws(lists, clicks, places, random):
        draws = [statistics.thompson_draws(lists, clicks, random) for _ in range(places // 25)]
        return 25 * np.bincount(np.argmax(draws, axis=1), minlength=50)

    even, *_ = impressions_to_find_the_best(lambda _, __, places, ___: np.full(50, places // 50))
    sampled, lists, rates = impressions_to_find_the_best(by_draws)
    assert sampled <= even / 2
    assert lists.min() > 0
    assert lists[rates < 0.02].mean() < lists.mean() / 2
