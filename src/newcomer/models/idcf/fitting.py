"""IDCF's two stages: factorise the key users' likes, then learn to rebuild them by attention."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.models.closed import Placed
from newcomer.models.factors import LogitScorer
from newcomer.models.idcf.model import Idcf
from newcomer.models.idcf.scorer import IdcfScorer, histories
from newcomer.training import losses
from newcomer.training.lesson import Lesson
from newcomer.training.tensors import batch_size, gather, parameter, products

_LIKES_AT_ONCE, _PEOPLE_AT_ONCE = 8192, 512
# Attention has few weights, and each of them touches every person, so it needs smaller steps.
_ATTENTION_PACE = 0.25


def fit(settings: Idcf, dataset: Dataset) -> Scorer:
    lesson = Lesson.of(dataset, settings.seed)
    likes = lesson.dataset.profiles.likes
    placed = Placed.of(likes)
    most_active = np.argsort(-likes.lengths, kind="stable")[: np.count_nonzero(likes.lengths)]
    stages = _Stages(
        settings.model_copy(update={"seconds": settings.seconds and settings.seconds / 2}),
        lesson,
        placed,
        placed.renumbered(likes.take(most_active[: settings.key_users])),
    )
    return stages.attend(*stages.factorise())


@dataclass(frozen=True)
class _Stages:
    settings: Idcf
    lesson: Lesson
    placed: Placed
    key_likes: Profiles

    def factorise(self) -> tuple[Tensor, Tensor]:
        """The key users' vectors, and the items' with a bias last."""
        rng, likes, size = self.lesson.rng, self.key_likes, self.settings.factors
        people = parameter(rng, len(likes), size, spread=0.03)
        items = parameter(rng, len(self.placed), size + 1, spread=0.03)
        items.data[:, -1] = torch.from_numpy(self._log_odds())
        owners = likes.people

        def loss() -> Tensor:
            drawn = rng.integers(len(owners), size=batch_size(_LIKES_AT_ONCE, len(owners)))
            fans, liked = gather(people, owners[drawn]), gather(items, likes.items[drawn])
            sizes = (fans.square().sum() + liked[:, :-1].square().sum()) / len(drawn)
            return self._cross_entropy(fans, liked, items) + self.settings.penalty * sizes

        def scorer() -> Scorer:
            # There is no attention yet, so validation users are folded in by their likelihood.
            return LogitScorer.of(self.placed, items.detach().numpy()[:, :-1])

        self.lesson.train(self.settings, [people, items], loss, scorer)
        return people.detach(), items.detach()

    def attend(self, people: Tensor, items: Tensor) -> Scorer:
        settings, rng, factors = self.settings, self.lesson.rng, items.numpy()
        heads, size = settings.heads, settings.factors
        count = min(settings.attended, len(people))
        attended = people[np.stack([rng.permutation(len(people))[:count] for _ in range(heads)])]
        # W_qᵀW_k and W_oW_v are each one matrix, which starts as a plain dot product or mean.
        to_key = (torch.eye(size).repeat(heads, 1, 1) / size**0.5).requires_grad_()
        to_value = (torch.eye(size).repeat(heads, 1, 1) / heads).requires_grad_()

        def loss() -> Tensor:
            drawn = rng.permutation(len(people))[:_PEOPLE_AT_ONCE]
            likes = self.key_likes.take(drawn)
            shown = rng.random(len(likes.items)) < rng.random(len(likes))[likes.people]
            shown[likes.starts[1:] - 1] = False
            queries = torch.from_numpy(histories(likes.where(shown), factors))
            attention = torch.softmax(queries @ (attended @ to_key).mT, dim=-1)
            rebuilt = (attention @ (attended @ to_value)).sum(dim=0)
            wanted = rng.choice(np.flatnonzero(~shown), batch_size(_LIKES_AT_ONCE, len(shown)))
            fans, liked = gather(rebuilt, likes.people[wanted]), items[likes.items[wanted]]
            contrast = losses.contrastive(people[drawn], rebuilt)
            return self._cross_entropy(fans, liked, items) + settings.contrast * contrast

        def scorer() -> Scorer:
            keys, values = ((attended @ matrix).detach().numpy() for matrix in (to_key, to_value))
            return IdcfScorer(self.placed, factors, keys, values)

        slower = {"learning_rate": settings.learning_rate * _ATTENTION_PACE}
        self.lesson.train(settings.model_copy(update=slower), [to_key, to_value], loss, scorer)
        return scorer()

    def _log_odds(self) -> Floats:
        """The best biases while all vectors are zero."""
        odds: Floats = self.placed.shares / self.placed.shares.mean() / self.settings.negatives
        return np.log(odds)

    def _cross_entropy(self, fans: Tensor, liked: Tensor, items: Tensor) -> Tensor:
        others = gather(items, self.lesson.rng.integers(len(items), size=len(fans)))
        near, far = products(functional.pad(fans, (0, 1), value=1), liked, others)
        return losses.negative_sampling(near, far, self.settings.negatives)
