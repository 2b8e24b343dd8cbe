"""Ctrl-C during a solver's compiled code does what it would do during Python's.

The program's handler is called. If it raises, as the default one does, the solve ends with that exception.
If it returns, the solve is finished.
"""

from __future__ import annotations

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


@cache
def _ecos_flag() -> Callable[[], int]:
    """ECOS's own record of Ctrl-C, which Windows does not export.

    Its status is no guide: stopped in its first or last iterations, it reports "close to" some outcome.
    """
    return getattr(ctypes.CDLL(sys.modules["_ecos"].__file__), "check_ctrlc", lambda: 0)


# These solvers replace the handler of Ctrl-C while they run. Each entry tells whether a result was cut short.
INTERRUPTED: dict[str, Callable[[Any], bool]] = {
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "ECOS": lambda raw: raw["info"]["exitFlag"] == -4 or bool(_ecos_flag()()),
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
}


class Stopped(BaseException):
    """Carries what a signal handler raised, so that it is not taken for the solver's own exception."""

    def __init__(self, reason: BaseException) -> None:
        self.reason = reason


class _Handler:
    """The program's handler of Ctrl-C, kept safe while solvers in any number of threads replace it.

    OSQP and ECOS save the handler that they replace in one global. So a second thread saves the solver's
    own, and would leave Ctrl-C dead for good; so would ECOS alone, after some numerical failures.
    `signal.signal` works only in the main thread, so the C functions are used.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.address: int | None = None
        self.solves = 0  # under way
        self.presses = 0  # passed on so far

    @contextmanager
    def lent(self) -> Iterator[int]:
        """Put the handler back once the last of some overlapping solves has ended. Yields `presses`."""
        with self.lock:
            if not self.solves:
                self.address = _get_handler(signal.SIGINT)
            self.solves += 1
        try:
            yield self.presses
        finally:
            with self.lock:
                self.solves -= 1
                if not self.solves:
                    self._restore()

    def pass_on(self, presses: int) -> None:
        """Give the program a press that a solver took, unless another thread has done so since `presses`."""
        with self.lock:
            first = presses == self.presses
            if first:
                self.presses += 1
                if self.solves:
                    self._restore()
        default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if first:
            try:
                signal.raise_signal(signal.SIGINT)
            except Exception as error:
                raise Stopped(error) from None
        if default:  # Python has interrupted the main thread, which may be waiting for this one
            raise KeyboardInterrupt

    def _restore(self) -> None:
        if _get_handler(signal.SIGINT) != self.address:
            _set_handler(signal.SIGINT, self.address)


_HANDLER = _Handler()


def passing_on_ctrl_c(solve: Callable[[], Any], interrupted: Callable[[Any], bool]) -> Any:
    """The result of a solver that takes Ctrl-C for itself. It starts again if the handler returns."""
    while True:
        with _HANDLER.lent() as presses:
            raw = solve()
            if not interrupted(raw):
                return raw
        _HANDLER.pass_on(presses)


def with_callback(solver: Any) -> Any:
    """The result of Clarabel's solver, which lets Python's signal handlers run after each iteration.

    Clarabel prints a callback's exception and carries on. A pending handler runs on entry to a function,
    before any `try`. So the callback is a generator, which is resumed inside its `try`.
    """
    raised: list[BaseException] = []

    def watch() -> Generator[bool, Any, None]:
        try:
            while True:
                yield False
        except GeneratorExit:
            raise
        except BaseException as error:
            raised.append(error)
        while True:
            yield True

    watcher = watch()
    next(watcher)
    solver.set_termination_callback(watcher.send)
    raw = solver.solve()
    if raised:
        raise Stopped(raised[0])
    return raw
