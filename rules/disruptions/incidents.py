"""Puts the pods of one job together: which were disrupted, what that cost, and what became of the job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...events.facts.values import Amounts
from .causes import Hit, hits_on
from .deletions import SAYS_WHY_SECONDS, is_stopped_by_scheduler, judge_deletion
from .records import Ending, Instant, PodRecord

Aftermath = Literal[
    "pod-kept",  # Only a container ended, and its pod stayed.
    "replaced",
    "replacement-waiting",
    "not-replaced",
    "evicted",  # by the batch scheduler, before any new pod ran
    "job-failed",
    "job-deleted",
    "job-ended",
]
_INCIDENT_SECONDS = 10


class Work(NamedTuple):
    requests: Amounts
    seconds: int


@dataclass
class Disruption:
    pod: PodRecord
    hit: Hit
    ran_seconds: int | None
    incident: int = 0
    aftermath: Aftermath = "not-replaced"
    replacement: PodRecord | None = None
    taken_along: list[PodRecord] = field(default_factory=list[PodRecord])  # stopped because this one was

    @property
    def lost(self) -> list[Work] | None:
        """None if it is not known. An eviction counts all that the job held, so nothing is counted twice."""
        if self.aftermath == "evicted":
            return []
        if self.pod.spec is None or self.ran_seconds is None:
            return None
        others = [(pod.spec, _last_start(pod), pod.stopped) for pod in self.taken_along]
        # Where only the earliest time of the hit is known, the pod may have run until it was given up.
        evidence = self.hit.evidence
        doubt = evidence.noticed_at - self.hit.when.time if evidence.is_time_rough and evidence.noticed_at else 0
        return [
            Work(self.pod.spec.requests, self.ran_seconds + max(0, doubt)),
            *(Work(spec.requests, max(0, end.time - start)) for spec, start, end in others if spec and start and end),
        ]


def disruptions_of(pods: Sequence[PodRecord], evictions: Sequence[Instant]) -> list[Disruption]:
    """In order of time. `evictions` are those of the whole job."""
    placed = [pod for pod in pods if pod.node_name or pod.spec is None]
    disruptions = [disruption for pod in placed for disruption in _shown_by(pod, evictions)]
    _add_deletions(disruptions, placed, evictions)
    disruptions.sort(key=_in_order)
    _number_incidents(disruptions)
    _add_aftermaths(disruptions, pods, evictions)
    return disruptions


def explains(disruption: Disruption, ending: Ending) -> bool:
    """Whether it accounts for its job's failure. A new pod may have started just before the Job gave up."""
    is_just_before = 0 <= ending.when.time - disruption.hit.when.time <= SAYS_WHY_SECONDS
    return disruption.aftermath == "job-failed" or (is_just_before and ending.reason != "DeadlineExceeded")


def _shown_by(pod: PodRecord, evictions: Sequence[Instant]) -> Iterator[Disruption]:
    since = pod.started
    for hit in hits_on(pod):
        # Volcano marks its victims as kube-scheduler does, and once a job is evicted its pods may fail in any way.
        if not is_stopped_by_scheduler(pod, hit.when, evictions):
            yield Disruption(pod, hit, _seconds(since, hit.when))
        since = hit.when.time


def _add_deletions(disruptions: list[Disruption], pods: Sequence[PodRecord], evictions: Sequence[Instant]) -> None:
    accounted_for = {disruption.pod.uid for disruption in disruptions if not disruption.hit.restarts_in_place}
    evicted, succeeded = [pod for pod in pods if pod.evicted], [pod for pod in pods if pod.has_succeeded]
    deleted = [(pod, pod.stopped) for pod in pods if pod.stopped and not (pod.own_end or pod.evicted)]
    causes = sorted(disruptions, key=_in_order)
    for pod, when in sorted(deleted, key=lambda pair: (pair[1].time, pair[1].version or 0, pair[0].name)):
        if pod.uid in accounted_for or is_stopped_by_scheduler(pod, when, evictions):
            continue
        before = [cause for cause in causes if not when.is_before(cause.hit.when) and _overlap(cause, pod)]
        verdict = judge_deletion(pod, when, [*(cause.pod for cause in before), *evicted], succeeded)
        if isinstance(verdict, Hit):
            disruptions.append(Disruption(pod, verdict, _seconds(_last_start(pod), when)))
            causes += [] if verdict.evidence.is_job_wide else disruptions[-1:]
        elif verdict == "consequence" and before and (last := max(before, key=_in_order)).pod is not pod:
            last.taken_along.append(pod)


def _overlap(cause: Disruption, pod: PodRecord) -> bool:
    """A controller may have made a pod before it learned of the failure that it then deletes the pod for."""
    return pod.created.time <= (cause.pod.stopped or cause.hit.when).time + SAYS_WHY_SECONDS


def _last_start(pod: PodRecord) -> int | None:
    """The runs that failed in place have been counted already."""
    restarts = [hit.when.time for hit in hits_on(pod) if hit.restarts_in_place]
    return restarts[-1] if restarts else pod.started


def _seconds(since: int | None, until: Instant) -> int | None:
    return None if since is None else max(0, until.time - since)


def _in_order(disruption: Disruption) -> tuple[int, str]:
    return disruption.hit.when.time, disruption.pod.name


def _number_incidents(disruptions: Sequence[Disruption]) -> None:
    """An incident is the pods that one cause hit together. A pod's replacement is never part of the same one."""
    firsts: list[Disruption] = []
    for disruption in disruptions:
        first = firsts[-1] if firsts else None
        is_same = (
            first is not None
            and first.hit.cause == disruption.hit.cause
            and first.pod is not disruption.pod
            and disruption.hit.when.time - first.hit.when.time <= _INCIDENT_SECONDS
            and not first.hit.when.is_before(disruption.pod.created)
        )
        firsts += [] if is_same else [disruption]
        disruption.incident = len(firsts)


def _add_aftermaths(disruptions: Sequence[Disruption], pods: Sequence[PodRecord], evictions: Sequence[Instant]) -> None:
    unclaimed = sorted((pod for pod in pods if pod.spec), key=lambda pod: (pod.created.time, pod.name))
    for disruption in disruptions:
        if not (disruption.hit.restarts_in_place or disruption.hit.evidence.is_job_wide):
            successors = (pod for pod in unclaimed if _may_replace(pod, disruption))
            if replacement := next(successors, None):
                unclaimed.remove(replacement)
                disruption.replacement = replacement
        is_last = disruption.incident == disruptions[-1].incident
        disruption.aftermath = _aftermath(disruption, evictions, is_last)


def _may_replace(pod: PodRecord, disruption: Disruption) -> bool:
    """One of the same size that was made afterwards. Nothing on a pod says which one it replaces."""
    hit_pod = disruption.pod
    is_alike = hit_pod.spec is None or (pod.spec is not None and pod.spec.requests == hit_pod.spec.requests)
    return is_alike and pod is not hit_pod and disruption.hit.when.is_before(pod.created)


def _aftermath(disruption: Disruption, evictions: Sequence[Instant], is_last: bool) -> Aftermath:
    pod, hit, replacement = disruption.pod, disruption.hit, disruption.replacement
    ending = pod.ending
    if hit.evidence.is_job_wide:
        return "job-failed" if hit.cause == "deadline" else "job-deleted"
    has_failed = ending and ending.kind == "failed" and ending.reason != "DeadlineExceeded"
    has_failed_soon = ending and has_failed and ending.when.time <= hit.when.time + SAYS_WHY_SECONDS
    if hit.restarts_in_place:
        return "job-failed" if has_failed_soon and is_last else "pod-kept"
    restarted = replacement.started if replacement else None
    if any(not stop.is_before(hit.when) and (restarted is None or stop.time < restarted) for stop in evictions):
        return "evicted"
    if restarted is not None:
        return "replaced"
    if ending:
        return "job-failed" if has_failed_soon or (has_failed and replacement is None) else "job-ended"
    return "replacement-waiting" if replacement else "not-replaced"
