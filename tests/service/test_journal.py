import os

import pytest

from openhail_core.wire.errors import RecoveryError
from openhail_server.sessions.journal import MAGIC, Journal

RECORDS = [{"first": 1}, ["second", b"\0" * 40], "third"]


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / "a.journal")
    journal.start_over(RECORDS[0])
    journal.append(RECORDS[1])
    journal.last_start = journal.size
    journal.append(RECORDS[2])
    yield journal
    journal.close()


def test_a_last_record_torn_anywhere_is_dropped_and_written_over(journal):
    whole = journal.path.read_bytes()
    for end in range(journal.last_start, len(whole)):
        for filling in (b"", b"\0" * 100):
            journal.path.write_bytes(whole[:end] + filling)
            assert list(journal.read()) == RECORDS[:2]
            journal.append(3)
            assert list(journal.read()) == [*RECORDS[:2], 3]


def test_damage_before_the_end_never_passes_for_a_torn_end(journal):
    whole = journal.path.read_bytes()
    for position in range(journal.last_start):
        damaged = bytearray(whole)
        damaged[position] ^= 0x10
        journal.path.write_bytes(damaged)
        with pytest.raises(RecoveryError):
            list(journal.read())


def test_another_version_is_refused(journal):
    journal.path.write_bytes(journal.path.read_bytes().replace(MAGIC, b"OpenHail journal 3\n"))
    with pytest.raises(RecoveryError, match=r"journal 3.*journal 2"):
        list(journal.read())


def test_a_new_file_is_on_the_disk_before_it_replaces_the_old_one(journal, monkeypatch):
    old, seen = journal.path.read_bytes(), []
    monkeypatch.setattr(
        os, "fsync", lambda fd: seen.append((os.fstat(fd).st_size, journal.path.read_bytes()))
    )
    journal.start_over("new")
    assert seen == [(journal.path.stat().st_size, old)]
