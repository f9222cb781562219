"""A design study's keys, and the file that holds them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from openhail_core.design.figures import Costs, Limits, check_figure
from openhail_core.errors import ScenarioError
from openhail_core.experiments.config import Entrant, Keys, explain
from openhail_core.experiments.config_files import ConfigFiles, ConfigSource
from openhail_core.scenario import quantities as q
from openhail_core.scenario.spelling import SCENARIO_TEXT_KEYS, Dialect

_DIALECT = Dialect(
    SCENARIO_TEXT_KEYS | {"label", "scenario", "controller"},
    lambda key: len(key) > 2 and key[:2] == ("controller", "options"),
)
_FILES = ConfigFiles("study", "designs", _DIALECT, "choose: {fleet.vehicles: [50, 80]}")


class Config(Keys):
    version: Literal[1] = 1
    name: str = "design"
    description: str = ""
    scenario: Any = "manhattan-100"
    controller: Entrant = Entrant(name="planner")
    choose: Annotated[dict[str, Any], Field(min_length=1)]
    costs_per_day: Costs = Costs()
    require: dict[str, Limits] = Field(default_factory=dict)
    minimise: str | None = None
    maximise: str | None = None
    seed: Annotated[int, Field(ge=0, le=10**9), q.NOT_A_FLAG] = 0
    episodes: Annotated[int, Field(ge=10, le=200_000), q.NOT_A_FLAG] | None = None

    @field_validator("controller", mode="before")
    @classmethod
    def _take_bare_name(cls, entry: Any) -> Any:
        return {"name": entry} if isinstance(entry, str) else entry

    @field_validator("costs_per_day", "require", mode="before")
    @classmethod
    def _take_empty_section(cls, keys: Any) -> Any:
        return {} if keys is None else keys

    @property
    def objective(self) -> str:
        return self.maximise or self.minimise or "cost_per_trip"


def bundled_studies() -> dict[str, Path]:
    return _FILES.bundled()


def load_config(source: ConfigSource, changes: Mapping[str, Any]) -> tuple[Config, Path]:
    """Return the study with some keys replaced, and the folder where its paths start."""
    keys, folder = _FILES.load(source)
    try:
        config = Config.model_validate(keys | dict(changes))
    except ValidationError as error:
        sections: dict[str, Any] = {
            "controller": Entrant,
            "costs_per_day": Costs,
            "require": Limits,
        }
        raise ScenarioError(explain(error, "a design study", Config, sections)) from None
    if config.minimise and config.maximise:
        raise ScenarioError("The study has both minimise and maximise. Remove one.")
    check_figure("maximise" if config.maximise else "minimise", config.objective)
    for figure, limits in config.require.items():
        check_figure("require", figure)
        limits.check(figure)
    return config, folder
