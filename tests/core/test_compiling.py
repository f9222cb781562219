import numpy as np
import pytest

from openhail_core import OpenhailEnv, compiling


def test_a_direct_call_with_other_types_is_refused_in_tests():
    env = OpenhailEnv()
    env.reset(seed=0)

    with pytest.raises(TypeError, match="step was compiled for"):
        env._episode.step(np.zeros(1, np.int32), np.zeros(100, np.int64), -1.0)


def test_the_kernel_cache_is_keyed_on_the_engines_subfolders(tmp_path, monkeypatch):
    source = tmp_path / "engine" / "model" / "jobs.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(compiling, "_CORE", tmp_path)
    folders = set()
    for text in ("A = 1", "A = 2"):
        source.write_text(text)
        folders.add(compiling.cache_folder.__wrapped__(tmp_path / "elsewhere"))

    assert len(folders) == 2
