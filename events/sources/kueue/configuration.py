"""Reads Kueue's Configuration, alone or inside its ConfigMap."""

import io
import re
from typing import BinaryIO

import msgspec
from msgspec import Raw

from ...errors import QueuewhyError
from ...quantity import parse_quantity
from ...queue_facts import SchedulerConfigured, SchedulerOptions, Transformation
from ..lines import Record, Unreadable
from ..objects import Quantities, Shape
from ..records import WrongSort, read_records

_KEY = "controller_manager_config.yaml"
_COMMAND = "kubectl get configmap kueue-manager-config -n kueue-system -o yaml"


class _FairSharing(Shape, frozen=True):
    enable: bool = False
    preemption_strategies: tuple[str, ...] = ()


class _Requeuing(Shape, frozen=True):
    timestamp: str = "Eviction"


class _PodsReady(Shape, frozen=True):
    enable: bool | None = None
    block_admission: bool | None = None
    requeuing_strategy: _Requeuing = _Requeuing()


class _Transformation(Shape, frozen=True):
    input: str
    strategy: str = "Retain"
    outputs: Quantities | None = None
    multiply_by: str | None = None

    def read(self) -> Transformation:
        outputs = {resource: str(parse_quantity(factor)) for resource, factor in (self.outputs or {}).items()}
        return Transformation(
            input=self.input, replace=self.strategy == "Replace", outputs=outputs, multiply_by=self.multiply_by
        )


class _Resources(Shape, frozen=True):
    exclude_resource_prefixes: tuple[str, ...] = ()
    transformations: tuple[_Transformation, ...] = ()
    quota_check_strategy: str = ""


class _Document(Shape, frozen=True):
    api_version: str = ""
    kind: str = ""
    data: dict[str, object] | None = None
    fair_sharing: _FairSharing | None = None
    feature_gates: dict[str, bool] | None = None
    admission_fair_sharing: Raw = Raw()
    wait_for_pods_ready: _PodsReady | None = None
    resources: _Resources | None = None


def describe_scheduler(version: str | None, options: SchedulerOptions | None) -> SchedulerConfigured | None:
    if version is not None:
        match = re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(?:[-+].*)?", version.strip())
        if not match:
            raise QueuewhyError(f"{version!r} is not a Kueue version. Write it like v0.19.2.")
        version = "v" + ".".join(part for part in match.groups() if part)
    return SchedulerConfigured(name="kueue", version=version, options=options) if version or options else None


def read_options(stream: BinaryIO, name: str) -> SchedulerOptions:
    try:
        for piece in read_records(stream):
            if isinstance(piece, Unreadable):
                raise ValueError(f"line {piece.line}: {piece.why}")
            if isinstance(piece, Record) and (options := find_options(piece.json, name)):
                return options
    except (ValueError, WrongSort, msgspec.MsgspecError) as error:
        raise QueuewhyError(f"{name} cannot be read as Kueue's Configuration: {error}.") from None
    raise QueuewhyError(f"{name} holds no Kueue Configuration. This command prints it:\n  {_COMMAND}")


def find_options(json: str, name: str) -> SchedulerOptions | None:
    document = msgspec.json.decode(json, type=_Document)
    if document.kind == "ConfigMap" and document.data and _KEY in document.data:
        return read_options(io.BytesIO(str(document.data[_KEY]).encode()), name)
    return _options(document) if document.api_version.startswith("config.kueue.x-k8s.io/") else None


def _options(config: _Document) -> SchedulerOptions:
    api_version = config.api_version.rpartition("/")[2]
    # In v1beta1 a section has a switch. Later its presence is the switch.
    switched = api_version == "v1beta1"
    fair, ready, resources = config.fair_sharing, config.wait_for_pods_ready, config.resources or _Resources()
    blocks = ready and (ready.enable and ready.block_admission is not False if switched else ready.block_admission)
    return SchedulerOptions(
        api_version=api_version,
        fair_sharing=fair is not None and (fair.enable or not switched),
        strategies=fair.preemption_strategies if fair else (),
        gates=config.feature_gates or {},
        admission_fair_sharing=bytes(config.admission_fair_sharing) not in (b"", b"null"),
        block_admission=bool(blocks),
        requeue_by_creation=ready is not None and ready.requeuing_strategy.timestamp == "Creation",
        ignore_undeclared=resources.quota_check_strategy == "IgnoreUndeclared",
        excluded_prefixes=resources.exclude_resource_prefixes,
        transformations=tuple(each.read() for each in resources.transformations),
    )
