"""Reads Kueue's Configuration."""

import re

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ...facts.configuration import Options
from ...facts.kueue.queues import KueueOptions, Transformation
from ...quantity import parse_quantity
from ..objects import Quantities, Shape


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
    fair_sharing: _FairSharing | None = None
    feature_gates: dict[str, bool] | None = None
    admission_fair_sharing: Raw = Raw()
    wait_for_pods_ready: _PodsReady | None = None
    resources: _Resources | None = None


def read_options(json: str) -> KueueOptions | None:
    document = msgspec.json.decode(json, type=_Document)
    return _options(document) if document.api_version.startswith("config.kueue.x-k8s.io/") else None


def with_flags(options: Options, flags: str) -> Options:
    assert isinstance(options, KueueOptions)
    pairs = re.findall(r"(\w+)=(true|false)", " ".join(re.findall(r"--feature-gates[= ](\S+)", flags)))
    return replace(options, gates=options.gates | {gate: value == "true" for gate, value in pairs})


def _options(config: _Document) -> KueueOptions:
    api_version = config.api_version.rpartition("/")[2]
    # In v1beta1 a section has a switch. Later its presence is the switch.
    switched = api_version == "v1beta1"
    fair, ready, resources = config.fair_sharing, config.wait_for_pods_ready, config.resources or _Resources()
    blocks = ready and (ready.enable and ready.block_admission is not False if switched else ready.block_admission)
    return KueueOptions(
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
