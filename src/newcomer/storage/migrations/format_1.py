"""Format 1 named each object by its class. Its fields are those of version 1 of the tag."""

from typing import Any

from newcomer.storage.migrations.federated import without_budget

_TAGS = {
    "Ids": "ids",
    "Column": "column",
    "Table": "table",
    "TextVectors": "text-vectors",
    "Catalog": "catalog",
    "Scale": "scale",
    "Profiles": "profiles",
    "Dataset": "dataset",
    "Overlay": "overlay",
    "Terms": "terms",
    "Vocabulary": "vocabulary",
    "TfIdf": "tf-idf",
    "ItemContent": "item-content",
    "ContentRidge": "content-ridge",
    "Placed": "trained-items",
    "AttributePrior": "attribute-prior",
    "PopularScorer": "popular",
    "ContentScorer": "content",
    "ItemWeightsScorer": "item-weights",
    "LogitScorer": "logit-factors",
    "AlsScorer": "als",
    "AlsRatingScorer": "als/rating",
    "Shrinkage": "als/shrinkage",
    "IdcfScorer": "idcf",
    "Dense": "graph/dense",
    "Autoencoder": "graph/autoencoder",
    "Schema": "graph/schema",
    "Features": "graph/features",
    "GInRecScorer": "ginrec",
    "Layer": "ginrec/layer",
    "Identities": "ginrec/id-embeddings",
    "Network": "ginrec/network",
    "Nodes": "ginrec/nodes",
    "Lookalikes": "ginrec/content-ridge",
    "SageScorer": "sage",
    "SageWeights": "sage/weights",
    "SageNetwork": "sage/network",
    "Walks": "sage/walks",
    "GraphSageScorer": "graphsage",
    "PinSageScorer": "pinsage",
    "UnfinishedFit": "fit/checkpoint",
    "Headway": "fit/train-state",
    "Hashing": "federated/hashing",
    "Ratings": "federated/ratings",
    "Clicks": "federated/clicks",
    "Traffic": "federated/traffic",
    "BaselineScorer": "federated/baseline",
    "ContentAxes": "federated/content-axes",
    "DcnNetwork": "feddcn",
    "MfNetwork": "fedmf",
    "MultiViewNetwork": "fedmvmf",
    "NcfNetwork": "fedncf",
    "PairwiseNetwork": "fedppr",
    "WideAndDeepNetwork": "fedwdr",
    "AlignedNcfNetwork": "ifedncf",
    "ScoringLayerNetwork": "ipfedrec",
    "ColdClient": "fr-csu",
    "Tables": "fr-csu/tables",
    "FromScratch": "fr-csu/from-scratch",
    "FromRatings": "fr-csu/from-ratings",
    "FromClicks": "fr-csu/from-clicks",
    "Placing": "fr-csu/new-items",
    "Prototype": "fr-csu/prototype",
    "RunStart": "server/run",
    "RunSoFar": "server/round",
    "ServerState": "server/state",
    "Roster": "server/sampler",
    "NodeMemory": "node/state",
    "Ledger": "node/ledger",
    "Releases": "node/releases",
    "Briefing": "message/run-config",
}


def model_contents(contents: dict[str, Any]) -> dict[str, Any]:
    contents = contents | {part: tagged(contents[part]) for part in ("dataset", "scorer")}
    if contents["scorer"] and contents["scorer"]["tag"] in ("fr-csu", "federated/baseline"):
        contents["settings"] = without_budget(contents["settings"])
    return contents


def tagged(packed: Any) -> Any:
    """A packed value of format 1, as later formats write it."""
    match packed:
        case list():
            return [tagged(each) for each in packed]
        case {"is": "object", "class": name, "of": fields}:
            package, _, kind = name.partition(".")
            tag = _TAGS[kind] if package == "newcomer" else name
            return {"is": "object", "tag": tag, "version": 1, "of": _each(fields)}
        case {"is": "dict", "of": values}:
            return {"is": "dict", "of": _each(values)}
        case {"is": "tuple", "of": values}:
            return {"is": "tuple", "of": tagged(values)}
    return packed


def _each(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tagged(value) for key, value in values.items()}
