"""How an evaluation is to be run."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from newcomer.core.errors import InputError
from newcomer.core.model import Task


class Plan(BaseModel):
    """Without a `cold_share`, the protocol chooses. The verdict is taken at the first `k`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    task: Task = "ranking"
    protocol: str = "cold"
    split: Literal["users", "time"] = "users"
    cold_share: float | None = Field(None, gt=0, lt=1)
    repeats: bool = False
    seed: int = Field(0, ge=0, lt=2**32)
    k: tuple[Annotated[int, Field(ge=1, lt=2**31)], ...] = Field((20,), min_length=1)

    @classmethod
    def of(cls, **choices: object) -> "Plan":
        try:
            return cls.model_validate(choices)
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0]).replace("_", "-")
            raise InputError(f"{option} cannot be {first['input']!r}", f"{first['msg']}.") from None

    @property
    def headline(self) -> str:
        """The metric that the verdict and the breakdowns use."""
        return "rmse" if self.task == "rating" else f"ndcg@{self.k[0]}"
