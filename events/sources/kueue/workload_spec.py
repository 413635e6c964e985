"""Reads a Workload's spec, with the few labels and annotations that change how Kueue schedules it."""

import re
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw
from msgspec.json import decode

from ...facts.kueue import workloads as facts
from ..objects import Metadata, Object, Reference, Shape, undeclared
from ..pod_specs import Int32
from .pod_sets import PodSetShape

_PREFIX = "kueue.x-k8s.io/"
_SCHEDULING_KEYS = frozenset(
    _PREFIX + name
    for name in (
        "priority-boost",
        "elastic-job",
        "workload-slice-replacement-for",
        "workload-allowed-resource-flavors",
        "admission-gated-by",
        "concurrent-admission-parent",
        "multikueue-origin",
    )
)
_LabelPairs = tuple[tuple[str, str], ...]  # Unlike a dictionary, these can be part of a cache's key.


class _Spec(Shape, frozen=True):
    pod_sets: tuple[PodSetShape, ...]
    queue_name: str = ""
    priority: Int32 | None = None
    priority_class_name: str | None = None  # in v1beta1
    priority_class_source: str = ""  # in v1beta1
    priority_class_ref: Reference | None = None  # in v1beta2
    active: bool | None = None
    maximum_execution_time_seconds: Int32 | None = None
    preemption_gates: tuple[Raw, ...] = ()


class SpecFacts(NamedTuple):
    terms: facts.TermsChanged
    priority: facts.PriorityChanged
    size: facts.Resized
    activation: facts.ActivationChanged


def read_spec(workload: Object, owner: Reference | None) -> SpecFacts:
    # Under concurrent admission, a parent Workload owns its variants.
    is_variant = owner is not None and owner.kind == "Workload"
    return _spec_facts(bytes(workload.spec), _scheduling_labels(workload.metadata), is_variant)


def _scheduling_labels(metadata: Metadata) -> _LabelPairs:
    """Labels and annotations alike, without Kueue's prefix."""
    return tuple(
        (key.removeprefix(_PREFIX), str(decode(values[key])))
        for values in (metadata.labels, metadata.annotations)
        if values
        for key in sorted(_SCHEDULING_KEYS.intersection(values))
    )


@lru_cache(maxsize=2048)
def _spec_facts(spec_json: bytes, label_pairs: _LabelPairs, is_variant: bool) -> SpecFacts:
    spec = decode(spec_json, type=_Spec)
    labels = dict(label_pairs)
    return SpecFacts(
        terms=_terms(spec, labels, is_variant, _unknown_fields(spec_json)),
        priority=_priority(spec, labels),
        size=facts.Resized(pod_sets=tuple(pod_set.read() for pod_set in spec.pod_sets)),
        activation=facts.ActivationChanged(active=spec.active is not False),
    )


def _unknown_fields(spec_json: bytes) -> tuple[str, ...]:
    spec = decode(spec_json, type=dict[str, Raw])
    pod_sets = decode(spec["podSets"], type=list[dict[str, Raw]])
    of_pod_sets = {f"podSets.{name}" for pod_set in pod_sets for name in undeclared(pod_set, PodSetShape)}
    return (*undeclared(spec, _Spec), *sorted(of_pod_sets))


def _terms(
    spec: _Spec, labels: dict[str, str], is_variant: bool, unknown_fields: tuple[str, ...]
) -> facts.TermsChanged:
    features: dict[facts.Feature, bool] = {
        "elastic": labels.get("elastic-job") == "true",
        "variant": is_variant,
        "variant-parent": "concurrent-admission-parent" in labels,
        "admission-gate": bool(labels.get("admission-gated-by")),
        "preemption-gate": bool(spec.preemption_gates),
        "multikueue": "multikueue-origin" in labels,
    }
    return facts.TermsChanged(
        local_queue=spec.queue_name,
        time_limit=spec.maximum_execution_time_seconds,
        features=tuple(feature for feature, is_used in features.items() if is_used),
        allowed_flavors=tuple(re.findall(r"[^,\s]+", labels.get("workload-allowed-resource-flavors", ""))),
        replaces=labels.get("workload-slice-replacement-for"),
        unknown_fields=unknown_fields,
    )


def _priority(spec: _Spec, labels: dict[str, str]) -> facts.PriorityChanged:
    if reference := spec.priority_class_ref:
        class_name, class_group = reference.name, reference.group
    else:
        class_name, class_group = spec.priority_class_name or None, spec.priority_class_source
    boost = labels.get("priority-boost", "")
    return facts.PriorityChanged(
        priority=spec.priority or 0,
        boost=int(boost) if re.fullmatch(r"[+-]?\d{1,10}", boost) else 0,
        class_name=class_name,
        from_pod_class=class_group.startswith("scheduling."),  # A pod's PriorityClass is in scheduling.k8s.io.
    )
