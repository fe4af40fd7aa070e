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
    "tf-idf": "models.content:TfIdf",
    "item-content": "models.content:ItemContent",
    "principal-axes": "models.content:PrincipalAxes",
    "content-ridge": "models.content:ContentRidge",
    "trained-items": "models.collaborative:TrainedItems",
    "attribute-prior": "models.als:AttributePrior",
    "variants": "models.variants:VariantScorer",
    # Plain models
    "popular": "models.popular:PopularScorer",
    "content": "models.content:ContentScorer",
    "item-weights": "models.collaborative:ItemWeightsScorer",
    "logit-factors": "models.collaborative:LogitScorer",
    "als": "models.als:AlsScorer",
    "als/rating": "models.als:AlsRatingScorer",
    "als/shrinkage": "models.als:Shrinkage",
    "idcf": "models.idcf:IdcfScorer",
    # Live models
    "live/counts": "models.live.log:Counts",
    "live/log": "models.live.log:EventLog",
    "trending": "models.live.plain:TrendingScorer",
    "session-knn": "models.live.plain:SessionKnnScorer",
    # The blend
    "blend/scorer": "models.blend.scorer:BlendScorer",
    "blend/extractor": "models.blend.extractor:FeatureExtractor",
    "blend/ranker": "models.blend.ranker:Ranker",
    "blend/network": "models.blend.ranker:Network",
    "blend/content": "models.blend.content:ItemFeatures",
    "blend/nearest": "models.blend.content:ContentKnn",
    "blend/fitted": "models.blend.fitted:FittedSources",
    "blend/als": "models.blend.fitted:Factors",
    "blend/ridge": "models.blend.fitted:KernelRidge",
    "blend/segments": "models.blend.fitted:Segments",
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
    "federated/hashing": "federated.models.inputs:AttributeHashing",
    "federated/ratings": "federated.models.inputs:RatingFeedback",
    "federated/clicks": "federated.models.inputs:ClickFeedback",
    "federated/traffic": "federated.engine.messages:Traffic",
    "federated/spending": "federated.models.spending:Spending",
    "federated/baseline": "federated.models.baselines.model:BaselineScorer",
    "federated/content-axes": "federated.models.baselines.networks:ContentAxes",
    "feddcn": "federated.models.baselines.networks:DcnNetwork",
    "fedmf": "federated.models.baselines.networks:MfNetwork",
    "fedmvmf": "federated.models.baselines.networks:MultiViewNetwork",
    "fedncf": "federated.models.baselines.networks:NcfNetwork",
    "fedppr": "federated.models.baselines.networks:PairwiseNetwork",
    "fedwdr": "federated.models.baselines.networks:WideAndDeepNetwork",
    "ifedncf": "federated.models.baselines.networks:AlignedNcfNetwork",
    "ipfedrec": "federated.models.baselines.networks:ScoringLayerNetwork",
    "private": "federated.models.private.scorer:PrivateScorer",
    "fr-csu": "federated.models.fr_csu.cold:ColdClient",
    "fr-csu/tables": "federated.models.fr_csu.download:ItemTables",
    "fr-csu/from-scratch": "federated.models.fr_csu.cold:FromScratch",
    "fr-csu/from-ratings": "federated.models.fr_csu.cold:FromRatings",
    "fr-csu/from-clicks": "federated.models.fr_csu.cold:FromClicks",
    "fr-csu/new-items": "federated.models.fr_csu.download:NewItemRidge",
    "fr-csu/prototype": "federated.models.fr_csu.download:Prototype",
    # A server's checkpoint and a node's state
    "server/run": "federated.deployment.server:RunStart",
    "server/round": "federated.deployment.server:RunProgress",
    "server/state": "federated.engine.server:ServerState",
    "server/sampler": "federated.deployment.federation:ClientSampler",
    "server/masked-sum": "federated.deployment.aggregator:MaskedSum",
    "node/contribution": "federated.deployment.messages:Contribution",
    "node/shares": "federated.deployment.participant:HeldShares",
    "node/state": "federated.deployment.clients:NodeState",
    "node/ledger": "federated.privacy.accountant:PrivacyLedger",
    "node/releases": "federated.privacy.accountant:Releases",
    "message/run-config": "federated.deployment.messages:RunConfig",
    # Messages that are sent and never kept
    "message/hello": "federated.deployment.messages:Hello",
    "message/train": "federated.deployment.messages:TaskMessage",
    "message/evaluate": "federated.deployment.messages:ValidateMessage",
    "message/shutdown": "federated.deployment.messages:Shutdown",
    "message/notice": "federated.deployment.messages:LogMessage",
    "message/group": "federated.privacy.group:Group",
    "message/ring": "federated.privacy.ring:Ring",
    "message/advertise": "federated.deployment.protocol:Advertise",
    "message/deal": "federated.deployment.protocol:Deal",
    "message/contribute": "federated.deployment.protocol:Contribute",
    "message/confirm": "federated.deployment.protocol:Confirm",
    "message/unmask": "federated.deployment.protocol:Unmask",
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
