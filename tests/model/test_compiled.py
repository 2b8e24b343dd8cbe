import os
import subprocess
import sys

import pytest

from lasso_cvx.model.compiled import compiled

HEAD = "from lasso_cvx.model.compiled import compiled\n"


def test_a_cached_kernel_is_compiled_again_when_one_that_it_calls_changes(tmp_path):
    (tmp_path / "outer.py").write_text(HEAD + "from inner import g\n@compiled\ndef f():\n    return g()\n")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for value in "1", "22":
        (tmp_path / "inner.py").write_text(HEAD + f"@compiled\ndef g():\n    return {value}\n")
        command = [sys.executable, "-c", "import outer; print(outer.f())"]
        assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip() == value


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes one kernel anew, as each process does, with its cache under tmp_path."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def double(x):
        return 2 * x

    return lambda: compiled(double)


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_is_compiled_again_and_repaired(fresh, tmp_path, suffix, kept):
    assert fresh()(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(file, int(kept * file.stat().st_size))
    damaged, repaired = fresh(), fresh()
    assert damaged(2) == 4 and not damaged.stats.cache_hits
    assert repaired(3) == 6 and repaired.stats.cache_hits


def test_a_cache_that_stops_being_writable_is_done_without(fresh, tmp_path):
    kernel = fresh()
    (tmp_path / "cache").rename(tmp_path / "elsewhere")
    (tmp_path / "cache").touch()
    assert kernel(2) == 4
