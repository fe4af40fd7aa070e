"""How far one user moves all that `private` releases, from the files on."""

import numpy as np
import pytest

import newcomer
from federated.privacy.test_sensitivity import NEIGHBOURS, USERS, distance, written
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.models.private.model import Private
from newcomer.federated.privacy import noise
from newcomer.federated.privacy.mechanisms import Gaussian

pytestmark = pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")


def fitted(folder, users, model, monkeypatch, earlier=None):
    """The count, the exact sums, the noisy ones and the file. The server gets the `earlier`."""
    counts, exact, noisy = [], [], []

    def started(self, *arguments, start=Simulator.__init__):
        start(self, *arguments)
        counts.append(self.population)
        self.population = earlier[0] if earlier else self.population

    def released(self, total, share, clients, release=Gaussian.noisy_sum):
        exact.append(total)
        noisy.append(release(self, total, share, clients))
        return (earlier[2] if earlier else noisy)[len(noisy) - 1]

    with monkeypatch.context() as patch:
        patch.setattr(Simulator, "__init__", started)
        patch.setattr(Gaussian, "noisy_sum", released)
        newcomer.fit(written(folder, users), model=model, text_model=None).save(folder / "model")
    return counts[0], exact, noisy, (folder / "model").read_bytes()


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_the_file_follows_from_sums_that_one_user_moves_by_one(tmp_path, monkeypatch, task):
    monkeypatch.setattr(noise, "uniform", lambda count: np.full(count, 0.5))
    # With so little noise, no sum is skipped as hopeless.
    model = Private(task=task, epsilon=200)
    count, exact, _, file = first = fitted(tmp_path / "first", USERS, model, monkeypatch)
    assert len(exact) == 6
    for name, (users, allowed) in NEIGHBOURS.items():
        other = fitted(tmp_path / name, users, model, monkeypatch, first)
        moved = [distance(*pair) for pair in zip(exact, other[1], strict=True)]
        assert abs(other[0] - count) <= 1
        assert max(moved) <= allowed + 1e-4, name
        assert max(moved) > 0.9 * bool(allowed) - 1e-9, name
        assert other[3] == file, name


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_the_noise_of_all_sums_together_keeps_the_budget(tmp_path, monkeypatch, task):
    """By the exact formula for Gaussian noise (Balle and Wang 2018), with no accountant."""
    from scipy.stats import norm

    _, exact, noisy, _ = fitted(tmp_path / "first", USERS, Private(task=task), monkeypatch)
    drawn = [
        (each.values[name] - total[name]).ravel() / each.deviation
        for total, each in zip(exact, noisy, strict=True)
        for name in total
    ]
    assert np.concatenate(drawn).std() == pytest.approx(1, abs=0.1)
    mu = np.sqrt(sum(each.deviation**-2 for each in noisy))

    def delta(epsilon):
        return norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)

    assert delta(0.98 * 8) < 1e-6 < delta(6.5)
