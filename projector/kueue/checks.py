"""Follows a workload's admission checks, to say which one evicted it, and what it said.

MultiKueue is such a check. To the manager cluster, whatever stops a job on its worker is only a request to retry.
"""

import re

from msgspec import json

from ...events.facts.kueue.state import WorkloadState
from ..rows import EvictionRow, RemoteStop

# Until v0.17, only rejected checks are named. Since then, each one comes quoted, with what it said in brackets.
_REJECTED_CHECKS = re.compile(r"Admission check\(s\): \[?(?P<names>[^\]]*)\]?, were rejected")
_FAILED_CHECKS = re.compile(r"AdmissionChecks? in (?:Retry|Rejected) state: (?P<checks>.*)", re.DOTALL)
_FAILED_CHECK = re.compile(r'"(?P<name>[\w.-]+)"(?: \((?P<said>.*?)\)?)?(?:; (?="[\w.-]+"(?: \(|; |$))|$)', re.DOTALL)
_RESET_CHECK = re.compile(r"Reset to Pending after eviction\. Previously: (?:Retry|Rejected)")
_WORKER = re.compile(r'(?:on worker cluster:?|The workload (?:got reservation|was admitted) on) "(?P<name>[\w.-]+)"')
# The first that matches counts. See pkg/controller/admissionchecks/multikueue/workload.go.
_REMOTE_STOPS: dict[str, RemoteStop] = {
    "Evicted on manager: Preempted ": "preempted-on-manager",
    "Workload evicted on worker cluster": "evicted-on-worker",
    "Reserving remote lost": "lost-on-worker",
    "Admitting remote lost": "lost-on-worker",
    "Admitting remote no longer exists": "lost-on-worker",
}


class Checks:
    def __init__(self) -> None:
        self._failed: dict[str, str] = {}  # what each said
        self._worker: str | None = None

    def follow(self, state: WorkloadState) -> None:
        """The write that evicts a workload also resets its checks, so their words have to be kept from before."""
        failed: dict[str, str] = {}
        for name, check_state in state.checks.states.items():
            said = state.checks.messages.get(name, "")
            self._worker = _worker_named_in(said) or self._worker
            if check_state in ("Retry", "Rejected"):
                failed[name] = said
            elif _RESET_CHECK.match(said):
                failed[name] = self._failed.get(name, "")
        self._failed = failed
        self._worker = state.dispatch.cluster or self._worker

    def added_to(self, row: EvictionRow) -> EvictionRow:
        """Ends the run, so that nothing of it is said of the next eviction."""
        failed = self._failed if "AdmissionCheck" in (row.reason, row.cause) else {}
        named = _checks_named_in(row.message)
        checks = {name: said or failed.get(name, "") for name, said in named.items()} or failed
        texts = [*checks.values(), row.message]
        remote = next(filter(None, map(_remote_stop, texts)), None)
        # The cluster that admitted it after a past eviction need not be the one that it was evicted from.
        known_worker = None if row.time_is_bound else self._worker
        worker = next(filter(None, map(_worker_named_in, texts)), known_worker)
        self._failed, self._worker = dict.fromkeys(self._failed, ""), None
        return row._replace(checks=json.encode(checks).decode() if checks else None, remote=remote, worker=worker)


def _checks_named_in(message: str) -> dict[str, str]:
    """The admission checks that an eviction's message blames, each with what it said, if the message has that."""
    if match := _FAILED_CHECKS.search(message):
        return {check["name"]: check["said"] or "" for check in _FAILED_CHECK.finditer(match["checks"])}
    match = _REJECTED_CHECKS.search(message)
    return dict.fromkeys(re.findall(r"[^,\s]+", match["names"]), "") if match else {}


def _worker_named_in(message: str) -> str | None:
    match = _WORKER.search(message)
    return match["name"] if match else None


def _remote_stop(message: str) -> RemoteStop | None:
    return next((stop for phrase, stop in _REMOTE_STOPS.items() if phrase in message), None)
