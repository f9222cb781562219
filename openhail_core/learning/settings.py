"""The settings of a training run, and which seeds it may use."""

from typing import Any

import pydantic

from openhail_core.controllers.planning.training_settings import Settings
from openhail_core.errors import ScenarioError

# Seeds below a million are never trained or validated on, so they are free for reporting.
FIRST_VALIDATION_SEED = 1_000_000
FIRST_TRAINING_SEED = 2**32


def make_settings(**keys: Any) -> Settings:
    try:
        return Settings(**keys)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise ScenarioError(f"{first['loc'][0]} is {first['input']!r}: {first['msg']}.") from None
