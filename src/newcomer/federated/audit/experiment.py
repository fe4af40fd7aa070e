"""One recorded run, with some users alone on their nodes and some who were planted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.federated.audit import membership, recovery
from newcomer.federated.audit.recovery import Recovery
from newcomer.federated.audit.transcript import Transcript
from newcomer.federated.deployment.in_process import run_in_process
from newcomer.federated.models.base import FederatedModel

# A user who is alone on a node is the worst case. The other nodes hold everyone else.
_LONE_USERS, _OTHER_NODES = 10, 2
_EPSILON, PLANTED_USERS = 8.0, 1000
# The paper's kinds of noise, which cannot be joined to a budget.
_WITHOUT_LAPLACE = {"laplace": None, "sends": "prototype"}


class Findings(NamedTuple):
    """`epsilon` is what the run claimed, and `bound` is what it was measured to be at least."""

    epsilon: float | None
    bound: float
    unprotected: Recovery
    traffic: Recovery
    model: Recovery

    @property
    def breaks_its_claim(self) -> bool:
        return self.epsilon is not None and self.bound > self.epsilon


def budgets(model: Model, epsilons: Sequence[float]) -> list[float | None]:
    """No noise, and then each budget."""
    if not isinstance(model, FederatedModel):
        cure = "Name a federated model, such as private or fr-csu."
        raise InputError(f"{model.name} is trained on a central copy of the data", cure)
    if not all(0 < epsilon < np.inf for epsilon in epsilons):
        raise InputError("an epsilon must be a number greater than 0", "Give one such as 8.")
    return [None, *dict.fromkeys(epsilons or [model.epsilon or _EPSILON])]


def audit(
    model: FederatedModel, dataset: Dataset, epsilon: float | None, planted: int = PLANTED_USERS
) -> Findings:
    """Every node has this budget. The model's own settings for noise are not used."""
    reset = {key: value for key, value in _WITHOUT_LAPLACE.items() if hasattr(model, key)}
    model = model.model_copy(update=reset if epsilon else {})
    rng = np.random.default_rng(model.seed)
    events = model.public(dataset).feedback.events(dataset.profiles)
    suitable = np.flatnonzero((events.lengths > 0) & (events.lengths < len(dataset.catalog)))
    if len(suitable) < 2:
        cure = "Give two or more users who have seen some items and not others."
        raise InputError("the data is too small to audit", cure)
    lone = rng.permutation(suitable)[:_LONE_USERS]
    grown, is_member = membership.with_planted_users(dataset, planted, rng)
    takes_part = np.append(np.ones(len(dataset.users), bool), is_member)
    others = np.setdiff1d(np.flatnonzero(takes_part), lone)
    homes = [*lone[:, np.newaxis], *np.array_split(others, _OTHER_NODES)]
    transcript = Transcript(run_in_process(model, grown, homes, epsilon))
    claimed = transcript.recording.recommender.model
    assert isinstance(claimed, FederatedModel)
    scores = membership.scores(
        transcript, grown.take_users(len(dataset.users) + np.arange(planted))
    )
    bound = membership.least_epsilon(scores, is_member, claimed.delta, rng)
    found = recovery.recoveries(transcript, grown.take_users(lone), len(dataset.catalog), rng)
    return Findings(claimed.epsilon, bound, *found)
