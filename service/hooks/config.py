"""Reads the file of webhooks. It holds secrets, so no message quotes a value from it."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import yaml
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic.alias_generators import to_camel

from ...events.errors import QueuewhyError
from ...rules.terms import Severity

_LARGEST_FILE = 1024 * 1024
_MOST_HOOKS = 500
_DEEPEST = 8
_Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")]
_OWN_HEADERS = "host", "content-type", "content-length", "transfer-encoding", "connection"
_PROBLEMS = {
    "extra_forbidden": "there is no such setting",
    "missing": "it is missing",
    "model_type": "it has to be a map of settings",
}


class _Strict(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, strict=True)


class Hook(_Strict):
    name: _Name
    url: SecretStr
    format: Literal["cloudevents", "slack"] = "cloudevents"
    headers: dict[str, SecretStr] = {}
    namespace: _Name | None = None
    namespace_uid: Annotated[str, Field(pattern=r"^[0-9a-f-]{36}$")] | None = None
    findings: bool = False
    severity: Severity = "warning"
    wait_seconds: Annotated[int, Field(ge=0, le=600)] = 30

    @property
    def audience(self) -> tuple[str | None, str | None]:
        return self.namespace, self.namespace_uid

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value()
        try:
            parts = urlsplit(text)
            is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # Its message would quote the address.
            parts, is_whole = None, False
        if not (parts and is_whole and re.fullmatch(r"[!-~]+", text)):
            raise ValueError("it has to be like https://HOST/PATH, in ASCII and without spaces")
        if parts.username is not None:
            raise ValueError("a user and a password go in `headers`, as Authorization")
        return url

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not (re.fullmatch(r"[A-Za-z0-9_-]+", name) and re.fullmatch(r"[ -~]*", value.get_secret_value())):
                raise ValueError("each needs a plain name, and a value of one line in ASCII")
            if name.lower() in _OWN_HEADERS:
                raise ValueError(f"queuewhy sets {name} itself")
        return headers

    @model_validator(mode="after")
    def _has_one_audience(self) -> Self:
        if self.findings == (self.namespace is not None):
            raise ValueError("it needs either `namespace` or `findings: true`, and not both")
        if self.findings and self.namespace_uid:
            raise ValueError("`namespaceUid` goes with `namespace`")
        if self.namespace and "severity" in self.model_fields_set:
            raise ValueError("`severity` goes with `findings`")
        return self


class _File(_Strict):
    hooks: Annotated[list[Hook], Field(max_length=_MOST_HOOKS)]

    @field_validator("hooks")
    @classmethod
    def _differ_in_name(cls, hooks: list[Hook]) -> list[Hook]:
        names = [hook.name for hook in hooks]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two have the name {twice}")
        return hooks


def read_hooks(path: Path) -> list[Hook]:
    return parse_hooks(read_file(path), path)


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise QueuewhyError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > _LARGEST_FILE:
        raise QueuewhyError(f"{path} is larger than the limit of 1 MiB.")
    return content


def parse_hooks(content: bytes, path: Path) -> list[Hook]:
    try:
        _check_shape(content, path)
        document = yaml.load(content, _Loader)
    except QueuewhyError:
        raise
    except Exception as error:  # A value that does not suit its tag raises all kinds, and they quote it.
        mark = error.problem_mark if isinstance(error, yaml.MarkedYAMLError) else None
        problem = "a key is there twice. Is a `-` missing?" if isinstance(error, _Repeated) else "this is not YAML."
        raise QueuewhyError(f"{path}{f':{mark.line + 1}' if mark else ''}: {problem}") from None
    if not isinstance(document, dict):
        raise QueuewhyError(f"{path} has to hold a list under `hooks`.")
    try:
        return _File.model_validate(document).hooks
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise QueuewhyError(f"{path}: {_place(first['loc'])}: {_PROBLEMS.get(first['type'], problem)}.") from None


class _Repeated(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Without a dash two hooks are one, which could have one team's namespace and the other's address."""
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise _Repeated(problem_mark=node.start_mark)
        return mapping


def _check_shape(content: bytes, path: Path) -> None:
    """Refuses what would take long to load."""
    depth = 0
    for event in yaml.parse(content, _Loader):  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST or isinstance(event, yaml.AliasEvent):
            raise QueuewhyError(f"{path} has an alias, or is nested deeper than a file of webhooks is.")


def _place(location: tuple[int | str, ...]) -> str:
    """A slip of the pen can make a key of an address, so only short words are repeated."""
    match location:
        case ("hooks", int(index), *within):
            words = [f"hook {index + 1}", *(_word(key) for key in within[:1])]
        case _:
            words = list(map(_word, location))
    return ", ".join(words)


def _word(key: int | str) -> str:
    return f"`{key}`" if re.fullmatch(r"[A-Za-z_]{1,16}", str(key)) else "one of its keys"
