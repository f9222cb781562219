"""The store's accounts of sessions whose work has not stopped yet, or has not begun."""

import asyncio
import threading

import pytest

from openhail_core.wire.errors import CapacityError, SessionLostError
from openhail_server.sessions.store import NotReadyError, Session, SessionStore
from openhail_server.settings import Settings


async def test_a_removed_session_counts_until_its_work_has_stopped():
    store, may_stop = SessionStore(Settings(max_sessions=1)), threading.Event()
    session = store.add(Session(1000))
    began, loop = asyncio.Event(), asyncio.get_running_loop()

    def work():
        loop.call_soon_threadsafe(began.set)
        may_stop.wait(60)

    working = asyncio.create_task(session.run(work))
    await began.wait()
    removing = asyncio.create_task(store.remove(session))
    await asyncio.sleep(0.1)
    assert (len(store), store.memory_bytes(), list(store)) == (1, 1000, [])
    with pytest.raises(CapacityError):
        store.add(Session(1))
    may_stop.set()
    await asyncio.gather(working, removing)
    assert (len(store), store.memory_bytes()) == (0, 0)


async def test_a_session_that_waits_to_get_ready_can_be_ended():
    store, waiting = SessionStore(Settings()), asyncio.Event()
    session = store.add(Session(1))

    async def never_ready():
        waiting.set()
        await asyncio.Event().wait()

    def work():
        raise NotReadyError(never_ready)

    working = asyncio.create_task(session.run(work))
    await waiting.wait()
    await store.remove(session)
    with pytest.raises(SessionLostError):
        await working


def test_what_sessions_share_counts_once():
    store = SessionStore(Settings(max_memory_bytes=1000))

    def add(network):
        session = Session(100)
        session.shared_bytes = {network: 500}
        store.add(session)

    add("one"), add("one")
    assert store.memory_bytes() == 700
    with pytest.raises(CapacityError, match="1,300 bytes"):
        add("another")
