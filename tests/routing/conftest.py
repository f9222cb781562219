import pytest

from openhail_core.routing import disk_cache


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Keep each test's paths apart from the user's."""
    monkeypatch.setattr(disk_cache, "folder", lambda: tmp_path / "paths")
    return tmp_path / "paths"
