"""Which items of a large catalog are worth asking the signals about, for one person."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.models.blend.columns import Columns
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Call, Signal

_NOMINEES, _BESTSELLERS, _SAMPLE, _LATEST = 150, 400, 1000, 300
# Up to so many items are all heard.
_FEW_ITEMS = 2000
# If this share of the items is offered, the nominees from all of them will do.
_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Pooler:
    """The first `known` items were there at `fit`. `standing` is how good each is for anyone."""

    signals: Iterable[Signal]
    standing: Floats
    known: int

    def pool(self, person: Profiles, extra: Ints) -> tuple[Columns, Floats]:
        """The columns, and the share of the known items that each stands for.

        A nominee stands for itself, and a fixed sample for all the rest. The `extra` items stand
        for none, so they change no other item's score.
        """
        named = [
            person.items,
            self._ranked[:_BESTSELLERS],
            *self._nominees(person, Call(_NOMINEES)),
        ]
        nominees = np.unique(np.concatenate(named))
        columns = Columns(len(self.standing), np.unique(np.r_[nominees, self._sample, extra]))
        nominees, shares = nominees[nominees < self.known], np.zeros(len(columns), np.float32)
        others = np.setdiff1d(self._sample, nominees, assume_unique=True)
        shares[columns.find(others)] = (1 - len(nominees) / self.known) / max(len(others), 1)
        shares[columns.find(nominees)] = 1 / self.known
        return columns, shares

    def promising(self, person: Profiles, offered: Ints, size: int) -> Ints:
        """Extra items that put the best of those `offered` in the pool, and `size` unmet ones."""
        count, size = len(self.standing), size + len(person.items)
        if len(offered) <= max(_FEW_ITEMS, size):
            return offered
        allowed = np.full(count, len(offered) == count)
        if len(offered) < count:
            allowed[offered] = True
        # Enough of the best to hold `size` allowed ones, whichever those are.
        head = self._ranked[: size + count - len(offered)]
        extra = [head[allowed[head]][:size], np.arange(max(self.known, count - _LATEST), count)]
        if len(offered) < _NEARLY_ALL * count or size > _BESTSELLERS + len(person.items):
            extra += self._nominees(person, Call(size, allowed))
        return np.concatenate(extra)

    def _nominees(self, person: Profiles, call: Call) -> list[Ints]:
        if not len(person.likes.items):
            return []
        evidence = Evidence(person, Columns(len(self.standing)))
        return [items for signal in self.signals for items in signal.nominees(evidence, call)]

    @cached_property
    def _ranked(self) -> Ints:
        """The known items, best first, and then the later ones."""
        best_first = np.argsort(-self.standing[: self.known], kind="stable")
        return np.append(best_first, np.arange(self.known, len(self.standing)))

    @cached_property
    def _sample(self) -> Ints:
        """Evenly spaced from the best item to the worst."""
        places = np.linspace(0, self.known, min(_SAMPLE, self.known), endpoint=False)
        return np.unique(self._ranked[places.astype(np.int64)])
