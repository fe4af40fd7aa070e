"""How a baseline judges itself while it is fitted: on users who are left out of its training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.scorer import Scorer
from newcomer.training.schedule import GradientModel
from newcomer.training.validation import Questions, random_share, set_users_aside

if TYPE_CHECKING:
    from torch import Tensor

_FIRST_CLICKS, _LONG_SHARE = 3, 0.8


@dataclass(frozen=True)
class Lesson:
    """The data to learn from, and questions about the others. Small data has no questions."""

    dataset: Dataset
    questions: tuple[Questions, ...]
    rng: np.random.Generator

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "Lesson":
        """Each validation user is asked about twice: with a short history and with a long one."""
        rng = np.random.default_rng(seed)
        rest, aside = set_users_aside(dataset, rng)
        if aside is None:
            return cls(rest, (), rng)
        first = aside.places < np.minimum(aside.lengths - 1, _FIRST_CLICKS)[aside.people]
        histories = first, random_share(aside, _LONG_SHARE, rng)
        items = np.arange(len(dataset.catalog))
        return cls(rest, tuple(Questions.of(aside, shown, items) for shown in histories), rng)

    def quality(self, scorer: Scorer) -> float:
        return float(np.mean([questions.ndcg(scorer).mean() for questions in self.questions]))

    def train(
        self,
        settings: GradientModel,
        parameters: Sequence["Tensor"],
        next_loss: Callable[[], "Tensor"],
        scorer: Callable[[], Scorer],
    ) -> None:
        """Leave the parameters where `scorer()` answered the questions best."""
        from newcomer.training.loop import train

        validate = (lambda: self.quality(scorer())) if self.questions else None
        train(settings, parameters, lambda _: next_loss(), validate, averaged=True)
