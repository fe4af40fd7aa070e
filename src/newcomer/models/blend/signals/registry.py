"""Every signal by name, and the fixed trust in what it says."""

from collections.abc import Callable
from typing import NamedTuple

from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.models.blend.signals import kin, votes
from newcomer.models.blend.signals.borrowed import Borrowed
from newcomer.models.blend.signals.habits import Habits
from newcomer.models.blend.signals.popularity import Peers, Popularity
from newcomer.models.blend.signals.season import Season
from newcomer.models.blend.signals.sentences import Sentences
from newcomer.models.blend.signals.sequel import Sequel
from newcomer.models.blend.signals.signal import Material, Signal
from newcomer.models.blend.signals.taste import Taste
from newcomer.models.blend.signals.trails import Trails
from newcomer.models.blend.signals.twins import Twins
from newcomer.models.graph.ginrec.model import GInRec


class Slow(NamedTuple):
    model: Model
    most_items: int

    def learn(self, dataset: Dataset, seed: int) -> Borrowed:
        scorer = self.model.model_copy(update={"seed": seed}).fit(dataset)
        return Borrowed(self.model.name, scorer, dataset.like_counts() > 0)


# Each gives None if the data lacks what it needs.
SOURCES: dict[str, Callable[[Material], Signal | None]] = {
    "popularity": Popularity.learn,
    "peers": Peers.learn,
    "ease": votes.ease,
    "knn": votes.knn,
    "order": votes.order,
    "twins": Twins.learn,
    "trails": Trails.learn,
    "taste": Taste.learn,
    "attributes": kin.attributes,
    "graph": kin.graph,
    "text": Sentences.learn,
    "habits": Habits.learn,
    "season": Season.learn,
    "sequel": Sequel.learn,
}
# These are heard only on request. On a larger catalog, GInRec is far behind EASE and much slower.
SLOW_MODELS = {"ginrec": Slow(GInRec(steps=800), most_items=8000)}
NAMES = (*SOURCES, *SLOW_MODELS)
FAST = tuple(name for name in SOURCES if name != "sequel")

# These weights make the shortlist. The ranker starts from them, and keeps them on small data.
TRUST = {
    "log worth": 0.3,
    "worth": 0.3,
    "peers": 0.3,
    "ease whole": 0.3,
    "ease recent": 0.2,
    "knn whole": 0.15,
    "order recent": 0.3,
    "twins recent": 0.15,
    "taste whole": 0.3,
    "taste recent": 0.1,
    "predicted whole": 0.2,
    "fans": 0.1,
    "attributes whole": 0.15,
    "attributes by proxy": 0.1,
    "graph whole": 0.1,
    "graph by proxy": 0.05,
    "text whole": 0.1,
    "times liked": 0.3,
}
# From a few likes, taste knows little of an item that nobody has liked. As more of a person's
# likes are such items, up to this much is added to the weights.
TRUST_IF_UNPLACED = {
    "taste whole": -0.3,
    "taste recent": -0.1,
    "predicted whole": -0.2,
    "attributes whole": 1.2,
    "graph whole": 0.8,
    "text whole": 0.8,
}
