"""Takes the API server's audit entries out of the wrappers in which GKE, EKS and AKS export them.

A wrapper is known by its keys. What else an export holds, such as the logs of containers, is never read as an object.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import json

_Json = dict[str, Any]
# Each column of Azure's tables AKSAudit and AKSAuditAdmin, and the field of an audit entry that it holds.
_AKS_TEXT_COLUMNS = {
    "AuditId": "auditID",
    "Stage": "stage",
    "Verb": "verb",
    "RequestUri": "requestURI",
    "StageReceivedTime": "stageTimestamp",
}
_AKS_JSON_COLUMNS = {
    "User": "user",
    "ObjectRef": "objectRef",
    "ResponseStatus": "responseStatus",
    "RequestObject": "requestObject",
    "ResponseObject": "responseObject",
}


class Exported(NamedTuple):
    entry: str | None  # as the API server writes it. None for a line of some other log.
    cluster: str = ""  # where the wrapper names it


class NoExport(Exception):
    """The record is in no wrapper that is known here."""


def _whole_if_possible(number: str) -> int | float:
    """Google keeps every number as a double, and may write a priority as 1000.0 or 1.0E9."""
    value = float(number)
    return int(value) if value.is_integer() else value


_decode = json.Decoder(float_hook=_whole_if_possible).decode


def read_export(record: str) -> list[Exported]:
    """Raises ValueError if a wrapper is damaged."""
    try:
        return list(_unwrap(_decode(record)))
    except (AttributeError, LookupError, TypeError, RecursionError):
        raise ValueError("it lacks a part of a cloud's log entry") from None


def _unwrap(record: Any, cluster: str = "") -> Iterator[Exported]:
    fields = _as_fields(record)
    if "apiVersion" in fields:  # A Kubernetes Event has a message too.
        raise NoExport
    cluster = _cluster_named_in(fields) or cluster
    if "protoPayload" in fields:
        yield Exported(_from_google(fields), cluster)
    elif "AuditId" in fields:
        yield Exported(_from_aks_table(fields), cluster)
    elif "logName" in fields or not _may_be_audit_log(fields):
        yield Exported(None)
    elif (batch := _batch_in(fields)) is not None:
        for item in batch:
            yield from _unwrap(item, cluster)
    else:
        yield Exported(_if_audit_entry(_message_in(fields)), cluster)


def _as_fields(record: Any) -> _Json:
    """CloudWatch Logs Insights gives a row as a list of fields."""
    try:
        return {**record} if hasattr(record, "keys") else {cell["field"]: cell["value"] for cell in record}
    except (TypeError, KeyError):
        raise NoExport from None


def _cluster_named_in(fields: _Json) -> str:
    if "protoPayload" in fields:
        return str(fields.get("resource", {}).get("labels", {}).get("cluster_name", ""))
    if group := fields.get("logGroup") or fields.get("@log"):  # /aws/eks/NAME/cluster
        return str(group.removesuffix("/cluster").rpartition("/")[2])
    # Azure writes the same id in capitals or not, depending on the route.
    return str((fields.get("_ResourceId") or fields.get("resourceId") or "").rpartition("/")[2].lower())


def _may_be_audit_log(fields: _Json) -> bool:
    """EKS and AKS export the control plane's other logs by the same routes."""
    names = (fields.get(key) for key in ("category", "Category", "logStream", "logStreamName", "@logStream"))
    return all("audit" in name for name in names if name)


def _batch_in(fields: _Json) -> list[Any] | None:
    if "tables" in fields:  # Log Analytics' API names the columns once.
        return [
            dict(zip((column["name"] for column in table["columns"]), row, strict=True))
            for table in fields["tables"]
            for row in table["rows"]
        ]
    return next(
        (fields[key] for key in ("logEvents", "events", "results", "records", "entries") if key in fields), None
    )


def _message_in(fields: _Json) -> Any:
    if "category" in fields and "properties" in fields:
        return _parsed(fields["properties"])["log"]
    for key in ("message", "@message", "log_s"):
        if key in fields:
            return fields[key]
    raise NoExport


def _if_audit_entry(message: Any) -> str | None:
    text = message if isinstance(message, str) else _encoded(message)
    return text if text.lstrip().startswith("{") and '"auditID"' in text else None


def _from_aks_table(row: _Json) -> str:
    entry = {field: row.get(column) or "" for column, field in _AKS_TEXT_COLUMNS.items()}
    entry["stageTimestamp"] = entry["stageTimestamp"] or row["TimeGenerated"]
    return _encoded(entry | {field: _parsed(row.get(column)) for column, field in _AKS_JSON_COLUMNS.items()})


def _from_google(entry: _Json) -> str | None:
    """Cloud Audit Logs has a format of its own, from which the API server's entry is put together again."""
    payload = entry["protoPayload"]
    if payload.get("serviceName", "k8s.io") != "k8s.io":
        return None
    path = payload.get("resourceName", "")
    has_failed = bool(payload.get("status", {}).get("code"))  # as gRPC has it, with 0 for success
    return _encoded(
        {
            "auditID": entry.get("operation", {}).get("id") or entry.get("insertId", ""),
            "stage": "ResponseComplete",
            "verb": payload["methodName"].rpartition(".")[2],
            "requestURI": path,
            "user": {"username": payload.get("authenticationInfo", {}).get("principalEmail", "")},
            "objectRef": _object_ref(path),
            "responseStatus": {"code": 400 if has_failed else 200},
            "requestObject": payload.get("request"),
            "responseObject": payload.get("response"),
            "stageTimestamp": entry["timestamp"],
        }
    )


def _object_ref(path: str) -> dict[str, str]:
    """The path is GROUP/VERSION[/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]]."""
    group, *steps = path.partition("?")[0].split("/")
    steps, namespace = steps[1:], ""
    if len(steps) > 2 and steps[0] == "namespaces" and steps[2] not in ("status", "finalize"):
        _, namespace, *steps = steps
    target = dict(zip(("resource", "name", "subresource"), steps, strict=False))
    return {"apiGroup": "" if group == "core" else group, "namespace": namespace, **target}


def _parsed(value: Any) -> Any:
    """Azure's tools write a column of JSON as text, and an empty one as anything."""
    if not isinstance(value, str):
        return value
    return _decode(value) if value.lstrip().startswith("{") else None


def _encoded(value: object) -> str:
    return json.encode(value).decode()
