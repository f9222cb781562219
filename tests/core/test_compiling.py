import os
import subprocess
import sys
import time

import numpy as np
import pytest

from openhail_core import OpenhailEnv, kernel_cache


def test_a_direct_call_with_other_types_is_refused_in_tests():
    env = OpenhailEnv()
    env.reset(seed=0)

    with pytest.raises(TypeError, match="step was compiled for"):
        env._episode.step(np.zeros(1, np.int32), np.zeros(100, np.int64), -1.0)


def test_the_kernel_cache_is_keyed_on_the_engines_subfolders(tmp_path, monkeypatch):
    source = tmp_path / "engine" / "model" / "jobs.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(kernel_cache, "_CORE", tmp_path)
    folders = set()
    for text in ("A = 1", "A = 2"):
        source.write_text(text)
        folders.add(kernel_cache.cache_folder.__wrapped__(tmp_path / "elsewhere"))

    assert len(folders) == 2


def run_kernel(folder, cache, fare):
    """Return what an entry gives whose callee is in another file, and how often it was compiled."""
    (folder / "prices.py").write_text(
        f"from openhail_core.compiling import kernel\n@kernel\ndef fare(): return {fare}"
    )
    (folder / "rides.py").write_text(
        "from openhail_core.compiling import entry\nfrom prices import fare\n"
        "@entry\ndef earn(): return fare()"
    )
    code = "from rides import earn; print(earn(), len(earn.stats.cache_misses))"
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DISABLE_JIT": "0"}
    output = subprocess.check_output([sys.executable, "-Bc", code], cwd=folder, env=variables)
    return [int(word) for word in output.split()]


def test_a_damaged_kernel_is_compiled_again(tmp_path):
    cache = tmp_path / "cache"
    assert run_kernel(tmp_path, cache, fare=3) == [3, 1]
    (stored,) = (path for path in cache.glob("*/earn-*") if path.suffix != ".lock")
    damaged = bytearray(stored.read_bytes())
    damaged[200:400] = bytes(200)
    stored.write_bytes(damaged)

    assert run_kernel(tmp_path, cache, fare=3) == [3, 1]
    assert run_kernel(tmp_path, cache, fare=3) == [3, 0]


def test_no_stale_kernel_runs_where_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    cache = tmp_path / "file" / "cache"

    assert run_kernel(tmp_path, cache, fare=3) == [3, 1]
    assert run_kernel(tmp_path, cache, fare=40) == [40, 1]


def test_old_kernels_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "MOST_KERNEL_BYTES", 25)
    for name, size, days in [("new", 10, 0), ("recent", 10, 1), ("surplus", 10, 2), ("old", 0, 40)]:
        folder = tmp_path / f"kernels-{name}"
        folder.mkdir()
        (folder / "step").write_bytes(bytes(size))
        os.utime(folder, (time.time() - days * 86_400,) * 2)
    (tmp_path / "someone-elses").mkdir()

    kernel_cache.delete_old_folders(tmp_path / "kernels-new")

    kept = {folder.name for folder in tmp_path.iterdir()}
    assert kept == {"kernels-new", "kernels-recent", "someone-elses"}
