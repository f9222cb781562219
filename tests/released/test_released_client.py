"""The last release's client drives today's server."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released.driving import drive_with

COMMIT = "ac78ab4"
PACKAGES = {
    "openhail_client": "client/openhail_client",
    "openhail_core": "openhail_core",
    "openhail_configs": "configs",
    "openhail_data": "data",
}


def test_the_released_client_sees_what_todays_local_envs_give(tmp_path):
    git = ["git", "-C", Path(__file__).parents[2]]
    if not shutil.which("git") or subprocess.run([*git, "cat-file", "-e", COMMIT]).returncode:
        pytest.skip(f"this is not a git clone that holds commit {COMMIT}")
    for package, folder in PACKAGES.items():
        archive = tmp_path / f"{package}.zip"
        subprocess.run([*git, "archive", "-0", "-o", archive, f"{COMMIT}:{folder}"], check=True)
        shutil.unpack_archive(archive, tmp_path / package)

    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    report = drive_with(sys.executable, env=variables)

    assert Path(report["client"]).is_relative_to(tmp_path)
    assert "numba" not in report["modules"]
