"""Reads whom a Workload stands for."""

from ...facts.kueue.workloads import OwnersChanged
from ...facts.values import Owner
from ..objects import Metadata, Reference

_PREFIX = "kueue.x-k8s.io/"
_ONE_OWNER = OwnersChanged()


def job_of(metadata: Metadata) -> Reference | None:
    """A group of plain pods has no object of its own, only its name."""
    return Reference(kind="PodGroup", name=metadata.name) if _is_pod_group(metadata) else metadata.owner


def read_owners(metadata: Metadata) -> OwnersChanged:
    references = metadata.owner_references or ()
    # On a worker cluster, MultiKueue copies a Workload with its labels, and makes its job only later.
    is_orphan = not references and metadata.label(f"{_PREFIX}job-uid") != ""
    is_orphan = is_orphan and not metadata.label(f"{_PREFIX}multikueue-origin")
    if not _is_pod_group(metadata):
        return OwnersChanged(is_orphan=True) if is_orphan else _ONE_OWNER
    owners = [Owner(reference.kind, reference.name, reference.uid) for reference in references]
    # The annotation reads like "apps/v1, Kind=StatefulSet". It is there before any pod is.
    kind = metadata.annotation(f"{_PREFIX}job-owner-gvk").rpartition("Kind=")[2]
    name = metadata.annotation(f"{_PREFIX}job-owner-name")
    if kind and name and all((owner.kind, owner.name) != (kind, name) for owner in owners):
        owners.append(Owner(kind, name, metadata.label(f"{_PREFIX}job-uid")))
    return OwnersChanged(group_owners=tuple(owners), is_orphan=not owners and is_orphan)


def _is_pod_group(metadata: Metadata) -> bool:
    return f"{_PREFIX}is-group-workload" in (metadata.annotations or ())
