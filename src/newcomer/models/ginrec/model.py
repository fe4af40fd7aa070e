"""GInRec's settings."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, model_validator

from newcomer.core.dataset import Dataset
from newcomer.core.errors import warn
from newcomer.core.memory import Need
from newcomer.core.model import Between
from newcomer.graph.aggregators import Aggregator
from newcomer.graph.gates import Gate
from newcomer.models.content import ContentScorer
from newcomer.models.ginrec.recipes import RECIPES, RecipeName
from newcomer.models.ginrec.scorer import GInRecScorer
from newcomer.training.run import PLAIN_RUN, DeviceModel, Run
from newcomer.training.schedule import GradientModel

# With nothing to learn from, being the most liked item is worth this much of a cosine.
_POPULARITY = 0.05
# Propagating over the whole graph holds so many vectors for each node, beside one for each layer.
_TABLES, _EDGE_BYTES = 10, 60


class GInRec(GradientModel, DeviceModel):
    """The defaults are those of the recipe `rehearsal`. `recipe=paper` brings its own."""

    name = "ginrec"
    places_new_items = True
    reads_user_attributes = True
    reads_text = True
    scales_out = True
    search: ClassVar = {
        "learning_rate": Between(1e-4, 0.03),
        "reconstruction": Between(1e-5, 2),
        "weight_decay": Between(1e-8, 0.01),
        "dropout": Between(0.0, 0.5, log=False),
        "aggregator": ["lightgcn", "gcn", "graphsage", "bi-interaction"],
    }

    recipe: RecipeName = Field("rehearsal", description="Rehearse newcomers, or train as published")
    width: int = Field(64, ge=1, le=1024, description="The size of a node's vector in each layer")
    layers: int = Field(2, ge=1, le=8, description="How many edges away a node can see")
    aggregator: Aggregator = Field("graphsage", description="How a node takes in its message")
    gate: Gate = Field("concatenation", description="What weighs an edge")
    relations: bool = Field(True, description="A gate for each relation, and not one for all")
    knowledge: bool = Field(True, description="Use triples and attributes, and not likes alone")
    neighbours: int = Field(6, ge=1, description="Edges sampled for each mean in training")
    batch: int = Field(1024, ge=1, le=65_536, description="Rehearsals or BPR triples in a batch")
    batches: int | None = Field(
        None, ge=1, le=65_536, description="Batches in a step; none: one for each process"
    )
    dropout: float = Field(0.15, ge=0, lt=1, description="The share of a layer's input dropped")
    weight_decay: float = Field(1e-5, ge=0, description="γ, the weight of the L2 penalty")
    reconstruction: float = Field(0.1, ge=0, description="λ, the weight of the autoencoder's loss")
    steps: int = Field(1200, ge=1, description="The most gradient steps to take")
    learning_rate: float = Field(8e-3, gt=0, description="Adam's step size")

    @model_validator(mode="before")
    @classmethod
    def _with_the_recipe_s_defaults(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("recipe") == "paper":
            return RECIPES["paper"].settings | given
        return given

    def memory(self, dataset: Dataset) -> Need:
        catalog = dataset.catalog
        nodes = len(catalog) + len(catalog.entities) + len(dataset.users)
        edges = 2 * (len(dataset.profiles.likes.items) + self.knowledge * len(catalog.triples))
        vectors = nodes * self.width * (self.layers + _TABLES)
        return Need(4 * vectors + _EDGE_BYTES * edges, "Lower the settings width and layers.")

    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> GInRecScorer | ContentScorer:
        if (dataset.profiles.likes.lengths >= 2).any():
            from newcomer.models.ginrec.fitting import fit

            return fit(self, dataset, run)

        warn("Nobody has two likes to learn from, so lists go by content and popularity alone.")
        counts = np.append(dataset.like_counts(), 0).astype(np.float32)
        prior = _POPULARITY * counts / max(counts.max(), 1)
        return replace(ContentScorer.of(dataset.catalog), prior=prior)
