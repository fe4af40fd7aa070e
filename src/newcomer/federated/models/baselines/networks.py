"""What is particular to a baseline: its parameters, where they live, and its formulas.

The formulas read one dictionary `w`, on warm clients in PyTorch and on cold ones in NumPy (`xp`):

- each item table, and `content`: clients × items × width;
- each shared layer and private parameter: clients × its own two axes;
- `attributes`: clients × 1 × hashed inputs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.stored import Stored
from newcomer.federated.models.inputs import Feedback
from newcomer.federated.models.layers import dot, linear, new_layer, relu
from newcomer.models.content import ItemContent, TfIdf

Arrays: TypeAlias = dict[str, Floats]
Weights: TypeAlias = dict[str, Any]

ITEM_BIAS, USER_BIAS, MEAN = "item bias", "user bias", "mean"


@dataclass(frozen=True)
class BaselineNetwork(Stored, ABC):
    """Every network gets the three biases. `caution` is the L2 penalty on private parameters."""

    width: int
    caution: float

    # The item tables, each `width` wide.
    tables: ClassVar[tuple[str, ...]] = ("item",)

    @abstractmethod
    def interaction(self, xp: Any, w: Weights) -> Any:
        """Clients × items × 1."""

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        """The other shared parameters as they start, for so many `inputs` of attributes."""
        return {}

    def private(self) -> Arrays:
        """The private parameters as they start."""
        return {"user": np.zeros((1, self.width), np.float32), USER_BIAS: np.zeros((1, 1), "f4")}

    def on_server(self, shared: Arrays, content: Floats) -> Arrays:
        """Layers that the server fits by itself before each round."""
        return {}

    def new_rows(self, layers: Arrays, content: Floats) -> Arrays:
        """Rows of the item tables for new items. Those that are not given are zero."""
        return {}

    def predict(self, xp: Any, w: Weights) -> Any:
        return (self.interaction(xp, w) + w[ITEM_BIAS] + w.get(USER_BIAS, 0) + w[MEAN])[..., 0]

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        """Each client's, without the penalty on its private parameters."""
        return xp.sum(weights * feedback.loss(xp, self.predict(xp, w), targets), axis=1)

    def penalty(self, xp: Any, w: Weights, start: Weights) -> Any:
        gaps = (xp.sum((w[name] - start[name]) ** 2, axis=(1, 2)) for name in start)
        return self.caution / 2 * sum(gaps)


CONTENT_WIDTH = 32


@dataclass(frozen=True, eq=False)
class ContentAxes(Stored):
    """The main axes of the items' attributes, text and triples. A vector is about 1 long."""

    tf_idf: TfIdf
    axes: Floats

    @classmethod
    def learn(cls, catalog: Catalog) -> "ContentAxes":
        from sklearn.utils.extmath import randomized_svd

        tf_idf = TfIdf.learn(catalog)
        content = _joined(tf_idf, catalog, np.arange(len(catalog)))
        axes = np.zeros((content.shape[1], CONTENT_WIDTH), np.float32)
        if content.count_nonzero():
            _, spreads, found = randomized_svd(content, CONTENT_WIDTH, random_state=0)
            axes[:, : len(found)] = found.T * (len(catalog) / np.square(spreads).sum()) ** 0.5
        return cls(tf_idf, axes)

    def vectors(self, catalog: Catalog, items: Ints) -> Floats:
        vectors: Floats = _joined(self.tf_idf, catalog, items) @ self.axes
        return vectors


def _joined(tf_idf: TfIdf, catalog: Catalog, items: Ints) -> sparse.csr_array:
    content = ItemContent.of(tf_idf, catalog, items)
    return sparse.hstack([content.terms, sparse.csr_array(content.text)], "csr", np.float32)


@dataclass(frozen=True)
class MfNetwork(BaselineNetwork):
    """FedMF (Chai and others 2020): matrix factorisation."""

    def interaction(self, xp: Any, w: Weights) -> Any:
        return dot(w["item"], w["user"])


@dataclass(frozen=True)
class NcfNetwork(BaselineNetwork):
    """FedNCF (Perifanis and Efraimidis 2022): a weighted dot product, beside a perceptron."""

    tables = ("item", "deep item")

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        width = self.width
        return {
            "product": np.zeros((1, width)),
            "of item": new_layer(rng, width, width),
            "of user": new_layer(rng, width, width),
            "hidden": new_layer(rng, width, width),
            "output": new_layer(rng, width, 1),
        }

    def private(self) -> Arrays:
        return super().private() | {"deep user": np.zeros((1, self.width), np.float32)}

    def interaction(self, xp: Any, w: Weights) -> Any:
        # A layer on a concatenation is the sum of a layer on each half.
        x = relu(linear(w["deep item"], w["of item"]) + linear(w["deep user"], w["of user"]))
        deep = linear(relu(linear(x, w["hidden"])), w["output"])
        return dot(w["item"], w["user"] * (1 + w["product"])) + deep


# How much the other two views count. An item's counts once for each example of it.
_USER_VIEW, _ITEM_VIEW = 5.0, 0.1
_NEW_ITEM_PENALTY = 0.1


@dataclass(frozen=True)
class MultiViewNetwork(MfNetwork):
    """FedMVMF (Flanagan and others 2020): the vectors also rebuild users' and items' attributes."""

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        return {
            "user view": np.zeros((self.width, inputs)),
            "item view": rng.normal(0, 0.1, (self.width, CONTENT_WIDTH)),
        }

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        described = xp.sum(w["attributes"], axis=(1, 2)) > 0
        of_user = xp.sum((w["user"] @ w["user view"] - w["attributes"]) ** 2, axis=(1, 2))
        of_items = xp.sum((w["item"] @ w["item view"] - w["content"]) ** 2, axis=2)
        views = _USER_VIEW * of_user * described + _ITEM_VIEW * xp.sum(weights * of_items, axis=1)
        return super().losses(xp, w, feedback, targets, weights) + views / 2

    def new_rows(self, layers: Arrays, content: Floats) -> Arrays:
        """The vector that rebuilds the new item's content best."""
        view = layers["item view"]
        gram = view @ view.T + _NEW_ITEM_PENALTY * np.eye(self.width)
        return {"item": np.linalg.solve(gram, view @ content.T).T}


_CROSSES = ("first cross", "second cross")
# Hundreds of private weights on a few examples need shorter steps than u does.
_DEEP_PACE = 0.1


@dataclass(frozen=True)
class DcnNetwork(BaselineNetwork):
    """FedDCN: a deep and cross network (Wang and others 2017), whose deep layers are private.

    A cross layer has a matrix, as in the second version. With a vector it can only rescale.
    """

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        both = 2 * self.width
        return {
            "attribute vectors": np.zeros((inputs, self.width)),
            "of content": new_layer(rng, CONTENT_WIDTH, self.width),
            **{name: new_layer(rng, both, both) for name in _CROSSES},
            "output": new_layer(rng, both, 1),
        }

    def private(self) -> Arrays:
        hidden = new_layer(np.random.default_rng(0), 2 * self.width, self.width)
        deep = {
            "hidden": hidden / _DEEP_PACE,
            "deep output": np.zeros((self.width + 1, 1), np.float32),
        }
        return super().private() | deep

    def interaction(self, xp: Any, w: Weights) -> Any:
        person = w["user"] + w["attributes"] @ w["attribute vectors"]
        thing = w["item"] + linear(w["content"], w["of content"])
        x = start = xp.concatenate([person + 0 * thing, thing + 0 * person], axis=2)
        for name in _CROSSES:
            x = start * linear(x, w[name]) + x
        hidden = relu(linear(start, _DEEP_PACE * w["hidden"]))
        return linear(x, w["output"]) + linear(hidden, _DEEP_PACE * w["deep output"])


@dataclass(frozen=True)
class WideAndDeepNetwork(BaselineNetwork):
    """FedWDR: wide and deep (Cheng and others 2016). Its wide part is attributes × content."""

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        width = self.width
        return {
            "attribute crosses": np.zeros((inputs + 1, CONTENT_WIDTH)),
            "attribute vectors": np.zeros((inputs, width)),
            "of content": new_layer(rng, CONTENT_WIDTH, width),
            "of item": new_layer(rng, width, 2 * width),
            "of user": new_layer(rng, width, 2 * width),
            "hidden": new_layer(rng, 2 * width, width),
            "output": new_layer(rng, width, 1),
        }

    def interaction(self, xp: Any, w: Weights) -> Any:
        wide = dot(w["content"], linear(w["attributes"], w["attribute crosses"]))
        person = w["user"] + w["attributes"] @ w["attribute vectors"]
        thing = w["item"] + linear(w["content"], w["of content"])
        x = relu(linear(thing, w["of item"]) + linear(person, w["of user"]))
        return wide + linear(relu(linear(x, w["hidden"])), w["output"])


@dataclass(frozen=True)
class PairwiseNetwork(BaselineNetwork):
    """FedPPR: pairwise preference regression (Park and Chu 2009), from attributes to content."""

    tables = ()

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        return {"attribute map": np.zeros((inputs + 1, CONTENT_WIDTH))}

    def private(self) -> Arrays:
        return {}

    def interaction(self, xp: Any, w: Weights) -> Any:
        return dot(w["content"], linear(w["attributes"], w["attribute map"]))

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        """The squared errors of all pairs' differences, over n, are those about the mean error.

        Pairs say nothing of the level of ratings, so the mean error counts as one more example.
        """
        errors = weights * (self.predict(xp, w) - targets)
        level = xp.sum(errors, axis=1) / (xp.sum(weights, axis=1) + 1e-9)
        return (xp.sum(weights * (errors - level[:, None]) ** 2, axis=1) + level**2) / 2


_ALIGNMENT, _PENALTY = 0.02, 1.0


@dataclass(frozen=True)
class AlignedNetwork(BaselineNetwork):
    """Item-aligned federation (Zhang and others 2024), which IFedNCF and IPFedRec share.

    The server fits a layer from items' content to their rows. Clients pull their rows toward its
    output, and a new item's rows are its output.
    """

    def on_server(self, shared: Arrays, content: Floats) -> Arrays:
        inputs = np.pad(content, ((0, 0), (0, 1)), constant_values=1)
        gram = inputs.T @ inputs + _PENALTY * np.eye(inputs.shape[1])
        names = (*self.tables, ITEM_BIAS)
        return {f"to {name}": np.linalg.solve(gram, inputs.T @ shared[name]) for name in names}

    def new_rows(self, layers: Arrays, content: Floats) -> Arrays:
        return {name: linear(content, layers[f"to {name}"]) for name in (*self.tables, ITEM_BIAS)}

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        gaps = sum((w[name] - linear(w["content"], w[f"to {name}"])) ** 2 for name in self.tables)
        alignment = _ALIGNMENT / 2 * xp.sum(weights * xp.sum(gaps, axis=2), axis=1)
        return super().losses(xp, w, feedback, targets, weights) + alignment


@dataclass(frozen=True)
class AlignedNcfNetwork(AlignedNetwork, NcfNetwork):
    """IFedNCF (Zhang and others 2024): FedNCF, with its item tables aligned to content."""


@dataclass(frozen=True)
class ScoringLayerNetwork(AlignedNetwork):
    """IPFedRec (Zhang and others 2024): a private scoring layer on items aligned to content."""

    def private(self) -> Arrays:
        return {"scoring": new_layer(np.random.default_rng(0), self.width, 1)}

    def interaction(self, xp: Any, w: Weights) -> Any:
        return linear(w["item"], w["scoring"])
