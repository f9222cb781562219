"""An experiment's keys, and the file that holds them."""

import difflib
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import to_jsonable_python

from openhail_core.errors import ScenarioError
from openhail_core.experiments.config_files import ConfigFiles, ConfigSource
from openhail_core.scenario import quantities as q
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.spelling import SCENARIO_TEXT_KEYS, Dialect, KeyPath

MOST_EPISODES = 200_000
_TEXT_KEYS = SCENARIO_TEXT_KEYS | {"label", "baseline", "scenario", "controllers"}
Seed = Annotated[int, Field(ge=0, lt=2**63), q.NOT_A_FLAG]


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Entrant(Keys):
    """A controller as `make_controller` takes it, and its label in the results."""

    name: str
    label: str = ""
    options: dict[str, Annotated[Any, AfterValidator(to_jsonable_python)]] = {}

    @property
    def shown(self) -> str:
        options = ", ".join(f"{key}={value}" for key, value in self.options.items())
        return self.label or (f"{self.name} ({options})" if options else self.name)


class SeedRange(Keys):
    first: Seed = 1
    count: Annotated[int, Field(ge=1, le=MOST_EPISODES), q.NOT_A_FLAG]


class Config(Keys):
    version: Literal[1] = 1
    name: str = "experiment"
    description: str = ""
    scenario: Any = "manhattan-100"
    controllers: Annotated[list[Entrant], Field(min_length=1)]
    baseline: str | None = None
    seeds: Annotated[list[Seed], Field(min_length=1)] | SeedRange = SeedRange(count=5)
    vary: dict[str, Any] = {}
    stepped: bool = False
    bound: bool = False
    key_figures: bool = False
    timeout_s: q.Period | None = None

    @field_validator("controllers", mode="before")
    @classmethod
    def _take_bare_names(cls, entries: Any) -> Any:
        entries = entries if isinstance(entries, list | tuple) else [entries]
        return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]

    @field_validator("vary", mode="before")
    @classmethod
    def _take_empty_section(cls, axes: Any) -> Any:
        return {} if axes is None else axes

    @property
    def seed_list(self) -> list[int]:
        if isinstance(self.seeds, SeedRange):
            return list(range(self.seeds.first, self.seeds.first + self.seeds.count))
        return self.seeds

    @property
    def labels(self) -> list[str]:
        return [entrant.shown for entrant in self.controllers]


def bundled_experiments() -> dict[str, Path]:
    return _FILES.bundled()


def load_config(source: ConfigSource, changes: Mapping[str, Any]) -> tuple[Config, Path]:
    """Return the experiment with some keys replaced, and the folder where its paths start."""
    keys, folder = _FILES.load(source)
    if (base := keys.pop("extends", None)) is not None:
        keys = _bundled_keys(base) | keys
    try:
        config = Config.model_validate(keys | dict(changes))
    except ValidationError as error:
        raise ScenarioError(
            explain(error, "an experiment", Config, {"controllers": Entrant})
        ) from None
    refuse_repeats("controllers", config.labels, "Give each its own label.")
    refuse_repeats("seeds", config.seed_list, "Remove one.")
    if config.baseline not in (None, *config.labels):
        raise ScenarioError(
            f"baseline is {config.baseline!r}. Choose from: {', '.join(config.labels)}."
        )
    return config, folder


def refuse_repeats(key: str, values: Iterable[object], remedy: str) -> None:
    for value, count in Counter(values).most_common(1):
        if count > 1:
            raise ScenarioError(f"{key} holds {value!r} more than once. {remedy}")


def _bundled_keys(name: Any) -> dict[str, Any]:
    if not isinstance(name, str) or name not in bundled_experiments():
        raise ScenarioError(
            f"extends is {reprlib.repr(name)}, which is not a bundled experiment. Choose from: "
            f"{', '.join(bundled_experiments())}. A scenario goes under the key scenario."
        )
    keys = _FILES.read(bundled_experiments()[name])
    base = keys.pop("extends", None)
    return (_bundled_keys(base) if base else {}) | keys


def _is_own_word(path: KeyPath) -> bool:
    """Users name a controller's options, and an axis of labels and its labels."""
    match path:
        case ("controllers", "options", _, *_):
            return True
        case ("vary", axis, _):
            return _is_own_word(("vary", axis))
        case ("vary", axis):
            return axis.partition(".")[0].strip().lower() not in Scenario.model_fields
    return False


_FILES = ConfigFiles(
    "experiment", "experiments", Dialect(_TEXT_KEYS, _is_own_word), "controllers: [nearest, random]"
)


def explain(
    error: ValidationError,
    what: str,
    model: type[BaseModel],
    sections: Mapping[Any, type[BaseModel]],
) -> str:
    """Word a fault in the keys of `what`, such as "an experiment". `sections` have their own."""
    # A misspelt key explains a missing one.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    section, value = fault["loc"][0], reprlib.repr(fault["input"])
    if section == "seeds" and section in model.model_fields:
        return (
            f"seeds cannot take {value}. List whole numbers, 0 or more, like [1, 2, 3], or give "
            f"a range of at most {MOST_EPISODES:,}, like {{first: 1, count: 30}}."
        )
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = list(sections.get(section, model).model_fields)
        close = difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
        return f"{key} is not a key of {what}. {hint}"
    if fault["type"] == "missing":
        return f"{key} is missing, but {what} needs it. Add it."
    if fault["type"] == "model_type" and section in sections:
        return f"{key} is {value}. Give some of: {', '.join(sections[section].model_fields)}."
    return f"{key} is {value}. {fault['msg']}."
