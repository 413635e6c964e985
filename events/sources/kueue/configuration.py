"""Reads Kueue's Configuration."""

import re

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ...facts.configuration import Options
from ...facts.kueue.queues import KueueOptions, Transformation
from ...quantity import parse_quantity
from ..objects import Quantities, Shape, is_absent


class _FairSharing(Shape, frozen=True):
    enable: bool = False
    preemption_strategies: tuple[str, ...] = ()


class _RequeuingStrategy(Shape, frozen=True):
    timestamp: str = "Eviction"


class _WaitForPodsReady(Shape, frozen=True):
    enable: bool | None = None
    block_admission: bool | None = None
    requeuing_strategy: _RequeuingStrategy = _RequeuingStrategy()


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


class _Configuration(Shape, frozen=True):
    api_version: str = ""
    fair_sharing: _FairSharing | None = None
    feature_gates: dict[str, bool] | None = None
    admission_fair_sharing: Raw = Raw()
    wait_for_pods_ready: _WaitForPodsReady | None = None
    resources: _Resources | None = None


def read_options(json: str) -> KueueOptions | None:
    """None for a document that is not Kueue's Configuration."""
    config = msgspec.json.decode(json, type=_Configuration)
    return _options(config) if config.api_version.startswith("config.kueue.x-k8s.io/") else None


def with_flags(options: Options, flags: str) -> Options:
    """Adds the feature gates that the controller's command line sets."""
    assert isinstance(options, KueueOptions)
    gate_lists = re.findall(r"--feature-gates[= ](\S+)", flags)
    settings = re.findall(r"(\w+)=(true|false)", " ".join(gate_lists))
    gates = {gate: value == "true" for gate, value in settings}
    return replace(options, gates=options.gates | gates)


def _options(config: _Configuration) -> KueueOptions:
    api_version = config.api_version.rpartition("/")[2]
    # In v1beta1 a section has an `enable` field. Later, a section that is present is enabled.
    needs_enable = api_version == "v1beta1"
    fair_sharing = config.fair_sharing
    pods_ready = config.wait_for_pods_ready
    resources = config.resources or _Resources()
    return KueueOptions(
        api_version=api_version,
        fair_sharing=fair_sharing is not None and (fair_sharing.enable or not needs_enable),
        strategies=fair_sharing.preemption_strategies if fair_sharing else (),
        gates=config.feature_gates or {},
        admission_fair_sharing=not is_absent(config.admission_fair_sharing),
        block_admission=pods_ready is not None and _blocks_admission(pods_ready, needs_enable),
        requeue_by_creation=pods_ready is not None and pods_ready.requeuing_strategy.timestamp == "Creation",
        ignore_undeclared=resources.quota_check_strategy == "IgnoreUndeclared",
        excluded_prefixes=resources.exclude_resource_prefixes,
        transformations=tuple(transformation.read() for transformation in resources.transformations),
    )


def _blocks_admission(pods_ready: _WaitForPodsReady, needs_enable: bool) -> bool:
    """In v1beta1, `blockAdmission` defaults to the value of `enable`. Later it defaults to false."""
    if needs_enable:
        return bool(pods_ready.enable) and pods_ready.block_admission is not False
    return bool(pods_ready.block_admission)
