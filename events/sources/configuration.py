"""Reads what a user says of the scheduler: its version, its feature gates, and its configuration or ConfigMap."""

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
_GATE = re.compile(r"([A-Za-z]\w{0,99}) *= *(true|false|t|f|1|0)", re.IGNORECASE | re.ASCII)


class GivenScheduler(NamedTuple):
    """A configuration shows which scheduler it is for. A bare version only narrows that down."""

    candidates: tuple[str, ...]  # the schedulers that it may be about
    is_certain: bool  # The user named the scheduler, or gave its configuration.
    version: str | None = None
    options: Options | None = None
    gates: dict[str, bool] | None = None

    def about(self, scheduler: str) -> SchedulerConfigured:
        return SchedulerConfigured(scheduler, self.version, self.options, self.gates)

    def candidates_among(self, present: Collection[str]) -> list[str]:
        return [name for name in self.candidates if name in present]

    def choose(self, present: Collection[str]) -> SchedulerConfigured:
        """It is about the candidate that is present, or else the only candidate."""
        names = self.candidates_among(present) or list(self.candidates)
        if len(names) > 1:
            raise QueuewhyError(
                f"{self.version} could be a version of {' or '.join(names)}. Write it like {names[0]}={self.version}."
            )
        return self.about(names[0])


class _ConfigMap(Shape, frozen=True):
    kind: str = ""
    data: dict[str, object] | None = None


def given_scheduler(configured: SchedulerConfigured | None, version_text: str | None) -> GivenScheduler | None:
    """The version may name its scheduler, as in `volcano=v1.15.1`."""
    if version_text is None:
        return configured and GivenScheduler((configured.name,), True, options=configured.options)
    match = _VERSION.fullmatch(version_text.strip())
    named = configured.name if configured else None
    if match and match["name"]:
        named = match["name"].lower()
    if configured and named != configured.name:
        raise QueuewhyError(f"The version is of {named}, and the configuration of {configured.name}.")
    candidates = _candidates(named, int(match["major"])) if match else ()
    if not match or not candidates:
        raise QueuewhyError(
            f"{version_text[:40]!r} is not a version of a scheduler that queuewhy knows. "
            "Write it like v0.19.2, or with the scheduler's name as kueue=v0.19.2."
        )
    return GivenScheduler(candidates, bool(named), f"v{match['numbers']}", configured and configured.options)


def with_gates(given: GivenScheduler | None, text: str) -> GivenScheduler:
    """`text` is as on the scheduler's own command line. An empty one says that no gate is set there."""
    gates: dict[str, bool] = {}
    for setting in filter(None, map(str.strip, text.split(","))):
        if not (match := _GATE.fullmatch(setting)):
            raise QueuewhyError(f"{setting[:60]!r} does not set a feature gate. Write it like PriorityBoost=true.")
        gates[match[1]] = match[2].lower() in ("true", "t", "1")
    gated = tuple(name for name, source in scheduler_sources().items() if source.follows_gates)
    given = given or GivenScheduler(gated, is_certain=True)
    if not (candidates := given.candidates_among(gated)):
        raise QueuewhyError(f"Feature gates are followed for {' and '.join(gated)} only.")
    return given._replace(candidates=tuple(candidates), is_certain=True, gates=gates)


def _candidates(named: str | None, major_version: int) -> tuple[str, ...]:
    if named:
        return (named,) if named in SCHEDULERS else ()
    return tuple(name for name, descriptor in SCHEDULERS.items() if major_version in descriptor.major_versions)


def read_configuration(stream: BinaryIO, name: str) -> SchedulerConfigured:
    try:
        for piece in read_records(stream):
            if isinstance(piece, Unreadable):
                raise ValueError(f"line {piece.line}: {piece.why}")
            if isinstance(piece, Record) and (configured := find_configuration(piece.json, name)):
                return configured
    except (ValueError, WrongSort, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name} cannot be read as a scheduler's configuration: {error}.") from None
    commands = "".join(
        f"\n  kubectl get configmap {deployment.config_map} -n {deployment.namespace} -o yaml"
        for source in scheduler_sources().values()
        if (deployment := source.deployment)
    )
    raise QueuewhyError(f"{name} holds no scheduler's configuration. One of these prints it:{commands}")


def find_configuration(json: str, name: str) -> SchedulerConfigured | None:
    """The configuration that a document is, or that it holds if it is a scheduler's ConfigMap."""
    document = msgspec.json.decode(json, type=_ConfigMap)
    files = (document.data or {}) if document.kind == "ConfigMap" else {}
    for scheduler, source in scheduler_sources().items():
        if source.deployment and source.deployment.config_key in files:
            text = str(files[source.deployment.config_key])
            return read_configuration(io.BytesIO(text.encode()), name)
        if options := source.read_options(json):
            return SchedulerConfigured(scheduler, options=options)
    return None
