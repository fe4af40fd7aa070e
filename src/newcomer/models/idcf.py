"""IDCF (Wu, Zhang, Gao, Yan and Zha 2021): factorise key users, then rebuild anyone by attention.

A person's vector is p̃ = Σ_heads Σ_k softmax_k(d·key_k) value_k, over key users k. d sums the
vectors of the person's n likes, divided by √n so that long histories stay in range.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import softmax

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Between
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.models.collaborative import FactorScorer, LogitScorer, TrainedItems
from newcomer.models.popular import Popular
from newcomer.training.run import GradientModel
from newcomer.training.splits import ValidationSplit

if TYPE_CHECKING:
    from torch import Tensor

_LIKES_AT_ONCE, _PEOPLE_AT_ONCE = 8192, 512
# Attention has few weights, and each of them touches every person, so it needs smaller steps.
_ATTENTION_PACE = 0.25


class Idcf(GradientModel):
    name = "idcf"
    search: ClassVar = {
        "learning_rate": Between(1e-3, 0.05),
        "factors": [32, 64, 128],
        "penalty": Between(1e-4, 0.1),
        "contrast": Between(1e-3, 10.0),
    }

    steps: int = Field(1000, ge=1, description="The most gradient steps in each of two stages")
    learning_rate: float = Field(0.02, gt=0, description="Adam's step size")
    factors: int = Field(64, ge=1, le=1024, description="The length of each vector")
    key_users: int = Field(20_000, ge=1, description="The most active users to factorise")
    heads: int = Field(4, ge=1, le=64, description="Attention heads")
    attended: int = Field(250, ge=1, description="Key users drawn for each head")
    negatives: float = Field(5, gt=0, description="Random items set against each like")
    penalty: float = Field(0.01, ge=0, description="L2 on the vectors of the factorisation")
    contrast: float = Field(0.1, ge=0, description="The weight of the contrastive loss")

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        rows = int((dataset.like_counts() > 0).sum())
        rows += min(len(dataset.users), self.key_users)
        return MemoryEstimate(24 * self.factors * rows, "Lower the setting factors.")

    def fit(self, dataset: Dataset) -> Scorer:
        if not len(dataset.profiles.likes.items):
            return Popular().fit(dataset)
        rng = np.random.default_rng(self.seed)
        split = ValidationSplit.of(dataset, rng)
        likes = split.train.profiles.likes
        trained = TrainedItems.of(likes)
        most_active = np.argsort(-likes.lengths, kind="stable")[: np.count_nonzero(likes.lengths)]
        key_likes = trained.renumbered(likes.take(most_active[: self.key_users]))
        each_stage = self.model_copy(update={"seconds": self.seconds and self.seconds / 2})
        return _train(each_stage, split, trained, key_likes, rng)


@dataclass(frozen=True, eq=False)
class IdcfScorer(FactorScorer):
    """`keys` and `values` are heads × key users × factors, with the learned matrices applied.

    The last column of `factors` is the item's bias.
    """

    keys: Floats
    values: Floats

    def fold_in(self, likes: Profiles) -> Floats:
        attention = softmax(_histories(likes, self.factors) @ self.keys.mT, axis=-1)
        return np.pad((attention @ self.values).sum(axis=0), ((0, 0), (0, 1)), constant_values=1)


def _histories(likes: Profiles, factors: Floats) -> Floats:
    """Each person's d."""
    shares = likes.lengths[likes.people].astype(np.float32) ** -0.5
    sums: Floats = likes.matrix(len(factors), shares) @ factors
    return sums[:, :-1]


def _train(
    settings: Idcf,
    split: ValidationSplit,
    trained: TrainedItems,
    likes: Profiles,
    rng: np.random.Generator,
) -> Scorer:
    import torch

    from newcomer.training import losses
    from newcomer.training.loop import train
    from newcomer.training.tensors import gather, parameter

    size, heads, owners = settings.factors, settings.heads, likes.people
    people = parameter(rng, len(likes), size, spread=0.03)
    items = parameter(rng, len(trained), size + 1, spread=0.03)
    # The best biases while all vectors are zero.
    odds = trained.shares / trained.shares.mean() / settings.negatives
    items.data[:, -1] = torch.from_numpy(np.log(odds))
    factors = items.detach().numpy()

    def cross_entropy(users: "Tensor", liked: "Tensor") -> "Tensor":
        others = gather(items, rng.integers(len(items), size=len(users)))
        near, far = losses.products(torch.nn.functional.pad(users, (0, 1), value=1), liked, others)
        return losses.negative_sampling(near, far, settings.negatives)

    def factorisation_loss(_: int) -> "Tensor":
        drawn = rng.integers(len(owners), size=losses.batch_size(_LIKES_AT_ONCE, len(owners)))
        users, liked = gather(people, owners[drawn]), gather(items, likes.items[drawn])
        sizes = (users.square().sum() + liked[:, :-1].square().sum()) / len(drawn)
        return cross_entropy(users, liked) + settings.penalty * sizes

    # There is no attention yet, so validation users are folded in by their likelihood.
    validate = split.validator(lambda: LogitScorer.of(trained, items.detach().numpy()[:, :-1]))
    train(settings, [people, items], factorisation_loss, validate)

    people, items, count = people.detach(), items.detach(), min(settings.attended, len(people))
    attended = people[np.stack([rng.permutation(len(people))[:count] for _ in range(heads)])]
    # W_qᵀW_k and W_oW_v are each one matrix, which starts as a plain dot product or mean.
    to_key = (torch.eye(size).repeat(heads, 1, 1) / size**0.5).requires_grad_()
    to_value = (torch.eye(size).repeat(heads, 1, 1) / heads).requires_grad_()

    def attention_loss(_: int) -> "Tensor":
        drawn = rng.permutation(len(people))[:_PEOPLE_AT_ONCE]
        batch = likes.take(drawn)
        shown = rng.random(len(batch.items)) < rng.random(len(batch))[batch.people]
        shown[batch.starts[1:] - 1] = False
        queries = torch.from_numpy(_histories(batch.where(shown), factors))
        attention = torch.softmax(queries @ (attended @ to_key).mT, dim=-1)
        rebuilt = (attention @ (attended @ to_value)).sum(dim=0)
        wanted = rng.choice(np.flatnonzero(~shown), losses.batch_size(_LIKES_AT_ONCE, len(shown)))
        users, liked = gather(rebuilt, batch.people[wanted]), items[batch.items[wanted]]
        contrast = losses.contrastive(people[drawn], rebuilt)
        return cross_entropy(users, liked) + settings.contrast * contrast

    def scorer() -> Scorer:
        keys, values = ((attended @ matrix).detach().numpy() for matrix in (to_key, to_value))
        return IdcfScorer(trained, factors, keys, values)

    slower = settings.model_copy(update={"learning_rate": settings.learning_rate * _ATTENTION_PACE})
    train(slower, [to_key, to_value], attention_loss, split.validator(scorer))
    return scorer()
