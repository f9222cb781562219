"""Turning trip records, zones and charging stations into a city folder. Needs the `data` extra."""

from openhail_core.errors import import_extra

for _library in ("duckdb", "pyogrio", "pyproj", "shapely"):
    import_extra(_library, "data")
