"""The tag under which each of our types is stored.

A tag never changes, so a class can be renamed or moved. Its fields' names are stored too: to change
them, add a migration, which raises the tag's version.
"""

from functools import cache
from pkgutil import resolve_name

from newcomer.core.stored import Stored

# By import path, so that opening a file imports only what it holds.
_TYPES = {
    # Data
    "ids": "core.catalog:Ids",
    "column": "core.catalog:Column",
    "table": "core.catalog:Table",
    "text-vectors": "core.catalog:TextVectors",
    "catalog": "core.catalog:Catalog",
    "scale": "core.scale:Scale",
    "profiles": "core.profiles:Profiles",
    "receipts": "core.receipts:Receipts",
    "tombstone": "core.dataset:Tombstone",
    "dataset": "core.dataset:Dataset",
    # Shared by models
    "overlay": "core.overlay:Overlay",
    "terms": "numeric.vocabulary:ColumnTerms",
    "vocabulary": "numeric.vocabulary:Vocabulary",
    "vector-index": "numeric.vector_index:VectorIndex",
    "tf-idf": "models.content:TfIdf",
    "item-content": "models.content:ItemContent",
    "content-ridge": "models.content:ContentRidge",
    "trained-items": "models.collaborative:TrainedItems",
    "attribute-prior": "models.als:AttributePrior",
    # Plain models
    "popular": "models.popular:PopularScorer",
    "content": "models.content:ContentScorer",
    "item-weights": "models.collaborative:ItemWeightsScorer",
    "logit-factors": "models.collaborative:LogitScorer",
    "als": "models.als:AlsScorer",
    "als/rating": "models.als:AlsRatingScorer",
    "als/shrinkage": "models.als:Shrinkage",
    "idcf": "models.idcf:IdcfScorer",
    # The blend
    "blend": "models.blend.scorer:BlendScorer",
    "blend/features": "models.blend.panel:Panel",
    "blend/schema": "models.blend.panel:Layout",
    "blend/ranker": "models.blend.ranker:Ranker",
    "blend/model-scores": "models.blend.signals.borrowed:Borrowed",
    "blend/content-knn": "models.blend.signals.kin:Kin",
    "blend/item-knn": "models.blend.signals.votes:Votes",
    "blend/repeat-purchase": "models.blend.signals.habits:Habits",
    "blend/popularity": "models.blend.signals.popularity:Popularity",
    "blend/segment-popularity": "models.blend.signals.popularity:Peers",
    "blend/trending": "models.blend.signals.season:Season",
    "blend/sentences": "models.blend.signals.sentences:Sentences",
    "blend/sequence": "models.blend.signals.sequel:Sequel",
    "blend/sequence-network": "models.blend.signals.sequel:SequelNetwork",
    "blend/factors": "models.blend.signals.taste:Taste",
    "blend/session-knn": "models.blend.signals.trails:Trails",
    "blend/user-knn": "models.blend.signals.twins:Twins",
    # Graph models
    "graph/dense": "models.graph.ginrec.network:Linear",
    "graph/autoencoder": "models.graph.ginrec.network:Autoencoder",
    "graph/schema": "models.graph.schema:GraphSchema",
    "graph/features": "models.graph.features:NodeFeatures",
    "ginrec": "models.graph.ginrec.scorer:GInRecScorer",
    "ginrec/layer": "models.graph.ginrec.network:GatedLayer",
    "ginrec/id-embeddings": "models.graph.ginrec.network:IdEmbeddings",
    "ginrec/network": "models.graph.ginrec.network:GInRecNetwork",
    "ginrec/nodes": "models.graph.ginrec.nodes:Nodes",
    "ginrec/content-ridge": "models.graph.ginrec.scorer:ContentCorrection",
    "sage": "models.graph.sage:SageScorer",
    "sage/weights": "models.graph.sage:SageWeights",
    "sage/network": "models.graph.sage:SageNetwork",
    "sage/walks": "models.graph.sage:RandomWalks",
    "graphsage": "models.graph.graphsage:GraphSageScorer",
    "pinsage": "models.graph.pinsage:PinSageScorer",
    # A fit's checkpoint
    "fit/checkpoint": "recommender.checkpoint:UnfinishedFit",
    "fit/train-state": "training.run:TrainState",
    # Federated models
    "federated/hashing": "models.federated.attributes:Hashing",
    "federated/ratings": "models.federated.examples:Ratings",
    "federated/clicks": "models.federated.examples:Clicks",
    "federated/traffic": "federated.traffic:Traffic",
    "federated/baseline": "models.federated.baselines.cold:BaselineScorer",
    "federated/content-axes": "models.federated.baselines.content:ContentAxes",
    "feddcn": "models.federated.baselines.feddcn:DcnNetwork",
    "fedmf": "models.federated.baselines.fedmf:MfNetwork",
    "fedmvmf": "models.federated.baselines.fedmvmf:MultiViewNetwork",
    "fedncf": "models.federated.baselines.fedncf:NcfNetwork",
    "fedppr": "models.federated.baselines.fedppr:PairwiseNetwork",
    "fedwdr": "models.federated.baselines.fedwdr:WideAndDeepNetwork",
    "ifedncf": "models.federated.baselines.ifedncf:AlignedNcfNetwork",
    "ipfedrec": "models.federated.baselines.ipfedrec:ScoringLayerNetwork",
    "fr-csu": "models.federated.fr_csu.cold:ColdClient",
    "fr-csu/tables": "models.federated.fr_csu.tables:Tables",
    "fr-csu/from-scratch": "models.federated.fr_csu.local:FromScratch",
    "fr-csu/from-ratings": "models.federated.fr_csu.local:FromRatings",
    "fr-csu/from-clicks": "models.federated.fr_csu.local:FromClicks",
    "fr-csu/new-items": "models.federated.fr_csu.placing:Placing",
    "fr-csu/prototype": "models.federated.fr_csu.prototype:Prototype",
    # A server's checkpoint and a node's state
    "server/run": "deployment.server.checkpoint:RunStart",
    "server/round": "deployment.server.checkpoint:RunSoFar",
    "server/state": "federated.server:ServerState",
    "server/sampler": "deployment.server.roster:Roster",
    "node/state": "deployment.node.memory:NodeMemory",
    "node/ledger": "deployment.node.budget:Ledger",
    "node/releases": "federated.accountant:Releases",
    "message/run-config": "deployment.letters:Briefing",
    # Messages that are sent and never kept
    "message/hello": "deployment.letters:RollCall",
    "message/train": "deployment.letters:Assignment",
    "message/evaluate": "deployment.letters:Standing",
    "message/shutdown": "deployment.letters:Farewell",
    "message/notice": "deployment.letters:Notice",
}
_TAGS = {f"newcomer.{path}": tag for tag, path in _TYPES.items()}


def tag_of(kind: type[Stored]) -> str:
    """A class of another package goes by that package's name and its own."""
    if kind.__module__.partition(".")[0] == "newcomer":
        return _TAGS[f"{kind.__module__}:{kind.__qualname__}"]
    return kind.stored_name()


def type_of(tag: str) -> type[Stored]:
    """Another package's class must be defined already: a file cannot make us import it."""
    return _imported(tag) if tag in _TYPES else Stored.classes[tag]


@cache
def _imported(tag: str) -> type[Stored]:
    kind: type[Stored] = resolve_name(f"newcomer.{_TYPES[tag]}")
    return kind
