"""Turning trips, zones, stations and streets into a city folder."""

from openhail_core.importing.options import ImportOptions, PortPower
from openhail_core.importing.stations import import_stations
from openhail_core.importing.streets.command import import_streets
from openhail_core.importing.streets.options import StreetOptions
from openhail_core.importing.trips import import_trips

__all__ = [
    "ImportOptions",
    "PortPower",
    "StreetOptions",
    "import_stations",
    "import_streets",
    "import_trips",
]
