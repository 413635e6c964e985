"""Reads the configuration of Volcano's scheduler."""

import re
from typing import Annotated, Any

import msgspec

from ...facts.volcano import Plugin, VolcanoOptions
from ..objects import Shape

_Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class _Tier(Shape, frozen=True):
    plugins: tuple[dict[str, Any], ...] = ()


class _Document(Shape, frozen=True):
    actions: str | None = None
    tiers: tuple[_Tier, ...] = ()


def read_options(json: str) -> VolcanoOptions | None:
    document = msgspec.json.decode(json, type=_Document)
    if document.actions is None:
        return None
    return VolcanoOptions(
        actions=tuple(re.findall(r"[^,\s]+", document.actions)),
        tiers=tuple(tuple(map(_plugin, tier.plugins)) for tier in document.tiers),
    )


def _plugin(fields: dict[str, Any]) -> Plugin:
    arguments = msgspec.convert(fields.get("arguments") or {}, dict[str, Any])
    return Plugin(
        name=str(fields.get("name")),
        switches={key: value for key, value in fields.items() if isinstance(value, bool)},
        numbers={
            key: msgspec.convert(arguments[key], _Number, strict=False)
            for key in ("overcommit-factor", "ancestorReclaimLevel")
            if key in arguments
        },
    )
