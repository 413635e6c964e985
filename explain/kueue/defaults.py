"""The LocalQueue and the priority that Kueue would give a new job.

Mirrors `ApplyDefaultLocalQueue` and `ExtractPriority` in pkg/controller/jobframework.
"""

from ...events.facts.cluster import PodPriorityConfigured
from ...events.facts.kueue.queues import PriorityClassConfigured
from ...events.facts.kueue.workloads import PriorityChanged
from ...events.sources.kueue.submissions import Submission
from ...projector.kueue.history import KueueHistory
from ...projector.moment import LATEST
from ...rules.kueue.setup import Setup
from ...rules.kueue.versions import version_range
from ..viewer import TenantViewer
from .answers.standing import Unqueued

_DEFAULT = "default"
_FIRST_WITH_DEFAULT_QUEUE = 0, 12, 0
_LOWEST_PRIORITY = -(2**31)


def default_local_queue(setup: Setup, namespace: str) -> str:
    """Empty if there is none."""
    is_usual = not setup.version or version_range(setup.version).start >= _FIRST_WITH_DEFAULT_QUEUE
    is_on = setup.gates.get("LocalQueueDefaulting", is_usual)
    return _DEFAULT if is_on and (namespace, _DEFAULT) in setup.local_queues else ""


def priority_of(viewer: TenantViewer[KueueHistory], submission: Submission, is_job: bool) -> PriorityChanged | Unqueued:
    """Only a job gets a default, and a bare Workload does not."""
    history, name, is_pod_class = viewer.history, submission.priority_class, submission.is_pod_class
    own_classes = {spec.name: spec.value for spec in history.setup.specs if isinstance(spec, PriorityClassConfigured)}
    recorded = (found.state.first for found in history.cluster_objects.objects(PodPriorityConfigured, LATEST))
    pod_classes = [spec for spec in recorded if isinstance(spec, PodPriorityConfigured)]
    has_default = history.setup.gates.get("WorkloadPriorityClassDefaulting") and _DEFAULT in own_classes
    if is_job and is_pod_class and has_default:
        name, is_pod_class = _DEFAULT, False
    if not name:
        # It goes unnamed, since the namespace may never have used it.
        return PriorityChanged(min((spec.value for spec in pod_classes if spec.is_default and is_job), default=0))
    values = {spec.name: spec.value for spec in pod_classes} if is_pod_class else own_classes
    value = values.get(name) if values else _as_last_used(viewer, name, is_pod_class)
    if value is None:
        reason = "unknown-pod-priority-class" if is_pod_class else "unknown-priority-class"
        return Unqueued(reason=reason, name=name, is_certain=bool(values))
    return PriorityChanged(value, class_name=name, from_pod_class=is_pod_class)


def _as_last_used(viewer: TenantViewer[KueueHistory], name: str, is_pod_class: bool) -> int | None:
    """Where the classes were not recorded, the namespace's own workloads show their values."""
    history = viewer.history
    examples = history.workloads.latest_by_priority(viewer.tenancy, _LOWEST_PRIORITY)
    states = (history.state_of(row.uid) for row in sorted(examples, key=lambda row: -(row.created or 0)))
    used = (state.priority for state in states if state)
    return next((use.priority for use in used if (use.class_name, use.from_pod_class) == (name, is_pod_class)), None)
