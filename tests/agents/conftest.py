import pytest

from openhail_rail import load_pack
from openhail_rail.solutions import load_solutions
from tests.servers import Server, shared_server


@pytest.fixture
def server():
    shared_server().http.cookies.clear()
    return shared_server()


@pytest.fixture(scope="module")
def guarded_server():
    with Server(token="secret") as server:
        yield server


@pytest.fixture(scope="session")
def task_id():
    return load_pack().task_ids("eval")[0]


@pytest.fixture(scope="session")
def optimal_plan(task_id):
    return load_solutions(load_pack().folder)[task_id]
