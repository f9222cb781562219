import pytest

from tests.servers import shared_server


@pytest.fixture(scope="module")
def server():
    return shared_server()


@pytest.fixture(autouse=True)
def no_token_from_the_shell(monkeypatch):
    monkeypatch.delenv("OPENHAIL_TOKEN", raising=False)
