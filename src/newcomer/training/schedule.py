"""Settings shared by every model that learns by gradient steps."""

from pydantic import Field

from newcomer.core.model import Model


class GradientModel(Model):
    steps: int = Field(1000, ge=1, description="The most gradient steps to take")
    seconds: float | None = Field(
        None, gt=0, description="The most processor time to train for; makes a fit unrepeatable"
    )
    learning_rate: float = Field(1e-3, gt=0, description="Adam's step size")
    check_every: int = Field(50, ge=1, description="Steps between two validations")
    patience: int = Field(5, ge=1, description="Validations without a gain before stopping")
