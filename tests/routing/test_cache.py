"""FastestPaths are built once, shared, and never read from a damaged file."""

import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from openhail_core.routing import (
    building,
    disk_cache,
    fastest_paths_bytes,
    fastest_paths_of,
    is_built,
)
from tests.routing.networks import grid

_SECONDS = itertools.count(101)


def unseen(side=23):
    """A network that this process has not met; at 23 × 23 it is large enough for a file."""
    return grid(side, seconds=(next(_SECONDS),))


def forget():
    """Push out the paths that are kept though nobody holds them."""
    for _ in range(building._KEPT_UNUSED):
        fastest_paths_of(unseen(2))


def contents(paths):
    return [array.tobytes() for array in paths]


@pytest.fixture
def builds(monkeypatch):
    """The node counts of the networks that were built."""
    counts, build = [], building._build

    def counting(graph, labels):
        counts.append(len(graph.nodes))
        return build(graph, labels)

    monkeypatch.setattr(building, "_build", counting)
    return counts


@pytest.mark.parametrize("labels", [False, True])
def test_saved_paths_are_not_built_again_and_keep_their_type(labels, builds):
    network = unseen()
    first = contents(fastest_paths_of(network, labels=labels))
    forget()

    again = fastest_paths_of(network, labels=labels)

    assert contents(again) == first
    assert builds.count(23 * 23) == 1
    assert numba.typeof(again) == numba.typeof(fastest_paths_of(unseen(2)))


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole + b"\0",
        lambda whole: b"\0" + whole[1:],
        lambda whole: whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:],
    ],
    ids=["empty", "cut off", "longer", "header", "one bit"],
)
def test_a_damaged_file_is_built_again(damage, cache):
    network = unseen()
    first = contents(fastest_paths_of(network))
    forget()
    (file,) = cache.iterdir()
    whole = file.read_bytes()
    file.write_bytes(damage(whole))

    assert contents(fastest_paths_of(network)) == first
    assert file.read_bytes() == whole


def test_paths_work_without_a_writable_cache(cache):
    cache.write_text("A file stands where the folder would.")
    network = unseen()

    assert fastest_paths_of(network).to_units[0, 1] == 2**15  # 0.125 km
    assert is_built(network)


def test_a_tiny_network_needs_no_file(cache):
    fastest_paths_of(unseen(5))

    assert not cache.exists()


def test_the_files_used_longest_ago_make_room(cache, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_CACHE_BYTES", 2500)
    arrays = {"values": np.zeros(1000, np.uint8)}
    for age, name in enumerate(["used", "unused"]):
        disk_cache.save(name, arrays)
        os.utime(cache / name, (age, age))

    disk_cache.load("used")
    disk_cache.save("new", arrays)

    assert sorted(file.name for file in cache.iterdir()) == ["new", "used"]


def test_paths_stay_shared_while_held_and_are_freed_afterwards():
    network = unseen(4)
    assert not is_built(network)
    held = fastest_paths_of(network)
    forget()

    assert is_built(network)
    assert fastest_paths_of(network).to_ticks is held.to_ticks

    del held
    forget()
    assert not is_built(network)


def test_threads_that_ask_at_once_share_one_build(builds, monkeypatch):
    network, together, build = unseen(4), threading.Barrier(4), building._build
    monkeypatch.setattr(building, "_build", lambda *given: time.sleep(0.1) or build(*given))

    def ask(_):
        together.wait()
        return fastest_paths_of(network)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(4)))

    assert builds == [16]
    assert all(paths is answers[0] for paths in answers)


def test_the_memory_of_tables_is_known_before_they_are_built():
    network = unseen()

    estimate = fastest_paths_bytes(network)

    assert not is_built(network)
    assert estimate == sum(array.nbytes for array in fastest_paths_of(network))
