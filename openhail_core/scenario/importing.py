"""The names of `openhail_core.importing`, where the first release offered them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from openhail_core.importing import ImportOptions, PortPower, import_stations, import_trips

__all__ = ["ImportOptions", "PortPower", "import_stations", "import_trips"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because the importers build on this package.
    if name in __all__:
        return getattr(importlib.import_module("openhail_core.importing"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
