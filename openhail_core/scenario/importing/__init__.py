"""Turning trip records, zones and charging stations into a city folder. Needs the `data` extra."""

from openhail_core.errors import import_extra

for _library in ("duckdb", "pyogrio", "pyproj", "shapely"):
    import_extra(_library, "data")

from openhail_core.scenario.importing.options import ImportOptions, PortPower  # noqa: E402
from openhail_core.scenario.importing.stations import import_stations  # noqa: E402
from openhail_core.scenario.importing.trips import import_trips  # noqa: E402

__all__ = ["ImportOptions", "PortPower", "import_stations", "import_trips"]
