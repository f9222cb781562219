"""The settings of a training run, which its checkpoint keeps."""

import pydantic
from pydantic import Field


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    iterations: int = Field(200, ge=1)
    seed: int = Field(0, ge=0)
    validate_every: int = Field(10, ge=1)  # iterations
    validation_seeds: int = Field(2, ge=1, le=1000)

    # An iteration plays as many episodes of a scenario as it takes to reach this many vehicles.
    vehicles_per_batch: int = Field(400, ge=1)
    decisions_per_batch: int = Field(40_000, ge=1)  # at most this many of theirs are learned from
    minibatch: int = Field(2048, ge=1)
    epochs: int = Field(2, ge=1)
    learning_rate: float = Field(3e-3, gt=0)  # falls linearly to zero, as does the entropy bonus
    entropy_bonus: float = Field(0.01, ge=0)
    clip: float = Field(0.2, gt=0)

    # Decisions come at uneven times, so gamma and lambda are given as the times over which they
    # fall to 1 / e.
    discount_s: float = Field(14_400.0, gt=0)
    trace_s: float = Field(2400.0, gt=0)
    backup_s: float = Field(5400.0, gt=0)  # see learning/credit.py
