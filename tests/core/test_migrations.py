"""Snapshots are read by field name, so records can gain fields and activities."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import recfunctions

from openhail_core import OpenhailEnv, SnapshotError
from openhail_core.engine.storage import snapshot
from openhail_core.engine.support.rows import convert
from openhail_core.schema.codes import ACTIVITIES
from openhail_core.schema.records import record
from tests.core.test_snapshots import SCENARIO, at_noon, drive, opened
from tests.model.test_market import MARKET

MARK = snapshot.fingerprint(SCENARIO)


@pytest.fixture(scope="module")
def saved():
    return at_noon().snapshot()


def with_activities(tally, columns):
    """Return the tally with these columns of its activities; None adds one."""
    fields = [(name, tally.dtype[name]) for name in tally.dtype.names if name != "activity_s"]
    changed = np.zeros(1, [("activity_s", "f8", len(columns)), *fields])
    for name, _ in fields:
        changed[name] = tally[name]
    changed["activity_s"] = [7 if at is None else tally["activity_s"][0, at] for at in columns]
    return changed


def test_a_stored_snapshot_of_version_2_opens_and_ends_its_day_as_it_did():
    stored = Path(__file__).with_name("snapshot-version-2.gz")
    env = OpenhailEnv(SCENARIO)
    day = drive(env, env.restore(gzip.decompress(stored.read_bytes())))

    assert (day.requests_served, day.reward) == (246, pytest.approx(4268.7407, abs=1e-4))


def test_fields_and_activities_are_found_by_name_in_any_order(saved):
    arrays, env = opened(saved), OpenhailEnv(SCENARIO)
    backwards = np.dtype(arrays["fleet"].dtype.descr[::-1], align=True)
    arrays["fleet"] = convert(arrays["fleet"], backwards)
    arrays["tally"] = with_activities(arrays["tally"], range(5, -1, -1))

    env.restore(snapshot.encode(arrays, MARK, ACTIVITIES[::-1]))

    assert env.snapshot() == saved


def test_a_field_or_activity_that_a_snapshot_lacks_starts_at_zero(saved):
    arrays = opened(saved)
    lacking = arrays | {"fleet": recfunctions.drop_fields(arrays["fleet"], "billed")}
    lacking["tally"] = with_activities(arrays["tally"], range(5))

    found = opened(snapshot.encode(lacking, MARK, ACTIVITIES[:5]))

    assert arrays["tally"]["activity_s"][0, 5] > 0
    arrays["fleet"]["billed"] = arrays["tally"]["activity_s"][0, 5] = 0
    assert snapshot.encode(found, MARK) == snapshot.encode(arrays, MARK)


def test_what_only_a_later_release_knows_is_refused_by_name(saved):
    arrays, env = opened(saved), OpenhailEnv(SCENARIO)
    fleet = convert(arrays["fleet"], record(arrays["fleet"].dtype, f8="tyre_wear"))
    tally = with_activities(arrays["tally"], [*range(6), None])

    with pytest.raises(SnapshotError, match=r"fleet\.tyre_wear.*Upgrade"):
        env.restore(snapshot.encode(arrays | {"fleet": fleet}, MARK))
    with pytest.raises(SnapshotError, match=r"washing.*Upgrade"):
        env.restore(snapshot.encode(arrays | {"tally": tally}, MARK, (*ACTIVITIES, "washing")))


def test_the_checksums_that_journals_keep_survive_a_new_field_and_a_new_activity(
    saved, monkeypatch
):
    arrays = opened(saved)
    before = snapshot.checksum(arrays), snapshot.whole_checksum(arrays, MARK)
    grown = {
        name: convert(rows, record(record(f8="new"), rows.dtype)) if rows.dtype.names else rows
        for name, rows in arrays.items()
    }
    grown["tally"] = with_activities(grown["tally"], [None, *range(6)])
    monkeypatch.setattr(snapshot, "ACTIVITIES", ("washing", *ACTIVITIES))

    assert (snapshot.checksum(grown), snapshot.whole_checksum(grown, MARK)) == before
    grown["fleet"]["energy_kwh"][0] += 1e-9
    assert snapshot.checksum(grown) != before[0]


def test_a_stored_snapshot_of_version_3_opens_with_its_prices_bookings_and_traffic():
    env = OpenhailEnv(MARKET | {"horizon": {"end_s": 21_600, "burn_in_s": 3_600}}, "insertion")

    observation = env.restore(
        gzip.decompress(Path(__file__).with_name("snapshot-version-3.gz").read_bytes())
    )

    assert set(observation["fare_factors"]) == {1.2}
    assert observation["bookings"].any() and (observation["V"]["traffic"] != 1).any()
    while not env.step({})[2]:
        env.check_state()
    assert (env.summary().requests_served, env.summary().reward) == (288, pytest.approx(6942.3130))
