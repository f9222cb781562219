import gzip
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from openhail_core import OpenhailEnv, ScenarioError, SnapshotError, load_scenario, make_controller
from openhail_core.engine.allocation import Records
from openhail_core.engine.storage import snapshot
from openhail_core.schema import codes

# Written out in full, so that the stored snapshot does not depend on a bundled scenario.
SCENARIO = load_scenario(
    {
        "demand": {"requests_per_day": 600},
        "fleet": {"vehicles": 12, "battery_kwh": 8},
        "infrastructure": {"locations": 6, "charging_sites": 2, "posts_per_site": 1},
        "decisions": {"request_slots": 3, "keep_requests": True},
    }
)
STORED = Path(__file__).with_name("snapshot-version-1.gz")


def drive(env, observation, until_s=86400):
    controller = make_controller("nearest", env.scenario)
    while observation["time"] < until_s:
        observation = env.step(controller(observation))[0]
    return env.summary()


def at_noon():
    env = OpenhailEnv(SCENARIO)
    drive(env, env.reset(seed=1)[0], until_s=43200)
    return env


def test_a_snapshot_continues_identically_in_another_process():
    env = at_noon()
    saved = env.snapshot()
    code = (
        "import sys; from tests.core.test_snapshots import *; env = OpenhailEnv(SCENARIO); "
        "print(drive(env, env.restore(sys.stdin.buffer.read())))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=saved, cwd=Path(__file__).parents[2]
    )

    assert printed.decode().strip() == str(drive(env, env.restore(saved)))


def test_a_stored_snapshot_of_version_1_opens_and_ends_its_day_as_it_did():
    env = OpenhailEnv(SCENARIO)
    day = drive(env, env.restore(gzip.decompress(STORED.read_bytes())))

    assert (day.requests_served, day.reward) == (246, pytest.approx(4268.7407, abs=1e-4))


def test_any_damage_is_refused_and_leaves_the_episode_as_it_was():
    env, random = at_noon(), np.random.default_rng(0)
    saved = env.snapshot()
    damaged = [b"", saved[:-1], saved + b"0", saved[:40], "text", None]
    for place in [*range(80), *random.integers(len(saved), size=100)]:
        damaged.append(saved[:place] + bytes([saved[place] ^ 1]) + saved[place + 1 :])

    for data in damaged:
        with pytest.raises(SnapshotError):
            env.restore(data)
    assert env.snapshot() == saved


def test_a_snapshot_of_another_scenario_is_refused():
    other = OpenhailEnv({"extends": SCENARIO, "prices": {"base_fare": 1}})

    with pytest.raises(SnapshotError, match="another scenario"):
        other.restore(at_noon().snapshot())


def opened(saved, scenario=SCENARIO):
    dtypes = Records(scenario).stored
    arrays = snapshot.decode(saved, scenario, snapshot.fingerprint(scenario), dtypes)
    return {name: rows.copy() for name, rows in arrays.items()}


def forgeries(saved, count):
    """Snapshots with a right checksum and one wrong value."""
    mark, random = snapshot.fingerprint(SCENARIO), np.random.default_rng(0)
    for _ in range(count):
        stored = opened(saved)
        part = [*stored.values()][random.choice([0, 1, 1, 1, 2, 3, 4])]
        column = part[random.choice(part.dtype.names)] if part.dtype.names else part
        wrong = [-2, -1, 0, 1, 2, 3, 4, 5, 10, 12, 600, 2**31 - 1]
        if column.dtype.kind == "f":
            wrong = [np.nan, np.inf, -np.inf, -1, 0, 1e-300, 5e4, 1e14, 1e300]
        if len(column):
            column[random.integers(len(column))] = random.choice(wrong)
        yield snapshot.encode(stored, mark)


def play_forgeries(count):
    env, refused = at_noon(), 0
    for forged in forgeries(env.snapshot(), count):
        try:
            observation = env.restore(forged)
        except SnapshotError:
            refused += 1
        else:
            drive(env, observation, until_s=min(observation["time"] + 3000, 86400))
            env.scene()
    return refused


def test_a_forged_snapshot_is_refused_or_indexes_nothing_out_of_range(monkeypatch):
    # Uncompiled, where an index out of range raises.
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    code = "from tests.core.test_snapshots import *; print(play_forgeries(300))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])

    assert 0 < int(printed) < 300


def test_rides_forged_into_a_circle_are_refused():
    env, mark = at_noon(), snapshot.fingerprint(SCENARIO)
    stored = opened(env.snapshot())
    ride = stored["fleet"]["last_ride"][stored["fleet"]["start_s"].argmax()]
    stored["rides"]["previous"][ride] = ride

    with pytest.raises(SnapshotError, match="rides form chains"):
        env.restore(snapshot.encode(stored, mark))


def test_a_redraw_keeps_the_past_and_replaces_the_future():
    env = at_noon()
    saved, past = env.snapshot(), env.log().requests

    def requests(**options):
        drive(env, env.restore(saved, **options))
        return env.log().requests

    real, redrawn = requests(), requests(redraw_seed=77)

    assert np.array_equal(redrawn[: len(past)], past)
    assert redrawn["time_s"][len(past)] > 43200
    assert not np.isin(redrawn["time_s"][len(past) :], real["time_s"]).any()
    assert len(redrawn) == pytest.approx(len(real), rel=0.15)
    assert np.array_equal(requests(redraw_seed=77), redrawn)


def test_given_requests_cannot_be_redrawn():
    given = {"time_s": [5], "origin_km": [[585, 4510]], "destination_km": [[586, 4511]]}
    env = OpenhailEnv({"demand": {"requests": given}})
    env.reset(seed=0)

    with pytest.raises(ScenarioError, match="nothing to draw"):
        env.restore(env.snapshot(), redraw_seed=1)


@pytest.mark.parametrize(
    ("array", "field", "value", "rule"),
    [
        ("fleet", "energy_kwh", -1.0, "energy fits the battery"),
        ("fleet", "job", codes.SERVING + 1, "jobs are known"),
        ("fleet", "target", 10_000, "targets are locations"),
        ("fleet", "billed", np.nan, "vehicles are finite"),
        ("fleet", "leg_km", 1e6, "legs fit the area"),
        ("fleet", "start_s", -1.0, "jobs start after time zero"),
        ("fleet", "end_s", 0.0, "no job is overdue"),
        ("fleet", "last_ride", 10**9, "rides form chains"),
        ("requests", "origin_x_km", np.inf, "requests are finite"),
        ("requests", "distance_km", -1.0, "no trip has a negative length"),
        ("locations", "occupancy", 9, "occupancy is counted"),
        ("tally", "used_kwh", 0.0, "energy adds up"),
        ("tally", "activity_s", 0.0, "time adds up"),
        ("heap.events", "due_s", 1e9, "no event comes too late"),
    ],
)
def test_check_state_names_a_broken_invariant(array, field, value, rule):
    env = at_noon()
    env.check_state()
    attrgetter(array)(env._episode.state)[field][0] = value

    with pytest.raises(AssertionError, match=rule):
        env.check_state()
