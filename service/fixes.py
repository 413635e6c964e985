"""Looks for fixes in the background, so that the overview can show them and no request or recording waits for it."""

import logging
import os
import time
from collections import OrderedDict
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Lock, Thread
from typing import Literal, NamedTuple

from ..explain.answers.fixes import Fix
from ..explain.api import Scope, connect
from ..explain.whatif.parallel import one_core
from ..explain.wording import serving

_FRESH_SECONDS = 3600
_LONGEST_SEARCH_SECONDS = 900
_MOST_KEPT = 32
_log = logging.getLogger(__name__)
Found = list[Fix] | Literal["under-way", "given-up"]


class Question(NamedTuple):
    db: Path
    cluster: str
    scheduler: str
    checkpoint_interval: str | None
    scope: Scope


class FixFinder:
    """One search runs at a time, in a process of its own, on one core and at the lowest priority."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, tuple[float, Found]] = OrderedDict()
        self._searching = Lock()

    def found(self, page: object, question: Question) -> Found:
        """What is known for a page, by any key of the caller's. A search begins if that is nothing, or old."""
        time_found, found = self._kept.get(page, (None, "under-way"))
        is_due = time_found is None or time.monotonic() - time_found > _FRESH_SECONDS
        if is_due and self._searching.acquire(blocking=False):
            Thread(target=self._search, args=(page, question), name="fixes", daemon=True).start()
        return found

    def _search(self, page: object, question: Question) -> None:
        try:
            self._kept[page] = time.monotonic(), _in_another_process(question)
            while len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        finally:
            self._searching.release()


def _in_another_process(question: Question) -> Found:
    context = get_context("spawn")  # A fork would copy the service's threads' locks in whatever state they are in.
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(question, sender), daemon=True)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(_LONGEST_SEARCH_SECONDS) else "given-up"
    except EOFError:
        _log.warning("The search for fixes ended without an answer.")
        return "given-up"
    finally:
        process.kill()
        process.join()
        receiver.close()


def _answer(question: Question, sender: Connection) -> None:
    os.nice(19)
    db, cluster, scheduler, checkpoint_interval, scope = question
    with (
        connect(db, cluster=cluster, scheduler=scheduler, checkpoint_interval=checkpoint_interval) as records,
        serving(),
        one_core(),
    ):
        sender.send(records.administrator().audit(fixes=True, **scope).fixes)
