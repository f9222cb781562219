"""A refused action says what is wrong with it, and leaves the episode as it was."""

import math

import pytest

from openhail_core import InfeasibleActionError, MalformedActionError, OpenhailEnv
from tests.model.by_hand import Episode, charge, go, town


def at_a_request(strict):
    """At 100 s, row 0 holds a 3 km trip. Vehicle 1 is 9 km away, and vehicle 2 has 1 kWh."""
    scenario = town(
        vehicles=[(0, 10), (9, 10), (0, 1)],
        requests=[(100, 0, 3)],
        sites=[(0, 1), (7, 0)],
        decisions={"strict": strict, "request_slots": 2},
    )
    return Episode(OpenhailEnv(scenario)).step()


@pytest.mark.parametrize(
    ("orders", "named"),
    [
        ({"serve": [3, 2]}, ["vehicle 2", "row 1", "empty"]),
        ({"serve": [1]}, ["vehicle 1", "row 0", "400"]),
        ({"serve": [2]}, ["vehicle 2", "row 0", "kwh"]),
        ({"move": {2: go(1)}}, ["vehicle 2", "location 1", "kwh"]),
        ({"move": {0: charge(1)}}, ["vehicle 0", "location 1", "post"]),
        ({"ask_s": 50}, ["50", "100"]),
    ],
)
def test_strict_mode_names_the_order_and_the_limit(orders, named):
    episode = at_a_request(strict=True)
    saved = episode.env.snapshot()

    with pytest.raises(InfeasibleActionError) as refusal:
        episode.step(**orders)

    assert [words for words in named if words not in str(refusal.value).lower()] == []
    assert episode.env.snapshot() == saved


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "action",
    [
        ([0], [0, 0, 0], -1.0),
        ([0, 4], [0, 0, 0], -1.0),
        ([0, -1], [0, 0, 0], -1.0),
        ([0, 3], [1, 0, 5], -1.0),
        ([0, 3], [1, 0, 0.5], -1.0),
        ([0, 3], [1, 0, 0], math.nan),
        ([0, 3], [1, 0, 0]),
    ],
)
def test_a_malformed_action_raises_in_either_mode(action, strict):
    env = at_a_request(strict).env
    saved = env.snapshot()

    with pytest.raises(MalformedActionError):
        env.step(action)

    assert env.snapshot() == saved
