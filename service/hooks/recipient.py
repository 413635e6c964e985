"""Decides what one hook is told, and when."""

import logging
from collections.abc import Callable, Iterator

from ...events.errors import QueuewhyError
from ...events.times import DAY, format_time
from ...explain.answers.findings import Finding
from ...explain.notices import notice_of, notice_of_repeats
from ...explain.topics import Topic, rounded
from ...explain.viewer import tenant_viewer
from ...projector.tenancy import Tenancy
from ...rules.loops import LOOP_LENGTH, LOOP_PAUSE
from ..looking import Ages
from .courier import Courier
from .ledger import Ledger, digest
from .messages import Message, about_finding, about_job
from .survey import Found, Survey

LiveTenancy = Callable[[str], Tenancy | None]  # Asks the API server which namespace has a name now.
_FINDINGS_SECONDS = 3600  # as in the metrics
_STOPS_SECONDS = LOOP_LENGTH * LOOP_PAUSE  # enough to see the slowest streak
_OLDEST_SECONDS = DAY
_ERROR_WAIT_SECONDS = 10
_RECONSIDER_SECONDS = 300
_MOST_AT_ONCE = 20
_log = logging.getLogger("queuewhy")


class Recipient:
    def __init__(self, courier: Courier, ledger: Ledger, live: LiveTenancy, configured: int) -> None:
        """`configured` is when this process learned of the hook."""
        self._courier, self._ledger, self._live, self._configured = courier, ledger, live, configured
        self._ages = Ages()
        self._passed_over: dict[tuple[str, ...], int] = {}  # when each topic proved to have nothing to tell
        self._is_tenant_checked = False

    def serve(self, survey: Survey, now: int) -> None:
        """Hands the courier what is due. It must be free."""
        ledger, hook = self._ledger, self._courier.hook
        untold = self._untold(survey, now)
        self._ages.see((topic.keys for _, topic in untold), now)
        self._passed_over = {keys: time for keys, time in self._passed_over.items() if now - time < _RECONSIDER_SECONDS}
        waiting = [found for found in untold if found.topic.keys not in self._passed_over]
        due = [found for found in waiting if self._ages.of(found.topic.keys, now) >= self._wait_for(found.topic)]
        tenancy = None
        if hook.namespace and (due or not self._is_tenant_checked):
            tenancy = self._tenancy(hook.namespace)
        ledger.catch_up(min([now, *(topic.happened for _, topic in waiting)]))
        ledger.save()  # Nothing is sent before it is known for good whose hook this is.
        if messages := list(self._worded(due[:_MOST_AT_ONCE], tenancy, now)):
            self._courier.send(messages, ledger, now)

    def _untold(self, survey: Survey, now: int) -> list[Found]:
        ledger, hook = self._ledger, self._courier.hook
        is_new = ledger.began is None
        began, caught_up = ledger.began or self._configured, self._caught_up(now)
        if hook.namespace:
            all_found = list(survey.of_namespace(hook.namespace, caught_up - _STOPS_SECONDS, began))
        else:
            all_found = list(survey.findings(hook.severity, caught_up - _FINDINGS_SECONDS))
        untold: list[Found] = []
        for found in sorted(all_found, key=lambda found: found.topic.happened):
            topic = found.topic
            is_old_news = is_new and topic.happened < began and not topic.is_open_error
            if is_old_news or ledger.has_told(topic):
                ledger.note_told(topic)
            else:
                untold.append(found)
        ledger.begin(began)
        return untold

    def _caught_up(self, now: int) -> int:
        """It is rounded, so the hooks that work have the same one, and share what is found since."""
        caught_up, oldest = self._ledger.caught_up or rounded(self._configured), rounded(now - _OLDEST_SECONDS)
        if caught_up < oldest:
            name = self._courier.hook.name
            _log.warning("The hook %s is a day behind. It will miss what was before %s.", name, format_time(oldest))
            self._ledger.catch_up(oldest)
        return max(caught_up, oldest)

    def _wait_for(self, topic: Topic) -> int:
        seconds = self._courier.hook.wait_seconds
        return min(seconds, _ERROR_WAIT_SECONDS) if topic.is_open_error else seconds

    def _tenancy(self, namespace: str) -> Tenancy:
        """It is asked for after the read models were read, so no job in those is of a later namespace."""
        self._is_tenant_checked = False
        tenancy, wanted = self._live(namespace), self._courier.hook.namespace_uid
        if tenancy is None or tenancy.uid is None:
            raise QueuewhyError("Its namespace does not exist, or queuewhy may not get namespaces. Nothing is sent.")
        if not (tenancy.uid == wanted if wanted else self._ledger.binds(tenancy.uid)):
            raise QueuewhyError(
                "Its namespace is another of the same name, which may be another team's. Nothing is sent. "
                f"If the hook is meant for that one, set its namespaceUid to {tenancy.uid}."
            )
        self._is_tenant_checked = True
        return tenancy

    def _worded(self, due: list[Found], tenancy: Tenancy | None, now: int) -> Iterator[tuple[Topic, Message]]:
        taken: set[str] = set()
        for found in due:
            topic = found.topic
            if taken.isdisjoint(topic.keys):  # The first of two with one key may tell both.
                taken.update(topic.keys)
                if message := _message(found, tenancy):
                    yield topic, message
                else:
                    self._passed_over[topic.keys] = now


def _message(found: Found, tenancy: Tenancy | None) -> Message | None:
    """Its id stays the same when it is worded again."""
    explainer, topic = found
    history, about = explainer.history, topic.about
    if isinstance(about, Finding):
        id = digest(topic.keys[:1], about.evidence.first)
        return about_finding(about, id, history.cluster, history.stream.scheduler, topic.happened)
    assert tenancy is not None
    viewer = tenant_viewer(history, tenancy.namespace, tenancy)
    first, *repeats = about
    notice = notice_of_repeats(explainer, viewer, about) if repeats else notice_of(explainer, viewer, first)
    return notice and about_job(notice, digest(topic.keys, first.id))
