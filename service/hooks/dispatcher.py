"""Serves all the hooks of the file, and follows that file when it changes."""

import logging
import sqlite3
import time
from pathlib import Path

from ...events.deliveries import Deliveries, LocalDeliveries
from ...events.errors import QueuewhyError
from ..looking import explainers_of
from . import metrics
from .config import Hook, parse_hooks, read_file
from .courier import Courier
from .ledger import Ledger
from .recipient import LiveTenancy, Recipient
from .survey import Survey

_CLOSING_SECONDS = 15
_log = logging.getLogger("queuewhy")


class HookFile:
    """It outlasts a recorder's term, so that a bad edit never leaves a leader with no hooks."""

    def __init__(self, path: Path) -> None:
        self._path, self._content = path, read_file(path)
        self._hooks = parse_hooks(self._content, path)
        self._problem: str | None = None

    def hooks(self) -> list[Hook]:
        """Those of the last version that could be read."""
        problem = None
        try:
            if (content := read_file(self._path)) != self._content:
                self._hooks, self._content = parse_hooks(content, self._path), content
                _log.info("Read %s again.", self._path)
        except QueuewhyError as error:
            if (problem := str(error)) != self._problem:
                _log.warning("%s The hooks stay as they were.", problem)
        self._problem = problem
        metrics.FILE_BROKEN.set(problem is not None)
        return self._hooks


class Dispatcher:
    def __init__(self, file: HookFile, db: Path, log: str | None, cluster: str, live: LiveTenancy, now: int) -> None:
        self._file, self._db, self._cluster, self._live = file, db, cluster, live
        self._deliveries = _deliveries(db, log)
        self._couriers: dict[str, Courier] = {}  # by the hook's name, as are the next two
        self._configured: dict[str, int] = {}
        self._recipients: dict[str, Recipient] = {}
        self._follow_file(now)

    def look(self, now: int) -> None:
        self._follow_file(now)
        free = [courier for courier in self._couriers.values() if courier.is_free(now)]
        if not free:
            return
        namespaces = {courier.hook.namespace for courier in free if courier.hook.namespace}
        with explainers_of(self._db, self._cluster, now) as explainers:
            survey = Survey(explainers, namespaces, now)
            for courier in free:
                courier.report("looking", self._serve(courier, survey, now))

    def wait(self, seconds: float) -> None:
        """Until nothing is being sent, or for so long."""
        deadline = time.monotonic() + seconds
        for courier in self._couriers.values():
            courier.wait(deadline - time.monotonic())

    def close(self) -> None:
        for courier in self._couriers.values():
            courier.dismiss()
        self.wait(_CLOSING_SECONDS)
        self._deliveries.close()

    def _serve(self, courier: Courier, survey: Survey, now: int) -> str | None:
        """Gives what went wrong."""
        name = courier.hook.name
        try:
            if name not in self._recipients:
                ledger = Ledger(self._deliveries, self._cluster, courier.hook)
                self._recipients[name] = Recipient(courier, ledger, self._live, self._configured[name])
            self._recipients[name].serve(survey, now)
        except QueuewhyError as error:
            problem = str(error)
        except (sqlite3.Error, OSError) as error:
            problem = f"The database, or the file beside it that ends in .webhooks, cannot be used: {error}."
        except Exception:  # What one tenant's job brings about must not silence the other hooks.
            _log.exception("A message for the hook %s cannot be made.", name)
            problem = "queuewhy has a fault."
        else:
            return None
        courier.back_off(now)
        return problem

    def _follow_file(self, now: int) -> None:
        hooks = {hook.name: hook for hook in self._file.hooks()}
        for name, courier in list(self._couriers.items()):
            if name not in hooks or hooks[name].audience != courier.hook.audience:
                self._couriers.pop(name).dismiss()
                self._recipients.pop(name, None)
                del self._configured[name]
        for name, hook in hooks.items():
            if name not in self._couriers:
                self._couriers[name], self._configured[name] = Courier(hook), now
            self._couriers[name].readdress(hook)


def _deliveries(db: Path, log: str | None) -> Deliveries:
    if log is None:
        return LocalDeliveries(db)
    from ...events.shared_deliveries import SharedDeliveries  # psycopg is an extra.

    return SharedDeliveries(log)
