"""FR-CSU across nodes: its rounded messages, and a run that continues an earlier one."""

import numpy as np
import pytest

import newcomer
from command import run
from newcomer.core.errors import InputError
from newcomer.federated.deployment.server import RunOptions, ServerCheckpoint
from newcomer.federated.models.fr_csu.earlier import EarlierModel
from newcomer.federated.privacy.datasets import read_catalogue
from newcomer.models.spec import build_model
from planted import planted

VISITORS = planted(8, 40, likes=4, rated=True, seed=1).profiles


def fitted(federation, spec, **more):
    return newcomer.fit(federation.data, model=spec, text_model=None, **more)


def continued(federation, start, spec, epsilon=None):
    earlier = EarlierModel.of(start)
    server = federation.server(build_model(spec).shaped_like(earlier), earlier=earlier)
    federation.finish(server, *(federation.node(n + 1, epsilon) for n in range(federation.nodes)))
    return newcomer.load(federation.folder / "model-1")


def test_with_rounded_messages_a_continued_run_scores_as_that_of_fit(loopback):
    federation, spec = loopback(3), "fr-csu:rounds=3"
    start = fitted(federation, "fr-csu:rounds=4,width=5")
    models = start, fitted(federation, spec, start_from=start), continued(federation, start, spec)
    before, simulated, real = (each.scorer.score(VISITORS, np.arange(40)) for each in models)
    assert np.linalg.norm(real - simulated) < 0.05 * np.linalg.norm(before - simulated)


@pytest.mark.slow
def test_the_epsilon_of_a_continued_model_covers_every_run_once(loopback):
    federation, spec = loopback(1), "fr-csu:rounds=1"
    first = continued(federation, fitted(federation, f"{spec},epsilon=2"), spec, epsilon=3)
    assert (first.model.epsilon, first.model.delta) == (5, 2e-6)
    # The node's 4 is a total, which includes its 3.
    second = continued(federation, first, spec, epsilon=4)
    assert (second.model.epsilon, second.model.delta) == (6, 2e-6)
    assert continued(federation, fitted(federation, spec), spec, epsilon=5).model.epsilon is None


def test_a_run_resumes_only_from_the_model_that_it_began_from(loopback):
    federation = loopback(1)
    catalogue, model = read_catalogue(federation.folder / "catalogue"), build_model("fr-csu")
    one, other = (
        RunOptions(model, "none", earlier=EarlierModel.of(fitted(federation, f"fr-csu:rounds={n}")))
        for n in (1, 2)
    )
    ServerCheckpoint(federation.out, one, catalogue).begin(one.configure(catalogue, []))
    assert ServerCheckpoint(federation.out, one, catalogue).load()[0]
    with pytest.raises(InputError, match="another earlier model"):
        ServerCheckpoint(federation.out, other, catalogue).load()


@pytest.mark.slow
def test_the_demo_spends_what_the_earlier_model_has_left(loopback):
    federation = loopback(1)
    fitted(federation, "fr-csu:rounds=1,epsilon=2,width=3").save(federation.out)
    demo = "federate", "demo", federation.data, "--nodes", 1, "--rounds", 1, "--text-model", "none"
    demo += "--from", federation.out, "--out", federation.out
    assert "used up" in run(*demo, "--epsilon", 2, status=2).err
    run(*demo, "--epsilon", 5)
    after = newcomer.load(federation.out)
    assert (after.model.epsilon, after.model.width) == (5, 3)
    assert sorted(after.scorer.spending.federations.values()) == [3]
