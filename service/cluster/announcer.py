"""Posts what a tenant is told of a job as an Event on that job, for `kubectl describe`."""

import logging
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...events.times import format_time
from ...explain.answers.notices import Notice, NoticeKind
from ...explain.notices import Occasion, hopeless_waits, notice_of, reference_to, stops_since
from ...explain.viewer import tenant_viewer
from ...rules.disruptions.deletions import SAYS_WHY_SECONDS
from ..looking import Ages, explainers_of
from .client import Client, ClusterError
from .namespaces import Namespaces

# Kubernetes drops an Event after an hour. So an older stop is not posted, and a wait that lasts is posted again.
_RECENT_SECONDS = 1800
_AGAIN_SECONDS = 900
_MOST_AT_ONCE = 50
_LONGEST_MESSAGE = 1000
_log = logging.getLogger("queuewhy")


class _Manner(NamedTuple):
    reason: str
    type: Literal["Normal", "Warning"]
    wait_seconds: int


_MANNERS: dict[NoticeKind, _Manner] = {
    "preempted": _Manner("PreemptionExplained", "Normal", 2),
    "evicted": _Manner("EvictionExplained", "Normal", 2),
    "disrupted": _Manner("DisruptionExplained", "Normal", SAYS_WHY_SECONDS),
    "cannot-start": _Manner("CannotStart", "Warning", 30),  # Its queue may be applied just after it.
}


class Announcer:
    def __init__(self, client: Client, namespaces: Namespaces, db: Path, cluster: str) -> None:
        self._client, self._namespaces, self._db, self._cluster = client, namespaces, db, cluster
        self._ages = Ages()
        self._handled: dict[str, int] = {}  # when, by the occasion's id

    def look(self, now: int) -> None:
        events: dict[str, dict[str, Any] | None] = {}
        with explainers_of(self._db, self._cluster, now) as explainers:
            occasions = [
                (explainer, occasion)
                for explainer in explainers
                for occasion in (*stops_since(explainer.history, now - _RECENT_SECONDS), *hopeless_waits(explainer))
            ]
            ids = {occasion.id for _, occasion in occasions}
            self._ages.see(ids, now)
            self._handled = {id: time for id, time in self._handled.items() if id in ids}
            due = [(explainer, occasion) for explainer, occasion in occasions if self._is_due(occasion, now)]
            due.sort(key=lambda item: self._turn_of(item[1]))
            for explainer, occasion in due[:_MOST_AT_ONCE]:
                history, namespace = explainer.history, occasion.workload.namespace
                viewer = tenant_viewer(history, namespace, self._namespaces.tenancy(namespace))
                notice = notice_of(explainer, viewer, occasion)
                events[occasion.id] = notice and _event(notice, reference_to(history, occasion.workload), now)
        for id, event in events.items():
            if event:
                self._post(event)
            self._handled[id] = now

    def _is_due(self, occasion: Occasion, now: int) -> bool:
        if occasion.id in self._handled:
            return occasion.kind == "cannot-start" and now - self._handled[occasion.id] >= _AGAIN_SECONDS
        return self._ages.of(occasion.id, now) >= _MANNERS[occasion.kind].wait_seconds

    def _turn_of(self, occasion: Occasion) -> tuple[bool, int]:
        """Thousands of jobs with one mistake must hold up no eviction, and all get their first Event."""
        return occasion.kind == "cannot-start", self._handled.get(occasion.id, 0)

    def _post(self, event: dict[str, Any]) -> None:
        try:
            self._client.post(f"/api/v1/namespaces/{event['involvedObject']['namespace']}/events", event)
        except ClusterError as error:
            if error.status is None or error.status in (401, 429) or error.status >= 500:
                raise
            if error.status != 409:  # One namespace that refuses must not hold up the others.
                _log.warning("An Event was refused: %s", error)


def _event(notice: Notice, job: dict[str, str], now: int) -> dict[str, Any]:
    manner, is_wait = _MANNERS[notice.kind], notice.kind == "cannot-start"
    when = format_time(now if is_wait else int(notice.time.timestamp()))
    return {
        # With this name the API server refuses a second one, also after a restart.
        "metadata": {"name": f"queuewhy.{notice.id}.{notice.reason}" if is_wait else f"queuewhy.{notice.id}"},
        "involvedObject": job,
        "reason": manner.reason,
        "message": " ".join(filter(None, [notice.summary, notice.next_step]))[:_LONGEST_MESSAGE],
        "type": manner.type,
        "source": {"component": "queuewhy"},
        "firstTimestamp": when,
        "lastTimestamp": when,
        "count": 1,
    }
