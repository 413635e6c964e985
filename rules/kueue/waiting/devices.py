"""What Kueue says when it cannot charge a workload for the devices that it claims through DRA.

The wordings are from pkg/dra, and from pkg/controller/core/workload_controller.go.
"""

import re
from typing import Literal, NamedTuple

DeviceProblemKind = Literal[
    "class-not-mapped",
    "template-missing",
    "class-missing",
    "shared-claim",  # The pods name a ResourceClaim, and Kueue takes only a ResourceClaimTemplate.
    "dra-disabled",
    "unsupported",
    "too-few-devices",
    "other",
]
_NAME = r"([\w./-]*\w)"
_WORDINGS: dict[DeviceProblemKind, re.Pattern[str]] = {
    "class-not-mapped": re.compile(rf"DeviceClass (?:{_NAME} )?is not mapped in DRA configuration"),
    "template-missing": re.compile(rf"failed to get claim spec for ResourceClaimTemplate {_NAME}.{{0,400}} not found"),
    "class-missing": re.compile(rf"failed to get DeviceClass {_NAME}.{{0,400}} not found"),
    "shared-claim": re.compile(r"does not support use of resource claims|ResourceClaim is in use"),
    "dra-disabled": re.compile(r"uses DRA resources but the \w+ feature gate is not enabled"),
    "unsupported": re.compile(
        r"(FirstAvailable) device selection is not|(AdminAccess) is not supported|(AllocationMode) 'All' is not"
        r"|(CEL) selectors are not supported|\((MatchAttribute)\) are not supported|device (config) is not supported"
        r"|unsupported allocation mode"
    ),
    "too-few-devices": re.compile(rf"insufficient matching devices(?: for CEL selector in DeviceClass {_NAME})?"),
    "other": re.compile(r"\.resourceClaims\[|ResourceClaimTemplate|DeviceClass|ResourceSlices|extended resource"),
}


class DeviceProblem(NamedTuple):
    kind: DeviceProblemKind
    name: str | None = None  # of the DeviceClass, the ResourceClaimTemplate or the feature

    @property
    def is_lasting(self) -> bool:
        """Whether it stays until someone changes the claim or the cluster's configuration."""
        return self.kind not in ("too-few-devices", "other")


def read_device_problem(message: str) -> DeviceProblem | None:
    for kind, wording in _WORDINGS.items():
        if match := wording.search(message):
            return DeviceProblem(kind, next(filter(None, match.groups()), None))
    return None
