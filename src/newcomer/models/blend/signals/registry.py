"""Every signal by name. Its `trust` makes the shortlist, and is where the ranker starts from."""

from newcomer.models.blend.signals import kin, votes
from newcomer.models.blend.signals.borrowed import Borrowed
from newcomer.models.blend.signals.habits import Habits
from newcomer.models.blend.signals.popularity import Peers, Popularity
from newcomer.models.blend.signals.sentences import Sentences
from newcomer.models.blend.signals.signal import Source
from newcomer.models.blend.signals.taste import Taste
from newcomer.models.ginrec.model import GInRec

SOURCES = {
    "popularity": Source(Popularity.learn, {"log worth": 0.3, "worth": 0.3}),
    "peers": Source(Peers.learn, {"peers": 0.3}),
    "ease": Source(votes.ease, {"ease whole": 0.4, "ease recent": 0.2}),
    "knn": Source(votes.knn, {"knn whole": 0.2}),
    "order": Source(votes.order, {"order recent": 0.3}),
    "taste": Source(
        Taste.learn,
        {"taste whole": 0.3, "taste recent": 0.1, "predicted whole": 0.2, "fans": 0.1},
    ),
    "attributes": Source(kin.attributes, {"attributes whole": 0.15, "attributes by proxy": 0.1}),
    "graph": Source(kin.graph, {"graph whole": 0.1, "graph by proxy": 0.05}),
    "text": Source(Sentences.learn, {"text whole": 0.1}),
    "habits": Source(Habits.learn, {"times liked": 0.3}),
    "ginrec": Source(Borrowed.of(GInRec(steps=800)), {}, slow=True),
}
