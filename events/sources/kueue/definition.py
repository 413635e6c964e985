"""Reads all of a Workload but its status. Nearly every write leaves that as it was, so it is read only once."""

from functools import lru_cache

from msgspec import Raw, json
from msgspec.structs import replace

from ...facts.kueue.state import WorkloadState
from ...facts.values import Identity, Owner
from ..objects import Metadata, Object
from ..observation import created_at
from .labels import read_labels
from .owners import job_of, read_owners
from .workload_spec import read_spec


def read_definition(workload: Object, label_keys: tuple[str, ...]) -> WorkloadState:
    """The state that it would have with no status."""
    lasting = replace(workload.metadata, resource_version="", managed_fields=None, finalizers=None)
    return _definition(workload.api_version, json.encode(lasting), bytes(workload.spec), label_keys)


@lru_cache(maxsize=2048)
def _definition(api_version: str, metadata_json: bytes, spec_json: bytes, label_keys: tuple[str, ...]) -> WorkloadState:
    metadata = json.decode(metadata_json, type=Metadata)
    workload, job = Object(metadata=metadata, spec=Raw(spec_json)), job_of(metadata)
    identity = Identity(
        namespace=metadata.namespace,
        name=metadata.name,
        created=created_at(workload),
        owner=Owner(kind=job.kind, name=job.name, uid=job.uid) if job else None,
        api_version=api_version.rpartition("/")[2],
        labels=read_labels(workload, label_keys),
    )
    terms, priority, size, activation = read_spec(workload, job)
    return WorkloadState(identity, terms, priority, size, activation, read_owners(metadata))
