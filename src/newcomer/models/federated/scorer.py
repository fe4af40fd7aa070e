"""What every federated model's scorer has: cold clients, who work from the download alone."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.table import Table
from newcomer.federated.traffic import Traffic
from newcomer.models.federated.examples import Feedback, Ratings
from newcomer.numeric.padding import by_length

_PEOPLE_AT_ONCE, _EVENTS_AT_ONCE = 128, 8000


@dataclass(frozen=True, eq=False)
class FederatedScorer(Scorer):
    feedback: Feedback
    traffic: Traffic

    @abstractmethod
    def predict(self, events: Profiles, items: Ints) -> Floats:
        """People × items, for a few people with about as many `feedback.events` each."""

    @abstractmethod
    def without_placing(self) -> "FederatedScorer":
        """A copy that only scores. What places new items is often most of a model's bytes."""

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        events = self.feedback.events(profiles)
        scores = np.empty((len(events), len(items)), np.float32)
        if scores.size:
            for rows in by_length(events.lengths, _PEOPLE_AT_ONCE, _EVENTS_AT_ONCE):
                scores[rows] = self.feedback.shown(self.predict(events.take(rows), items))
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        if not isinstance(self.feedback, Ratings):
            return super().similar(sources, items)
        # What sets someone who loved the source apart from someone who hated it.
        scale, people = self.feedback.scale, np.arange(len(sources))
        lovers, haters = (
            Profiles.from_events(Table(len(people)), people, sources, ratings=people * 0.0 + stars)
            for stars in (scale.high, scale.low)
        )
        return self.score(lovers, items) - self.score(haters, items)
