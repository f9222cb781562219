import pytest

from openhail_core.routing import disk_cache


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Keep each test's routes apart from the user's."""
    monkeypatch.setattr(disk_cache, "folder", lambda: tmp_path / "routes")
    return tmp_path / "routes"
