"""Where the line lies on the map, for drawing."""

from pathlib import Path

from openhail_rail.stored import Stored, read_stored, shipped

COURSE_FILE = "course.json"


class Course(Stored):
    """`points` are (km, longitude, latitude) in WGS84, by rising km, from terminal to terminal."""

    points: tuple[tuple[float, float, float], ...]
    level_crossings_km: tuple[float, ...]
    bridges_km: tuple[tuple[float, float], ...]
    credits: tuple[str, ...]


def load_course(path: Path | str | None = None) -> Course:
    """Read a course written by `openhail rail course`; by default, Groningen–Leeuwarden's."""
    return read_stored(Course, Path(path or shipped(COURSE_FILE)))
