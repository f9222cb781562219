import pytest

from tests.rail.stand_in import stand_in


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """A stand-in, whose `words` are the command that plays against it into `tmp_path`."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with stand_in() as server:
        server.words = ["eval", "--model", "org/stand-in", "--base-url", server.url]
        server.words += ["--out", tmp_path]
        yield server
