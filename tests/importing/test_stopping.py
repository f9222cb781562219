"""An import that is stopped or killed ends quietly, and leaves nothing behind for long."""

import signal
import subprocess
import sys

import pytest

from openhail_core.importing.folder import staged_city
from tests.importing.helper import csv_text, run_import

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

IN_A_LONG_QUERY = """
import sys, threading, duckdb
from pathlib import Path
from openhail_cli.importing import tidy_exit
from openhail_core.importing.folder import staged_city

with tidy_exit(), staged_city(Path(sys.argv[1]), replace=False):
    database = duckdb.connect(config={"threads": 1})
    threading.Timer(0.3, lambda: print(flush=True)).start()
    database.execute("SELECT sum(hash(range)) FROM range(100_000_000_000)").fetchall()
"""


def stop_in_a_query(out, how):
    command = [sys.executable, "-c", IN_A_LONG_QUERY, out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()
        run.send_signal(how)
        return run.stderr.read(), run.wait()


def scratch_folders(folder):
    return set(folder.glob(".openhail-import-*"))


def test_ctrl_c_inside_a_query_gives_130_and_no_traceback(tmp_path):
    assert stop_in_a_query(tmp_path / "city", signal.SIGINT) == (b"", 130)
    assert not scratch_folders(tmp_path)


def test_the_next_import_clears_up_after_a_killed_one_but_not_a_running_one(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged_city(tmp_path / "other", replace=False) as staged:
        stop_in_a_query(tmp_path / "city", signal.SIGKILL)
        assert len(scratch_folders(tmp_path)) == 2
        run_import(tmp_path, csv_text())
        assert scratch_folders(tmp_path) == {staged.parent}
        raise KeyboardInterrupt


def test_a_replaced_city_that_a_killed_import_had_moved_aside_is_kept(tmp_path):
    scratch = tmp_path / ".openhail-import-killed"
    for name in ("previous", "city"):
        (scratch / name).mkdir(parents=True)
    (scratch / "lock").touch()
    run_import(tmp_path, csv_text())
    assert (scratch / "previous").exists()


def test_ctrl_c_while_the_command_loads_gives_130_and_no_traceback():
    code = "import openhail_cli; raise KeyboardInterrupt"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (run.stderr, run.returncode) == (b"", 130)
