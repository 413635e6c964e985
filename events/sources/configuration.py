"""Reads what a user says of the scheduler: its version, and its configuration, alone or inside its ConfigMap."""

import io
import re
from collections.abc import Collection
from typing import BinaryIO, NamedTuple

import msgspec

from ..errors import QueuewhyError
from ..facts.configuration import Options, SchedulerConfigured
from ..schedulers import SCHEDULERS
from .lines import Record, Unreadable
from .objects import Shape
from .records import WrongSort, read_records
from .schedulers import scheduler_sources

_VERSION = re.compile(r"(?:(?P<name>[\w-]+)=)?v?(?P<numbers>(?P<major>\d{1,3})(?:\.\d{1,3}){1,2})(?:[-+].*)?")


class GivenScheduler(NamedTuple):
    """A configuration shows which scheduler it is for. A bare version only narrows that down."""

    candidates: tuple[str, ...]  # the schedulers that it may be about
    is_certain: bool
    version: str | None = None
    options: Options | None = None

    def about(self, scheduler: str) -> SchedulerConfigured:
        return SchedulerConfigured(scheduler, self.version, self.options)

    def candidates_among(self, present: Collection[str]) -> list[str]:
        return [name for name in self.candidates if name in present]

    def choose(self, present: Collection[str]) -> SchedulerConfigured:
        """It is about the candidate that is present, or else the only candidate."""
        meant = self.candidates_among(present) or list(self.candidates)
        if len(meant) > 1:
            raise QueuewhyError(
                f"{self.version} could be a version of {' or '.join(meant)}. Write it like {meant[0]}={self.version}."
            )
        return self.about(meant[0])


class _ConfigMap(Shape, frozen=True):
    kind: str = ""
    data: dict[str, object] | None = None


def given_scheduler(configured: SchedulerConfigured | None, version_text: str | None) -> GivenScheduler | None:
    """The version may name its scheduler, as in `volcano=v1.15.1`."""
    if version_text is None:
        return configured and GivenScheduler((configured.name,), True, options=configured.options)
    match = _VERSION.fullmatch(version_text.strip())
    named = (match and match["name"] and match["name"].lower()) or (configured and configured.name)
    if configured and named != configured.name:
        raise QueuewhyError(f"The version is of {named}, and the configuration of {configured.name}.")
    candidates = tuple(
        name
        for name, descriptor in SCHEDULERS.items()
        if match and (name == named if named else int(match["major"]) in descriptor.major_versions)
    )
    if not match or not candidates:
        raise QueuewhyError(
            f"{version_text[:40]!r} is not a version of a scheduler that queuewhy knows. "
            "Write it like v0.19.2, or with the scheduler's name as kueue=v0.19.2."
        )
    return GivenScheduler(candidates, bool(named), f"v{match['numbers']}", configured and configured.options)


def read_configuration(stream: BinaryIO, name: str) -> SchedulerConfigured:
    try:
        for piece in read_records(stream):
            if isinstance(piece, Unreadable):
                raise ValueError(f"line {piece.line}: {piece.why}")
            if isinstance(piece, Record) and (configured := find_configuration(piece.json, name)):
                return configured
    except (ValueError, WrongSort, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name} cannot be read as a scheduler's configuration: {error}.") from None
    deployments = filter(None, (source.deployment for source in scheduler_sources().values()))
    commands = (f"\n  kubectl get configmap {usual.config_map} -n {usual.namespace} -o yaml" for usual in deployments)
    raise QueuewhyError(f"{name} holds no scheduler's configuration. One of these prints it:{''.join(commands)}")


def find_configuration(json: str, name: str) -> SchedulerConfigured | None:
    outer = msgspec.json.decode(json, type=_ConfigMap)
    files = (outer.data or {}) if outer.kind == "ConfigMap" else {}
    for scheduler, source in scheduler_sources().items():
        if source.deployment and source.deployment.config_key in files:
            return read_configuration(io.BytesIO(str(files[source.deployment.config_key]).encode()), name)
        if options := source.read_options(json):
            return SchedulerConfigured(scheduler, options=options)
    return None
