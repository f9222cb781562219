"""A scenario: its keys, and what follows from them and its city."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pydantic import PrivateAttr

from openhail_core.scenario import geography_hook
from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.keys import ScenarioKeys
from openhail_core.scenario.layout import Layout, build_layout, pinned_keys

if TYPE_CHECKING:
    from openhail_core.geography.geography import Geography

# Raised when a correction changes the course of an episode. Version 1 showed only the last of the
# requests of one instant, and sampled a replayed trip's ends without regard to its distance.
RULES_VERSION = 3


class Scenario(ScenarioKeys):
    """Validated, frozen settings. Make one with `load_scenario`."""

    _rules_version: int = PrivateAttr(default=RULES_VERSION)

    @property
    def rules_version(self) -> int:
        return self._rules_version

    def under_rules(self, version: int) -> Self:
        """Return a copy that runs as an earlier release did, to resume its journals."""
        copy = self.model_copy()
        copy._rules_version = version
        return copy

    @cached_property
    def layout(self) -> Layout:
        """What is the same in every episode, as arrays."""
        return build_layout(self, self._rules_version)

    @cached_property
    def geography(self) -> "Geography":
        """The zones, the engine's travel times and distances, and the demand to expect."""
        return geography_hook.make_geography(self)

    @property
    def is_city_here(self) -> bool:
        """False for a scenario from a server that alone has its city."""
        return not self.city or bool(self._city_folder) or self.city in bundled_cities()

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of request slots, vehicles and locations: M, N and D."""
        return self.decisions.request_slots, self.fleet.vehicles, len(self.layout.posts)

    def pinned(self) -> "Scenario":
        """Return a scenario with the same episodes whose `layout` does not need the city."""
        scenario = Scenario.model_validate(pinned_keys(self, self.layout))
        scenario._city_folder, scenario._streets = self._city_folder, self._streets
        scenario._rules_version = self._rules_version
        return scenario

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update)
        copy.__dict__.pop("layout", None)
        copy.__dict__.pop("geography", None)
        return copy

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        # Frozen, so a copy of an env can share its layout and the engine's tables.
        return self
