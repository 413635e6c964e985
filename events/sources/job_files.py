"""Finds the job in a file of manifests. The file may come from any tenant, so it is held to tight limits."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, cast

import msgspec

from ..errors import QueuewhyError
from .lines import Lines, Record, Unreadable, is_damage
from .objects import Object, decode_object
from .records import WrongSort, read_records

MAX_JOB_FILE = 256 * 1024  # bytes, also once it is decompressed and its YAML aliases are expanded
_GROUP_OF = {
    "Job": "batch",
    "JobSet": "jobset.x-k8s.io",
    "Pod": "",
    "RayJob": "ray.io",
    "PyTorchJob": "kubeflow.org",
    "Workload": "kueue.x-k8s.io",
}
_KINDS = "a Job, JobSet, Pod, RayJob, PyTorchJob or Workload"
_LONGEST_NAME = 253


class TooLarge(QueuewhyError):
    def __init__(self, file_name: str) -> None:
        super().__init__(f"{file_name} is larger than {MAX_JOB_FILE // 1024} KiB, which is the limit for a preview.")


class JobManifest(NamedTuple):
    object: Object
    json: bytes  # of this document alone

    @property
    def name(self) -> str:
        return self.object.metadata.name[:_LONGEST_NAME] or f"The {self.object.kind}"


def read_job_file(stream: BinaryIO, file_name: str) -> JobManifest:
    """Other objects beside the job, such as its ConfigMap, are passed over."""
    manifests = list(_manifests(_text_of(stream, file_name), file_name))
    jobs = [manifest for manifest in manifests if _is_job(manifest.object)]
    if len(jobs) > 1:
        raise QueuewhyError(f"{file_name} holds {len(jobs):,} jobs. A preview takes one at a time.")
    if not jobs:
        held = _described(manifests[0].object) if manifests else "no manifest"
        raise QueuewhyError(f"{file_name} holds {held}. A preview takes {_KINDS}.")
    return jobs[0]


def _text_of(stream: BinaryIO, file_name: str) -> bytes:
    saved = stream.read(MAX_JOB_FILE + 1)
    if len(saved) > MAX_JOB_FILE:
        raise TooLarge(file_name)
    text = bytearray()
    try:
        for line in Lines(io.BytesIO(saved)):
            text += line.encode(errors="replace")
            if len(text) > MAX_JOB_FILE:
                raise TooLarge(file_name)
    except Exception as error:
        if not is_damage(error):
            raise
        raise QueuewhyError(f"{file_name} is compressed, and cut short or damaged.") from None
    return bytes(text)


def _manifests(text: bytes, file_name: str) -> Iterator[JobManifest]:
    line = expanded = 0
    try:
        for piece in read_records(io.BytesIO(text)):
            line = piece.line
            if isinstance(piece, Unreadable):
                raise ValueError(piece.why)
            if isinstance(piece, Record):
                if (expanded := expanded + len(piece.json)) > MAX_JOB_FILE:
                    raise TooLarge(f"{file_name}, with its aliases expanded,")
                yield from _objects_in(_without_nulls(msgspec.json.decode(piece.json)))
    except WrongSort:
        raise QueuewhyError(f"{file_name} holds no manifest. A preview takes {_KINDS}, as YAML or JSON.") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{file_name}:{line}: {error}") from None


def _objects_in(document: Any) -> Iterator[JobManifest]:
    """Of a kind that we do not take, nothing but the kind is read."""
    fields = msgspec.convert(document, dict[str, Any])
    header = decode_object(msgspec.json.encode({key: fields.get(key, "") for key in ("apiVersion", "kind")}))
    if header.kind.endswith("List"):
        for item in msgspec.convert(fields.get("items", []), list[Any]):
            yield from _objects_in(item)
    elif _is_job(header):
        metadata = msgspec.convert(fields.get("metadata", {}), dict[str, Any])
        named = {"name": metadata.get("generateName", "")} | metadata
        json = msgspec.json.encode(fields | {"metadata": named, "status": {}})
        yield JobManifest(decode_object(json), json)
    else:
        yield JobManifest(header, b"")


def _without_nulls(value: Any) -> Any:
    """Kubernetes takes a key with no value as if it were left out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in cast(dict[str, Any], value).items() if item is not None}
    return list(map(_without_nulls, cast(list[Any], value))) if isinstance(value, list) else value


def _is_job(obj: Object) -> bool:
    return bool(obj.api_version) and _GROUP_OF.get(obj.kind) == obj.api_version.rpartition("/")[0]


def _described(obj: Object) -> str:
    if not obj.kind:
        return "an object with no kind"
    version = f"of {obj.api_version[:80]}" if obj.api_version else "with no apiVersion"
    return f"the kind {obj.kind[:80]} {version}"
