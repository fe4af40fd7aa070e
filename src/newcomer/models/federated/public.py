"""What the server knows before any client speaks."""

from dataclasses import dataclass

from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Task
from newcomer.models.federated.attributes import Hashing
from newcomer.models.federated.examples import Clicks, Feedback, Ratings


@dataclass(frozen=True, eq=False)
class Public:
    """The catalog, the rating scale, and the names and kinds of the users' attribute columns."""

    catalog: Catalog
    feedback: Feedback
    hashing: Hashing

    @classmethod
    def of(cls, dataset: Dataset, task: Task, *, private: bool = False) -> "Public":
        """A `private` run does not know the kinds, since one user's cell can change a column's."""
        hashing = Hashing.of(dataset.profiles.attributes, mixed=private)
        if task == "ranking":
            return cls(dataset.catalog, Clicks(len(dataset.catalog)), hashing)
        if dataset.scale is None:
            raise InputError("there are no ratings to learn from", "Add a column named 'rating'.")
        return cls(dataset.catalog, Ratings(dataset.scale), hashing)
