"""Reads Kueue's Configuration."""

import re

import msgspec
from msgspec.structs import replace

from ...facts.configuration import Options
from ...facts.kueue.queues import KueueOptions, Transformation
from ...quantity import parse_quantity
from ..objects import Quantities, Shape

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_DURATION_PART = re.compile(r"(\d{1,12}(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)")
_DEFAULT_SAMPLING_SECONDS = 300


class _FairSharing(Shape, frozen=True):
    enable: bool = False
    preemption_strategies: tuple[str, ...] = ()


class _AdmissionFairSharing(Shape, frozen=True):
    usage_half_life_time: str | int | None = None
    usage_sampling_interval: str | int | None = None
    resource_weights: dict[str, float] | None = None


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
    admission_fair_sharing: _AdmissionFairSharing | None = None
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
    by_usage = config.admission_fair_sharing
    return KueueOptions(
        api_version=api_version,
        fair_sharing=fair_sharing is not None and (fair_sharing.enable or not needs_enable),
        strategies=fair_sharing.preemption_strategies if fair_sharing else (),
        gates=config.feature_gates or {},
        admission_fair_sharing=config.admission_fair_sharing is not None,
        block_admission=pods_ready is not None and _blocks_admission(pods_ready, needs_enable),
        requeue_by_creation=pods_ready is not None and pods_ready.requeuing_strategy.timestamp == "Creation",
        ignore_undeclared=resources.quota_check_strategy == "IgnoreUndeclared",
        excluded_prefixes=resources.exclude_resource_prefixes,
        transformations=tuple(transformation.read() for transformation in resources.transformations),
        usage_half_life=_seconds(by_usage.usage_half_life_time) if by_usage else 0,
        usage_interval=(_seconds(by_usage.usage_sampling_interval) or _DEFAULT_SAMPLING_SECONDS) if by_usage else 0,
        usage_weights=(by_usage.resource_weights or {}) if by_usage else {},
    )


def _seconds(duration: str | int | None) -> float:
    """Reads a duration as Go writes it, such as 1h30m."""
    if duration in (None, 0, "0"):
        return 0
    text = str(duration)
    if _DURATION_PART.sub("", text):
        raise ValueError(f"{text[:40]!r} is not a duration")
    return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def _blocks_admission(pods_ready: _WaitForPodsReady, needs_enable: bool) -> bool:
    """In v1beta1, `blockAdmission` defaults to the value of `enable`. Later it defaults to false."""
    if needs_enable:
        return bool(pods_ready.enable) and pods_ready.block_admission is not False
    return bool(pods_ready.block_admission)
