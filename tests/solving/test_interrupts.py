"""Ctrl-C during a solve reaches the program's handler, and a solver's own exception is kept.

The work is done in a child process, which the test signals as a terminal would.
"""

import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import cvxpy as cp
import pytest

import lasso_cvx as lc
from lasso_cvx.solving import backends
from tests.cases import INSTALLED

SOLVERS = [name for name in ("OSQP", "ECOS", "CLARABEL", "SCS") if name in INSTALLED]
linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's signals")

HEAD = """
import signal, sys
import cvxpy as cp, numpy as np, lasso_cvx as lc
from concurrent.futures import ThreadPoolExecutor
from lasso_cvx.solving import backends
from tests.cases import Case, data
solver = sys.argv[1]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit SIG_IGN
"""
LONG_WORK = """
Case("lasso").solve(solver)
if solver == "ACTIVE_SET":
    problem = lc.lasso(*data(n=1500, p=1600, correlation=0.5))
    work = lambda: lc.solve_path(problem, lams=np.geomspace(1e-3, 1e-7, 5000))
else:
    problem = lc.lasso(*data(n=150, p=400, correlation=0.999), lam=1e-6)
    work = lambda: lc.solve(problem, solver, refine=False)
try:
    print("ready", flush=True)
    while True:
        work()
except KeyboardInterrupt:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("stopping", flush=True)
    print("stopped", Case("lasso").solve(solver).certificate.verdict)
"""
# Solves that are nearly all compiled code, until the handler has been called.
OWN_HANDLER = """
X, y = data(n=150, p=300, correlation=0.9)
b = cp.Variable(300)
problem = cp.Problem(cp.Minimize(cp.sum_squares(y - X @ b) / 300 + 1e-3 * cp.norm1(b)))
settings = backends.options(solver, False)
backends.run(problem, solver, settings)
best, heard = problem.value, []
signal.signal(signal.SIGINT, lambda *_: heard.append(print("heard", flush=True)))
print("ready", flush=True)
while not heard:
    outcome = backends.run(problem, solver, settings)
    assert outcome.solved and problem.value < 1.01 * best
print("finished", len(heard))
"""


@contextmanager
def child(script, solver):
    command, root = [sys.executable, "-c", HEAD + script, solver], Path(lc.__file__).parents[1]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=root, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def after_ctrl_c(script, solver):
    """The last line that the script prints. SCS drops a press during its set-up, so a user presses again."""
    with child(script, solver) as process:
        time.sleep(0.15)
        for _ in range(20):
            process.send_signal(signal.SIGINT)
            if select.select([process.stdout], [], [], 3)[0]:
                break
        output = process.communicate(timeout=60)[0]
    assert "Traceback" not in output
    return output.splitlines()[-1]


@linux
@pytest.mark.parametrize("solver", ["ACTIVE_SET", *SOLVERS])
def test_ctrl_c_interrupts_long_work_and_leaves_the_library_usable(solver):
    assert after_ctrl_c(LONG_WORK, solver) == "stopped optimal"


@linux
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_handler_that_returns_is_called_once_and_the_solve_is_finished(solver):
    assert after_ctrl_c(OWN_HANDLER, solver) == "finished 1"


@linux
def test_clarabel_stops_at_the_iteration_in_which_a_handler_raises():
    script = """
import _thread, functools, operator
from lasso_cvx.solving import interrupts
class Shutdown(Exception): pass
def handler(*_): raise Shutdown
signal.signal(signal.SIGINT, handler)
x = cp.Variable(5)
problem = cp.Problem(cp.Minimize(cp.norm1(x - 1) + cp.norm2(x)))
clarabel = backends._clarabel(problem.get_problem_data(solver)[0], {})
class Pressed:  # Both calls are made from C, so the signal is still pending when Clarabel starts.
    set_termination_callback = clarabel.set_termination_callback
    solve = functools.partial(list, map(operator.call, [_thread.interrupt_main, clarabel.solve]))
print("ready", flush=True)
try:
    interrupts.with_callback(Pressed)
except interrupts.Stopped as stopped:
    print(type(stopped.reason).__name__, clarabel.get_info().status, clarabel.get_info().iterations)
"""
    with child(script, "CLARABEL") as process:
        assert process.stdout.read() == "Shutdown CallbackTerminated 0\n"


@linux
def test_ctrl_c_still_works_after_solves_that_overlapped_in_threads():
    script = """
import time
signal.signal(signal.SIGINT, lambda *_: sys.exit("heard"))
problem = lc.lasso(*data(n=100, p=150), lam=0.02)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda name: lc.solve(problem, name), sorted(solver.split() * 8)))
print("ready", flush=True)
time.sleep(60)
"""
    assert after_ctrl_c(script, " ".join({"OSQP", "ECOS"} & set(SOLVERS))) == "heard"


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_exception_of_a_solver_is_kept(solver):
    x = cp.Variable()
    outcome = backends.run(cp.Problem(cp.Minimize(cp.abs(x))), solver, {"no_such_option": 1})
    assert not outcome.solved
    assert "Error: " in outcome.error and "no_such_option" in outcome.error
