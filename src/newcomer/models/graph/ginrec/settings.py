"""GInRec's settings, and its two recipes: as published, and by cold-start episodes."""

from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field, model_validator

from newcomer.core.model import Between
from newcomer.models.graph.layers import Aggregator, Gate
from newcomer.training.run import GradientModel


class GInRecRecipe(NamedTuple):
    """What no setting changes. The defaults are the paper's."""

    episodes: bool = False  # Softmax for people and items taken as new, in place of BPR.
    ids: bool = False  # A node seen in training learns an id embedding.
    joins_start: bool = False  # Equation 4 has layer 0, so that an item with no edge has a vector.
    by_relation: bool = False  # A mean for each relation, so that 80 links cannot drown one genre.
    deep_facts: bool = True  # Every layer follows triples and attributes, and not the first alone.
    blank_people: bool = True  # People start at zero, and not from their degrees.
    leaves: bool = True  # Neighbours that have no text and no other edge send messages too.
    words: int = 0  # How many words of each text become edges.
    recent: tuple[int, ...] = ()  # The latest likes, this many, have a relation of their own.
    text_width: int | None = None  # Principal axes kept of the sentence vectors.
    feature_decay: float = 0  # More L2 on the encoder's input, or it tells old items by their text.


_EPISODIC = GInRecRecipe(
    episodes=True,
    ids=True,
    joins_start=True,
    by_relation=True,
    deep_facts=False,
    blank_people=False,
    leaves=False,
    words=12,
    recent=(2, 8),
    text_width=32,
    feature_decay=0.02,
)
_PAPER_SETTINGS = {
    "width": 32,
    "layers": 3,
    "aggregator": "lightgcn",
    "neighbours": 10,
    "dropout": 0.06,
    "weight_decay": 3e-6,
    "learning_rate": 3e-4,
    "steps": 10_000,
    "check_every": 100,
    "patience": 10,
}


class GInRecSettings(GradientModel):
    """The defaults are those of the episodic recipe. `recipe=paper` brings its own."""

    search: ClassVar = {
        "learning_rate": Between(1e-4, 0.03),
        "reconstruction": Between(1e-5, 2),
        "weight_decay": Between(1e-8, 0.01),
        "dropout": Between(0.0, 0.5, log=False),
        "aggregator": ["lightgcn", "gcn", "graphsage", "bi-interaction"],
    }

    recipe: Literal["rehearsal", "paper"] = Field(
        "rehearsal", description="Train on cold-start episodes, or as published"
    )
    width: int = Field(64, ge=1, le=1024, description="The size of a node's vector in each layer")
    layers: int = Field(2, ge=1, le=8, description="How many edges away a node can see")
    aggregator: Aggregator = Field("graphsage", description="How a node takes in its message")
    gate: Gate = Field("concatenation", description="What weighs an edge")
    relations: bool = Field(True, description="A gate for each relation, and not one for all")
    knowledge: bool = Field(True, description="Use triples and attributes, and not likes alone")
    neighbours: int = Field(6, ge=1, description="Edges sampled for each mean in training")
    batch: int = Field(1024, ge=1, le=65_536, description="Episodes or BPR triples in a batch")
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
            return _PAPER_SETTINGS | given
        return given

    @property
    def plan(self) -> GInRecRecipe:
        return GInRecRecipe() if self.recipe == "paper" else _EPISODIC
