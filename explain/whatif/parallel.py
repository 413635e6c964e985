"""Shares the replays of an ensemble out among all cores."""

import os
import signal
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing import get_context
from threading import Thread
from typing import Any, TypeVar

from ...events.cores import usable_cores
from ...events.errors import QueuewhyError
from ...rules.terms import Progress

Result = TypeVar("Result")
_CORES = ContextVar[int | None]("cores", default=None)
_LOOK_SECONDS = 0.5
_inherited: list[Callable[[], Any]] = []  # a worker's tasks


def in_parallel(tasks: Sequence[Callable[[], Result]], progress: Progress) -> list[Result]:
    """The workers are forked, so they inherit the tasks with all their data. A task must not touch the database."""
    workers = min(len(tasks), _CORES.get() or usable_cores())
    if workers == 1:
        return in_turn(tasks, progress)
    try:
        with ProcessPoolExecutor(workers, get_context("fork"), _begin, (tasks, os.getpid())) as pool:
            futures = [pool.submit(_run, number) for number in range(len(tasks))]
            for done, _ in enumerate(as_completed(futures), 1):
                progress(done / len(tasks))
            return [future.result() for future in futures]
    except BrokenProcessPool:
        raise QueuewhyError("A replay was killed, perhaps for lack of memory. Try a shorter period.") from None


def in_turn(tasks: Sequence[Callable[[], Result]], progress: Progress) -> list[Result]:
    """The same in this process, for tasks that take less time than starting a worker."""
    results: list[Result] = []
    for task in tasks:
        results.append(task())
        progress(len(results) / len(tasks))
    return results


@contextmanager
def one_core() -> Generator[None]:
    """Within it, no worker is started."""
    token = _CORES.set(1)
    try:
        yield
    finally:
        _CORES.reset(token)


def _begin(tasks: Sequence[Callable[[], Any]], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback.
    _inherited[:] = tasks
    Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(_LOOK_SECONDS)
    os._exit(1)


def _run(number: int) -> Any:
    return _inherited[number]()
