"""FR-CSU's settings."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from newcomer.core.model import Between
from newcomer.core.scorer import Scorer
from newcomer.federated.models.base import FederatedModel, PublicInfo, Rounds
from newcomer.federated.models.fr_csu.cold import ColdClient

if TYPE_CHECKING:
    from newcomer.federated.engine.client import LocalTask, Mechanism
    from newcomer.federated.engine.server import Server

# By import path, because training needs PyTorch and a cold client does not.
_RECIPES = {
    "paper": "paper:PaperRecipe",
    "rating": "ratings:RatingRecipe",
    "ranking": "clicks:ClickRecipe",
}
_PUBLISHED_SHARE = 0.1
# The noise on P adds up over the rounds, and with a longer clip it swamps the loss.
_LAPLACE_CLIPS = {"prototype": 0.01, "user": 1.0}


class FrCsu(FederatedModel):
    name = "fr-csu"
    places_new_items = True
    reads_user_attributes = True
    reads_text = True
    only_simulated = (*FederatedModel.only_simulated, "laplace", "sends")
    adjustable = ("gamma", "mapping", "prototype")
    search: ClassVar = {
        "learning_rate": Between(0.005, 0.1),
        "penalty": Between(0.2, 5.0),
        "alpha": Between(0.1, 5.0),
        "beta": Between(0.3, 3.0),
    }

    recipe: Literal["default", "paper"] = Field("default", description="Ours, or as published")
    width: int | None = Field(
        None, ge=1, le=1024, description="d, the length of a vector; none: as suits the task"
    )
    factors: int | None = Field(
        None, ge=0, le=1024, description="The same, for ranking's squared loss; 0 leaves it out"
    )
    learning_rate: float | None = Field(
        None, gt=0, description="Adam's first step size; none: as suits the task"
    )
    penalty: float = Field(1.0, ge=1e-6, le=1e6, description="L2, as a multiple of the usual")
    alpha: float = Field(1.0, ge=0, le=1e6, description="α of equation 5, as a multiple likewise")
    beta: float = Field(1.0, ge=0, le=1e6, description="β of equation 5, as a multiple likewise")
    gamma: float = Field(1.0, ge=0, le=100, description="γ, the weight of the transferred score")
    mapping: bool = Field(True, description="A cold client fits M")
    prototype: bool = Field(True, description="A cold client uses P")
    laplace: float | None = Field(
        None, gt=0, description="The ε of the paper's Laplace noise, spent on each upload"
    )
    sends: Literal["prototype", "user"] = Field(
        "prototype", description="What tells of a client's taste; user is for comparison only"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.laplace and self.epsilon:
            raise ValueError("Give epsilon or laplace, not both")
        if self.sends == "user" and (self.recipe != "paper" or self.epsilon):
            raise ValueError("sends=user needs recipe=paper, and cannot keep within an epsilon")
        return self

    @property
    def adds_noise(self) -> bool:
        return super().adds_noise or self.laplace is not None

    def local_tasks(self, public: PublicInfo) -> dict[str, "LocalTask"]:
        return dict(self._recipe(public).local_tasks())

    def train(self, public: PublicInfo, server: "Server") -> Rounds:
        yield from self._recipe(public).train(server)

    def adjusted(self, scorer: Scorer) -> ColdClient:
        assert isinstance(scorer, ColdClient)
        return replace(
            scorer, gamma=self.gamma, uses_mapping=self.mapping, uses_prototype=self.prototype
        )

    def guarantee(self) -> str:
        partial = " The Laplace noise does not cover the item table." if self.laplace else ""
        return super().guarantee() + partial

    def share_of(self, population: int) -> float:
        published = self.recipe == "paper" and self.share is None
        return _PUBLISHED_SHARE if published else super().share_of(population)

    def privacy(self, population: int) -> "Mechanism":
        from newcomer.federated.privacy.mechanisms import Laplace

        if self.laplace is None:
            return super().privacy(population)
        return Laplace(self.laplace, self.clip or _LAPLACE_CLIPS[self.sends], prefix=self.sends)

    def _recipe(self, public: PublicInfo) -> Any:
        path = _RECIPES["paper" if self.recipe == "paper" else self.task]
        return resolve_name(f"{__package__}.{path}")(self, public)
