"""Turning trips, zones, stations and streets into a city folder. Needs the `data` extra."""

from openhail_core.errors import import_extra

for _library in ("duckdb", "pyogrio", "pyproj", "shapely"):
    import_extra(_library, "data")

from openhail_core.importing.options import ImportOptions, PortPower  # noqa: E402
from openhail_core.importing.stations import import_stations  # noqa: E402
from openhail_core.importing.streets.command import StreetOptions, import_streets  # noqa: E402
from openhail_core.importing.trips import import_trips  # noqa: E402

__all__ = [
    "ImportOptions",
    "PortPower",
    "StreetOptions",
    "import_stations",
    "import_streets",
    "import_trips",
]
