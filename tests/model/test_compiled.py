import os
import subprocess
import sys

HEAD = "from lasso_cvx.model.compiled import compiled\n"


def test_a_cached_kernel_is_compiled_again_when_one_that_it_calls_changes(tmp_path):
    (tmp_path / "outer.py").write_text(HEAD + "from inner import g\n@compiled\ndef f():\n    return g()\n")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for value in "1", "22":
        (tmp_path / "inner.py").write_text(HEAD + f"@compiled\ndef g():\n    return {value}\n")
        command = [sys.executable, "-c", "import outer; print(outer.f())"]
        assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip() == value
