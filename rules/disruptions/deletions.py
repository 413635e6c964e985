"""Tells why a pod was deleted, when nothing on the pod says so.

Its scheduler, its job's controller and a person all delete a pod in the same way, and it ends with 143 or 137 each
time. Only what happened around it tells them apart. Where that leaves a doubt, it is no disruption.
"""

from collections.abc import Sequence
from typing import Literal

from ...events.facts.cluster import JobSpecified
from .causes import Evidence, Hit
from .records import Ending, Instant, PodRecord

# A controller deletes the pods first and then says why, and has to try again if that write is refused.
SAYS_WHY_SECONDS = 30
_REACTION_SECONDS = 10  # until a controller has acted on a pod that is gone
_START_SECONDS = 2  # from the start of a Job, at which its deadline begins, until its pods are made
_SCALED_OWNERS = "ReplicaSet", "StatefulSet"  # They delete pods whenever they are scaled down or updated.


def is_stopped_by_scheduler(pod: PodRecord, when: Instant, evictions: Sequence[Instant]) -> bool:
    """`evictions` are those of its whole job. A suspended Job's controller deletes any pod that it has."""
    stops = (*evictions, *(pod.job.suspensions if pod.job else ()), *([pod.evicted] if pod.evicted else ()))
    return any(not stop.is_before(pod.created) and not when.is_before(stop) for stop in stops)


def judge_deletion(
    pod: PodRecord, when: Instant, troubled: Sequence[PodRecord], succeeded: Sequence[PodRecord]
) -> Hit | Literal["consequence"] | None:
    """`troubled` are the job's other pods that were hit or evicted before. None is a routine deletion."""
    ending = _ending_by(pod, when)
    if pod.terminating is None:  # It vanished while nobody watched, perhaps after it had succeeded.
        return None if ending else Hit("unknown", when, Evidence(is_time_rough=True))
    if not pod.owner_kind:  # It has no controller, and its workload ends in whatever way the pod happens to exit.
        return Hit("deleted", when, Evidence(is_job_wide=ending is not None))
    if pod.owner_kind in _SCALED_OWNERS or (ending and ending.kind == "succeeded"):
        return None
    if ending and ending.reason == "DeadlineExceeded":
        return Hit("deadline", when, Evidence(ending.reason, is_job_wide=True))
    if ending is None and pod.job and (foreseen := _before_the_job_says_why(pod, pod.job.spec, when, troubled)):
        return foreseen
    if ending and ending.kind == "failed":
        if pod.job is None and not troubled:
            return Hit("unknown", when)  # Its controller gave up, for a reason that only its own object has.
        # With nothing before it, this deletion is itself what the Job counted as a failure.
        is_first = not troubled and when.is_before(ending.when)
        return Hit("deleted", when) if is_first else "consequence"
    # An operator may restart the whole job for one pod, or clean up once its leading pod is done. So may a JobSet.
    if pod.job is None or pod.job.is_part:
        if any(_follows(when, other) for other in troubled):
            return "consequence"
        if any(_follows(when, other) for other in succeeded):
            return None
    return Hit("deleted", when, Evidence(is_job_wide=ending is not None))


def _before_the_job_says_why(
    pod: PodRecord, job: JobSpecified, when: Instant, troubled: Sequence[PodRecord]
) -> Hit | Literal["consequence"] | None:
    """The recording may end in between. The Job's own limits still show whether it had to give up."""
    if job.deadline_seconds is not None and when.time - pod.created.time >= job.deadline_seconds - _START_SECONDS:
        return Hit("deadline", when, Evidence(is_job_wide=True))
    failures = [other for other in troubled if not (job.ignores_disruptions and other.target)]
    is_past_its_limit = job.backoff_limit is not None and len(failures) > job.backoff_limit
    return "consequence" if is_past_its_limit and any(_follows(when, other) for other in failures) else None


def _ending_by(pod: PodRecord, when: Instant) -> Ending | None:
    endings = (pod.job and pod.job.ending, pod.workload_ending)
    by_then = [ending for ending in endings if ending and ending.when.time <= when.time + SAYS_WHY_SECONDS]
    # A JobSet that has succeeded or failed deletes those of its Jobs that still run.
    return min(by_then, key=lambda ending: ending.kind in ("deleted", "ended"), default=None)


def _follows(when: Instant, other: PodRecord) -> bool:
    if other.stopped is None:  # It failed in place, or is on a lost node.
        return any(0 <= when.time - exit.when.time <= _REACTION_SECONDS for exit in other.exits)
    gone = other.stopped if other.own_end else other.deleted
    return not when.is_before(other.stopped) and (gone is None or when.time <= gone.time + _REACTION_SECONDS)
