"""The JSON Schemas of the answers."""

import json
from collections.abc import Iterable
from typing import Any, Union

from pydantic import TypeAdapter

from ...events.schedulers import SCHEDULERS
from ..answers.backtests import Backtest
from ..answers.base import Answer
from ..answers.evictions import Evictions, Stats
from ..answers.findings import Audit, Lint
from ..answers.queues import State, Usage
from ..answers.showback import Showback
from ..answers.whatif import WhatIf
from ..schedulers import explainer_type

_ANSWER_TYPES: dict[str, type[Answer]] = {
    "evictions": Evictions,
    "stats": Stats,
    "usage": Usage,
    "showback": Showback,
    "state": State,
    "audit": Audit,
    "lint": Lint,
    "whatif": WhatIf,
    "backtest": Backtest,
}


def any_tenant_explanation() -> Any:
    """The union of the types with which the schedulers answer a tenant's `why`."""
    return _union(explainer_type(name).tenant_explanation_type for name in SCHEDULERS)


def any_admin_explanation() -> Any:
    """The union of the types with which the schedulers answer an administrator's `why`."""
    return _union(explainer_type(name).admin_explanation_type for name in SCHEDULERS)


def any_preview() -> Any:
    return _union(filter(None, (explainer_type(name).preview_type() for name in SCHEDULERS)))


def schema(command: str) -> str:
    unions = {"why": any_tenant_explanation() | any_admin_explanation(), "preview": any_preview()}
    answer_type = (unions | _ANSWER_TYPES)[command]
    described = TypeAdapter(answer_type).json_schema(mode="serialization")
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=2)


def _union(types: Iterable[type[Answer]]) -> Any:
    union: Any = Union  # A type checker allows no computed members.
    return union[tuple(types)]
