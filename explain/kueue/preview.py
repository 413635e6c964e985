"""Puts a job that does not exist at the end of its line, and says what Kueue would do with it."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import ActivationChanged, PriorityChanged
from ...events.facts.values import Identity
from ...events.sources.job_files import JobManifest
from ...events.sources.kueue.submissions import Submission, read_submission
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.mismatches import is_usage_in_doubt
from ...projector.kueue.newcomer import NEWCOMER_UID, HistoryWithNewcomer
from ...projector.rows import WorkloadRow
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.scheduling.decision import Decision, decide, smallest
from ...rules.kueue.scheduling.flavors import Mode
from ...rules.kueue.scheduling.places import is_placement_unknown
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.waiting.diagnosis import Diagnosis
from ...rules.kueue.waiting.never import emptied
from ...rules.kueue.workloads import Holding
from ..amounts import amounts, maybe_time, totals
from ..answers.base import Note, Workload
from ..answers.stops import PriorityClass
from ..forecasts import not_for_outlook
from ..notes import tenant_notes
from ..periods import Period
from ..viewer import TenantViewer
from ..wording import say
from . import waits
from .answers.explanations import Exposure
from .answers.pending import TenantPending
from .answers.previews import KueuePreview, Start
from .answers.standing import Unqueued
from .defaults import default_local_queue, priority_of
from .exposure import exposure_of
from .pending import tenant_pending
from .pending_analysis import PendingAnalysis
from .pending_cause import cause_fields

Fields = dict[str, Any]
_MOST_NAMED = 20


def preview(viewer: TenantViewer[KueueHistory], manifest: JobManifest) -> KueuePreview:
    history, namespace, kind = viewer.history, viewer.namespace, manifest.object.kind
    submission, is_job = read_submission(manifest), kind != "Workload"
    local_queue = submission.terms.local_queue or (default_local_queue(history.setup, namespace) if is_job else "")
    priority = priority_of(viewer, submission, is_job)
    row = WorkloadRow(NEWCOMER_UID, namespace, manifest.name, history.now, local_queue=local_queue, phase="waiting")
    if not local_queue and is_job:
        fields = _unqueued(Unqueued(reason="no-queue-label", name=None, is_certain=submission.is_suspended))
    elif isinstance(priority, Unqueued):
        fields = _unqueued(priority)
    else:
        state = _as_submitted(row, submission, priority)
        viewer = waits.looking_at(viewer, history := HistoryWithNewcomer(history, state))
        fields = _queued(viewer, row, state, submission.unmodelled)
    class_name = priority.class_name if isinstance(priority, PriorityChanged) else priority.name
    is_pod_class = priority.from_pod_class if isinstance(priority, PriorityChanged) else submission.is_pod_class
    pod_sets, requests = submission.size.pod_sets, Counter[str]()
    for pod_set in pod_sets:
        requests.update({resource: amount * pod_set.count for resource, amount in pod_set.requests.items()})
    of_recording = tenant_notes(history, Period(history.now), [])
    job, job_kind = (row.name, kind) if is_job else (None, None)
    return KueuePreview(
        namespace=namespace,
        cluster=history.cluster,
        scheduler=history.stream.scheduler,
        # The value of its class stays out: the namespace may never have used that.
        workload=Workload(
            namespace=namespace, name=row.name, uid="", job=job, job_kind=job_kind, queue=history.queue_of(row)
        ),
        as_of=maybe_time(history.now or None),
        pods=sum(pod_set.count for pod_set in pod_sets),
        requests=totals(requests),
        local_queue=local_queue or None,
        priority_class=PriorityClass(name=class_name, is_for_pods=is_pod_class) if class_name else None,
        time_limit_seconds=submission.terms.time_limit,
        notes=[*map(_note, submission.caveats), *_queue_notes(history, waits.open_queue(viewer, row)), *of_recording],
        **fields,
    )


def _as_submitted(row: WorkloadRow, submission: Submission, priority: PriorityChanged) -> WorkloadState:
    """It is newer than every workload that was recorded."""
    identity = Identity(row.namespace, row.name, (row.created or 0) + 1)
    terms = replace(submission.terms, local_queue=row.local_queue)
    return WorkloadState(identity, terms, priority, submission.size, ActivationChanged(submission.is_active))


def _unqueued(unqueued: Unqueued) -> Fields:
    if not unqueued.is_certain:
        return {"outcome": None, "doubt": "unqueued", "unqueued": unqueued}
    fields = cause_fields(Diagnosis("no-workload"), None)
    fields["outlook"] = "never"
    return {"outcome": "never", "unqueued": unqueued, "pending": TenantPending(**fields, **not_for_outlook("never"))}


def _queued(
    viewer: TenantViewer[KueueHistory],
    row: WorkloadRow,
    state: WorkloadState,
    unmodelled: tuple[str, ...],
) -> Fields:
    history, snapshot, queue = viewer.history, viewer.history.snapshot, waits.open_queue(viewer, row)
    if missing := _missing_queue(history, row):
        pending = TenantPending(**cause_fields(missing, state), **not_for_outlook("never"))
        return {"outcome": "never", "pending": pending}
    if queue and queue.policy.concurrent_admission:
        unmodelled += ("ClusterQueue.spec.concurrentAdmissionPolicy",)
    if unmodelled:
        return {"outcome": None, "doubt": "unmodelled", "unmodelled": list(unmodelled)}
    analysis = PendingAnalysis(viewer, row, state, queue, None)
    diagnosis = analysis.diagnosis
    if diagnosis.unmodelled:
        return {"outcome": None, "doubt": "unmodelled", "unmodelled": list(diagnosis.unmodelled)}
    if diagnosis.cause == "unknown":
        return {"outcome": None, "doubt": "queue-unknown"}
    if diagnosis.outlook == "never":
        return {"outcome": "never", "pending": tenant_pending(viewer, analysis)}
    if diagnosis.decision and _gets_quota(diagnosis, diagnosis.decision):
        return _with_quota(viewer, diagnosis, diagnosis.decision)
    demand = analysis.demand
    alone = decide(emptied(snapshot).by_quota_alone(), smallest(snapshot, demand)) if demand else None
    exposure = _exposure(emptied(snapshot), alone) if alone and alone.mode == Mode.FIT else None
    return {
        "outcome": "waits",
        "pending": tenant_pending(viewer, analysis),
        "exposure": exposure and exposure.model_copy(update={"quota": []}),
    }


def _missing_queue(history: KueueHistory, row: WorkloadRow) -> Diagnosis | None:
    """A queue is known to be missing only if others of its kind were recorded."""
    setup, queue = history.setup, history.queue_of(row)
    if queue is None and setup.local_queues:
        return Diagnosis("missing-local-queue", (row.local_queue or "",))
    if queue and setup.queues and queue not in setup.queues:
        return Diagnosis("missing-cluster-queue", (queue,))
    return None


def _gets_quota(diagnosis: Diagnosis, decision: Decision) -> bool:
    """Kueue does not wait for what evicted workloads are about to release, if it finds other victims."""
    if diagnosis.cause == "quota-held-by-evicted":
        return any(not target.holding.evicted for target in decision.search.targets)
    return (
        not diagnosis.no_room if diagnosis.cause == "topology" else diagnosis.cause in ("fits", "preemption-not-made")
    )


def _with_quota(viewer: TenantViewer[KueueHistory], diagnosis: Diagnosis, decision: Decision) -> Fields:
    snapshot, demand = viewer.history.snapshot, decision.assignment.demand
    victims = [target.holding for target in decision.search.targets]
    own_victims = viewer.workloads((victim.uid for victim in victims), len(victims))
    checks = list(snapshot.setup.queues[demand.queue.name].checks)
    start = Start(
        pods=sum(pod_set.pods for pod_set in demand.pod_sets),
        gets=amounts(decision.assignment.request),
        victims=own_victims[:_MOST_NAMED],
        preempts_others=len(own_victims) < len(victims),
        reasons=sorted({target.reason for target in decision.search.targets}),
        checks=checks,
    )
    fields: Fields = {"start": start, "exposure": _exposure(snapshot.without(victims), decision)}
    if checks and not victims:
        checking = cause_fields(Diagnosis("admission-check", tuple(checks)), None)
        return fields | {"outcome": "waits", "pending": TenantPending(**checking, **not_for_outlook("unknown"))}
    if is_placement_unknown(snapshot, demand):
        return fields | {"outcome": None, "doubt": "nodes-unknown"}
    if diagnosis.cause == "preemption-not-made" and diagnosis.blockers:
        return fields | {"outcome": None, "doubt": "blocked-preemption"}
    return fields | {"outcome": "preempts" if victims else "starts"}


def _exposure(snapshot: Snapshot, decision: Decision) -> Exposure:
    demand, request, *_ = decision.assignment
    return exposure_of(
        snapshot.having(holding := Holding(NEWCOMER_UID, demand.queue, demand.priority, request)), holding
    )


def _queue_notes(history: KueueHistory, queue: ResourceNode | None) -> list[Note]:
    if queue is None:
        return []
    is_in_doubt = is_usage_in_doubt(history, [node for node in queue.root.walk() if node.is_queue])
    codes = {"usage-in-doubt": is_in_doubt, "admission-blocked": history.setup.options.block_admission}
    return [_note(code) for code, applies in codes.items() if applies]


def _note(code: str) -> Note:
    return Note(code=code, message=say(f"kueue/preview.{code}"))
