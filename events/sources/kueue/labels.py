"""Reads the labels that were asked for off a Workload. Kueue copies none from its job unless it is told to."""

from collections.abc import Sequence

from ...facts.values import Labels
from ..objects import Metadata, Object, Shape


class _Template(Shape, frozen=True):
    metadata: Metadata | None = None


class _PodSet(Shape, frozen=True):
    template: _Template = _Template()


class _Spec(Shape, frozen=True):
    pod_sets: tuple[_PodSet, ...] | None = None


def read_labels(workload: Object, keys: Sequence[str]) -> Labels:
    """Its own label counts, or else that of its first pod template which has one."""
    if not keys:
        return ()
    templates = (pod_set.template.metadata for pod_set in workload.spec_as(_Spec).pod_sets or ())
    values: dict[str, str] = {}
    for metadata in (workload.metadata, *filter(None, templates)):
        values = dict(metadata.labels_among(keys)) | values
    return tuple(sorted(values.items()))
