"""Reads a job's manifest into what its Workload would ask for. Mirrors `ConstructWorkload` in Kueue's jobframework."""

from typing import NamedTuple

import msgspec

from ...errors import QueuewhyError
from ...facts.kueue import workloads as facts
from ..job_files import JobManifest
from ..objects import Metadata, Object
from .job_kinds import PREFIX, READERS, Pods, whole_number
from .pod_sets import pod_set_of
from .topology import TopologyRequestShape
from .workload_spec import read_spec

_MOST_POD_SETS = 18  # Kueue's own limit
_MOST_PODS = 2**31 - 1
_ONLY_CLASSES = "A preview takes a priority only as the name of a class"
_OF_ANOTHER_WORKLOAD: tuple[facts.Feature, ...] = "variant", "variant-parent", "preemption-gate"


class Submission(NamedTuple):
    """It has no priority but the name of a class."""

    terms: facts.TermsChanged
    size: facts.Resized
    priority_class: str
    is_pod_class: bool
    is_suspended: bool
    is_active: bool = True
    unmodelled: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()  # as the codes of notes


def read_submission(manifest: JobManifest) -> Submission:
    obj = manifest.object
    try:
        submission = _of_workload(obj) if obj.kind == "Workload" else _of_job(obj)
        _check(submission.size.pod_sets)
    except (ValueError, msgspec.MsgspecError) as error:
        problem = str(error).replace("`$", "`spec")[:400]
        raise QueuewhyError(f"This {obj.kind} cannot be previewed: {problem}.") from None
    return submission


def _of_workload(obj: Object) -> Submission:
    if not obj.spec:
        raise ValueError("it has no spec")
    terms, priority, size, activation = read_spec(obj, obj.metadata.owner)
    if priority.boost or (priority.priority and not priority.class_name):
        given = f"the annotation {PREFIX}priority-boost" if priority.boost else "spec.priority"
        raise QueuewhyError(f"{_ONLY_CLASSES}, and not as a number. Remove {given}, or name a class in its place.")
    unmodelled = [f"Workload as a {feature}" for feature in terms.features if feature in _OF_ANOTHER_WORKLOAD]
    unmodelled += ["Workload as the growth of a running job"] if terms.replaces else []
    return Submission(
        terms=terms,
        size=size,
        priority_class=priority.class_name or "",
        is_pod_class=priority.from_pod_class,
        is_suspended=True,
        is_active=activation.active,
        unmodelled=tuple(unmodelled),
        caveats=("priority-from-class",) if priority.priority else (),
    )


def _of_job(obj: Object) -> Submission:
    job, metadata = READERS[obj.kind](obj), obj.metadata
    if empty := next((pods for pods in job.pods if not pods.template.spec.containers), None):
        raise ValueError(f"its pods ({empty.name}) have no containers")
    terms = facts.TermsChanged(
        local_queue=metadata.label(f"{PREFIX}queue-name"),
        time_limit=whole_number(metadata.label(f"{PREFIX}max-exec-time-seconds")) or None,
        features=("admission-gate",) if metadata.annotation(f"{PREFIX}admission-gated-by") else (),
    )
    own_class = metadata.label(f"{PREFIX}priority-class")
    pod_classes = job.pod_priority_class, *(pods.template.spec.priority_class_name for pods in job.pods)
    prebuilt = f"{PREFIX}prebuilt-workload-name"
    has_runtime_class = any(pods.template.spec.runtime_class_name for pods in job.pods)
    return Submission(
        terms=terms,
        size=facts.Resized(pod_sets=tuple(map(_pod_set, job.pods))),
        priority_class=own_class or next(filter(None, pod_classes), ""),
        is_pod_class=not own_class,
        is_suspended=job.is_suspended,
        unmodelled=(prebuilt,) if metadata.label(prebuilt) or metadata.annotation(prebuilt) else (),
        caveats=job.caveats + (("runtime-class",) if has_runtime_class else ()),
    )


def _pod_set(pods: Pods) -> facts.PodSet:
    template = pods.template
    return pod_set_of(pods.name.lower(), pods.count, pods.min_count, template.spec, _topology(template.metadata))


def _topology(template: Metadata) -> TopologyRequestShape:
    """Mirrors `Build` in pkg/controller/jobframework/tas.go."""

    def annotation(name: str) -> str | None:
        return template.annotation(f"{PREFIX}podset-{name}") or None

    required, preferred = annotation("required-topology"), annotation("preferred-topology")
    slice_size = whole_number(annotation("slice-size") or "")
    request = {
        "required": required,
        "preferred": None if required else preferred,
        "unconstrained": not (required or preferred) and annotation("unconstrained-topology") in ("true", "True"),
        "podSetGroupName": annotation("group-name") if required or preferred else None,
        "podSetSliceRequiredTopology": annotation("slice-required-topology") if slice_size else None,
        "podSetSliceSize": slice_size or 0,
    }
    constraints = annotation("slice-required-topology-constraints") or "[]"
    layers = msgspec.json.decode(constraints, type=list[dict[str, str | int]])
    return msgspec.convert(request | {"podsetSliceRequiredTopologyConstraints": layers}, TopologyRequestShape)


def _check(pod_sets: tuple[facts.PodSet, ...]) -> None:
    """Kubernetes or Kueue would refuse these."""
    if not 0 < len(pod_sets) <= _MOST_POD_SETS:
        raise ValueError(f"it has {len(pod_sets):,} pod sets, and Kueue takes from 1 to {_MOST_POD_SETS}")
    if len({pod_set.name for pod_set in pod_sets}) < len(pod_sets):
        raise ValueError("two of its pod sets have the same name")
    for pod_set in pod_sets:
        if pod_set.count > _MOST_PODS:
            raise ValueError("it has more pods than Kueue can count")
        if pod_set.min_count is not None and not 0 < pod_set.min_count <= pod_set.count:
            raise ValueError(f"the fewest pods that it accepts, {pod_set.min_count}, is not from 1 to {pod_set.count}")
        if negative := [resource for resource, amount in pod_set.requests.items() if amount < 0]:
            raise ValueError(f"it asks for a negative amount of {negative[0]}")
        if odd := [resource for resource in pod_set.requests if len(resource.split()) != 1 or " " in resource]:
            raise ValueError(f"{odd[0]!r} is not the name of a resource")
