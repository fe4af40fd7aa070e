"""The settings of the network."""

from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.memory import Need
from newcomer.training.schedule import GradientModel


class SageModel(GradientModel):
    places_new_items = True
    reads_text = True

    steps: int = Field(800, ge=1, description="The most gradient steps to take")
    learning_rate: float = Field(0.01, gt=0, description="Adam's step size")
    size: int = Field(64, ge=1, le=1024, description="The length of each vector")
    layers: int = Field(2, ge=1, le=4, description="Convolutions, each a hop further")
    neighbours: int = Field(10, ge=1, description="Neighbours that a node reads in training")
    batch: int = Field(4096, ge=32, description="Pairs of items in each step")

    def memory(self, dataset: Dataset) -> Need:
        return Need(8 * self.size * self.layers * len(dataset.catalog), "Lower the setting size.")
