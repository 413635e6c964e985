"""Reads the configuration of Volcano's scheduler."""

import re
from typing import Annotated, Any

import msgspec

from ...facts.volcano import Plugin, VolcanoOptions
from ..objects import Shape

_Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_ARGUMENTS_KEPT = ("overcommit-factor", "ancestorReclaimLevel")


class _Tier(Shape, frozen=True):
    plugins: tuple[dict[str, Any], ...] = ()


class _SchedulerConfiguration(Shape, frozen=True):
    actions: str | None = None
    tiers: tuple[_Tier, ...] = ()


def read_options(json: str) -> VolcanoOptions | None:
    """None for any other document. This one has no kind, and is known by its `actions`."""
    config = msgspec.json.decode(json, type=_SchedulerConfiguration)
    if config.actions is None:
        return None
    return VolcanoOptions(
        actions=tuple(re.findall(r"[^,\s]+", config.actions)),
        tiers=tuple(tuple(map(_plugin, tier.plugins)) for tier in config.tiers),
    )


def _plugin(fields: dict[str, Any]) -> Plugin:
    arguments = msgspec.convert(fields.get("arguments") or {}, dict[str, Any])
    return Plugin(
        name=str(fields.get("name")),
        switches={key: value for key, value in fields.items() if isinstance(value, bool)},
        numbers={
            key: msgspec.convert(arguments[key], _Number, strict=False) for key in _ARGUMENTS_KEPT if key in arguments
        },
    )
