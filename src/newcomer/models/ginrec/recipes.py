"""The two ways to build and train the network: as published, and by rehearsing newcomers."""

from typing import Literal, NamedTuple

RecipeName = Literal["rehearsal", "paper"]


class Recipe(NamedTuple):
    rehearses: bool  # Softmax for hidden people and items, in place of BPR for known ones.
    identities: bool  # A node seen in training learns an offset of its own.
    joins_start: bool  # Layer 0 is part of equation 4, so that an item with no edge has a vector.
    by_relation: bool  # A mean for each relation, so that 80 links cannot drown one genre.
    deep_facts: bool  # Every layer follows triples and attributes, and not the first alone.
    blank_people: bool  # People start at zero, and not from their degrees.
    leaves: bool  # A node hears from neighbours that have no text and no other edge.
    words: int  # How many words of each text become edges.
    recent: tuple[int, ...]  # The latest likes, this many, have a relation of their own.
    text_width: int | None  # Principal axes kept of the sentence vectors.
    feature_decay: float  # More L2 on the encoder's input, or it tells old items by their text.
    settings: dict[str, object]  # Defaults that differ from those of `GInRec`.


RECIPES: dict[RecipeName, Recipe] = {
    "rehearsal": Recipe(
        rehearses=True,
        identities=True,
        joins_start=True,
        by_relation=True,
        deep_facts=False,
        blank_people=False,
        leaves=False,
        words=12,
        recent=(2, 8),
        text_width=32,
        feature_decay=0.02,
        settings={},
    ),
    "paper": Recipe(
        rehearses=False,
        identities=False,
        joins_start=False,
        by_relation=False,
        deep_facts=True,
        blank_people=True,
        leaves=True,
        words=0,
        recent=(),
        text_width=None,
        feature_decay=0.0,
        settings={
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
        },
    ),
}
