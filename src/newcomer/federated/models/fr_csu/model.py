"""FR-CSU's settings."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Between
from newcomer.core.scorer import Scorer
from newcomer.federated.models.base import PUBLISHED_ROUNDS, FederatedModel, PublicInfo, Rounds
from newcomer.federated.models.fr_csu.cold import ColdClient
from newcomer.federated.models.fr_csu.earlier import EarlierModel
from newcomer.federated.models.spending import NOTHING_SPENT
from newcomer.training.run import PLAIN_RUN, Run, tensors_on

if TYPE_CHECKING:
    from newcomer.federated.engine.client import LocalTask, Mechanism
    from newcomer.federated.engine.server import Server
    from newcomer.recommender.recommender import Recommender

# By import path, because training needs PyTorch and a cold client does not.
_RECIPES = {
    "paper": "paper:PaperRecipe",
    "rating": "ratings:RatingRecipe",
    "ranking": "clicks:ClickRecipe",
}
_PUBLISHED_SHARE = 0.1
# A node's traffic goes by the rounds, and hardly by its clients. So there are few, large rounds.
ROUNDS, _CONTINUED_ROUNDS = 50, 10
# A run that continues another has its settings, but for these.
_OF_ONE_RUN = {
    "rounds",
    "share",
    "learning_rate",
    "seed",
    "laplace",
    *FederatedModel.only_simulated,
}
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

    rounds: int = Field(ROUNDS, ge=1, le=1_000_000, description="Rounds of training")
    share: float | None = Field(
        None, gt=0, le=1, description="Of the clients, in each round; none: as suits the rounds"
    )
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

    @model_validator(mode="before")
    @classmethod
    def _with_the_recipe_s_rounds(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("recipe") == "paper":
            return {"rounds": PUBLISHED_ROUNDS} | given
        return given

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

    def train(
        self, public: PublicInfo, server: "Server", earlier: EarlierModel | None = None
    ) -> Rounds:
        yield from self._recipe(public).train(server, earlier)

    def fit(
        self, dataset: Dataset, run: Run = PLAIN_RUN, start_from: "Recommender | None" = None
    ) -> ColdClient:
        """To start from a model, these settings must be from `continuing`."""
        from newcomer.federated.engine.server import Server

        public = self.public(dataset)
        earlier = None if start_from is None else EarlierModel.of(start_from)
        spent = (self.epsilon and earlier and earlier.spending) or NOTHING_SPENT
        with tensors_on(run.device):
            server = Server(self.simulator(public, dataset, spent))
            client = self._finished(self.train(public, server, earlier))
        assert isinstance(client, ColdClient)
        spending = self._spending(server.population, spent) if self.epsilon else None
        return replace(client, spending=spending)

    def shaped_like(self, earlier: EarlierModel) -> "FrCsu":
        """With the earlier model's settings, where these give none."""
        given, fixed = self.model_dump(exclude_unset=True), earlier.fixed_settings()
        for name, value in fixed.items():
            if given.get(name) not in (None, value):
                cause = f"the earlier model has {name}={value}, which cannot become {given[name]}"
                raise InputError(cause, "Leave that out, or leave out --from, to train afresh.")
        kept = earlier.settings.model_dump(exclude=_OF_ONE_RUN)
        return FrCsu.model_validate({"rounds": _CONTINUED_ROUNDS} | kept | given | fixed)

    def continuing(self, start_from: "Recommender") -> "FrCsu":
        """The settings for a `fit` from that model. Their ε is the total of all its runs."""
        earlier = EarlierModel.of(start_from)
        model = self.shaped_like(earlier)
        if self.epsilon is None:
            if (had := earlier.settings.epsilon) and "epsilon" not in self.model_fields_set:
                cause = f"the earlier model protects its users, with epsilon {had:g}"
                cure = "Give a larger epsilon, as the total for all its runs, or epsilon=none."
                raise InputError(cause, cure)
            return model
        spent = earlier.budget()
        spent.left_of(self.epsilon)
        if self.trust == "nobody" and earlier.settings.trust != "nobody":
            cure = "Leave out trust, or leave out --from, to train afresh."
            raise InputError("the earlier model was not trained with trust=nobody", cure)
        is_given = "delta" in self.model_fields_set
        return model if is_given else model.model_copy(update={"delta": spent.next_delta})

    def adjusted(self, scorer: Scorer) -> ColdClient:
        assert isinstance(scorer, ColdClient)
        return replace(
            scorer, gamma=self.gamma, uses_mapping=self.mapping, uses_prototype=self.prototype
        )

    def guarantee(self) -> str:
        partial = " The Laplace noise does not cover the item table." if self.laplace else ""
        return super().guarantee() + partial

    def share_of(self, population: int) -> float:
        if self.share or self.recipe == "paper":
            return self.share or _PUBLISHED_SHARE
        larger = PUBLISHED_ROUNDS / min(max(self.rounds, ROUNDS), PUBLISHED_ROUNDS)
        return min(larger * super().share_of(population), 1.0)

    def privacy(self, population: int) -> "Mechanism":
        from newcomer.federated.privacy.mechanisms import Laplace

        if self.laplace is None:
            return super().privacy(population)
        return Laplace(self.laplace, self.clip or _LAPLACE_CLIPS[self.sends], prefix=self.sends)

    def _recipe(self, public: PublicInfo) -> Any:
        path = _RECIPES["paper" if self.recipe == "paper" else self.task]
        return resolve_name(f"{__package__}.{path}")(self, public)
