"""The files that the first release wrote, and the results that it got from them."""

import functools
import gzip
import json
from pathlib import Path

import pytest

FILES = Path(__file__).parent / "files"
# The release divided the time in queues by finished waits only, so its figure is not kept.
CORRECTED = {"mean_queue_wait_s"}


@functools.cache
def expected(part):
    return json.loads(gzip.decompress((FILES / "expected" / f"{part}.json.gz").read_bytes()))


def located(keys):
    """Return a scenario's keys with the stored city's folder in place of its name."""
    return keys | {"city": str(FILES / "cities" / "town")} if keys.get("city") == "town" else keys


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
