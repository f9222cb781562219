"""Turning trips, zones, stations and streets into a city folder."""

from openhail_core.errors import require_full_install

require_full_install("Importing", "duckdb", "pyproj", "scipy", "shapely")

from openhail_core.importing.options import ImportOptions, PortPower  # noqa: E402
from openhail_core.importing.stations import import_stations  # noqa: E402
from openhail_core.importing.streets.command import import_streets  # noqa: E402
from openhail_core.importing.streets.options import StreetOptions  # noqa: E402
from openhail_core.importing.trips import import_trips  # noqa: E402

__all__ = [
    "ImportOptions",
    "PortPower",
    "StreetOptions",
    "import_stations",
    "import_streets",
    "import_trips",
]
