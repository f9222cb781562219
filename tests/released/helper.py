"""The files that each release wrote, and the results that it got from them."""

import functools
import gzip
import json
from pathlib import Path

import pytest

FIRST, SECOND = RELEASES = ("f6d8489", "ac78ab4")
# Figures that a release got wrong. The first divided the time in queues by finished waits only.
CORRECTED = {"mean_queue_wait_s"}
# By corrected rule, the episodes whose course it changes. Such an episode must open as it was
# stored, and then plays on under today's rules.
CORRECTED_COURSES = {
    FIRST: {
        "requests of one instant are shown in turn": """
            shared-instants shared-instants-kept shared-instants-dispatcher agent-shared-instants
            replayed-quarter-hours three-episodes python-client
        """,
    },
    SECOND: {
        "a grid's detour counts once": "grid-and-detour",
        "riders at one kerb board in turn": "same-kerb same-kerb-dispatcher agent-same-kerb",
        "nobody boards on a motorway": "streets.yaml",
    },
}

each_release = pytest.mark.parametrize("release", RELEASES)


def files(release):
    return Path(__file__).parent / "files" / release


FILES = files(FIRST)


@functools.cache
def expected(part, release=FIRST):
    path = files(release) / "expected" / f"{part}.json.gz"
    return json.loads(gzip.decompress(path.read_bytes()))


def each_case(part):
    """Run a test for each release, and each name in one part of its expected results."""
    cases = [(release, name) for release in RELEASES for name in expected(part, release)]
    return pytest.mark.parametrize(("release", "name"), cases)


def keeps_its_course(release, name):
    corrected = " ".join(CORRECTED_COURSES[release].values()).split()
    return name.removesuffix("-from-snapshot") not in corrected


def located(keys, release=FIRST):
    """Return a scenario's keys with the stored city's folder in place of its name."""
    town = str(files(release) / "cities" / "town")
    return keys | {"city": town} if keys.get("city") == "town" else keys


def assert_holds(found, released, path=""):
    """Everything that the release gave is there and equal. A mapping may have gained keys."""
    found = found.tolist() if hasattr(found, "tolist") else found
    if isinstance(released, dict):
        for key in released.keys() - CORRECTED:
            assert key in found, f"{path}/{key}"
            assert_holds(found[key], released[key], f"{path}/{key}")
    elif isinstance(released, list):
        assert len(found) == len(released), path
        for index, pair in enumerate(zip(found, released, strict=True)):
            assert_holds(*pair, f"{path}/{index}")
    elif isinstance(released, float):
        # Another machine's maths library may round its last digit otherwise.
        assert found == released or found == pytest.approx(released, rel=1e-12), path
    else:
        assert found == released, path
