"""Chooses a context from the kubeconfig files by kubectl's rules, which the official Python client does not follow."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from ...events.errors import QueuewhyError

Fields = dict[str, Any]
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_PATHS = "certificate-authority", "client-certificate", "client-key", "tokenFile"


class Unusable(QueuewhyError):
    def __init__(self, why: object) -> None:
        super().__init__(f"The kubeconfig cannot be used: {why}")


class Context(NamedTuple):
    """Paths in it are absolute."""

    cluster: Fields
    user: Fields
    namespace: str | None


class _Entry(msgspec.Struct):
    name: str = ""
    cluster: Fields | None = None
    user: Fields | None = None
    context: Fields | None = None


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


class Kubeconfig(NamedTuple):
    """As the flags of these names give it."""

    file: str | None = None
    context: str | None = None

    @property
    def flags(self) -> list[str]:
        values = {"kubeconfig": self.file and Path(self.file).expanduser(), "context": self.context}
        return [f"--{flag}={value}" for flag, value in values.items() if value]

    def read(self) -> Context | None:
        """None stands for a pod's own ServiceAccount. Of several files, the first to set anything wins."""
        files = {path.absolute(): _read(path) for path in self._paths()}
        name = self.context or next((file.current_context for file in files.values() if file.current_context), None)
        if name is None:
            if _is_in_a_pod() and not (self.file or os.environ.get("KUBECONFIG")):
                return None
            raise Unusable("it has no current context. Choose one with --context." if files else "there is none.")
        context = _first(files, "context", name)
        if context is None:
            raise Unusable(f"it has no context named {name!r}.")
        cluster = _first(files, "cluster", context.get("cluster"))
        if not cluster or not cluster.get("server"):
            raise Unusable(f"it names no server for the context {name!r}.")
        namespace = context.get("namespace")
        return Context(cluster, _first(files, "user", context.get("user")) or {}, str(namespace) if namespace else None)

    def namespace(self) -> str:
        """The one that kubectl would use."""
        context = self.read()
        if context and context.namespace:
            return context.namespace
        if _is_in_a_pod() and _OWN_NAMESPACE.exists():
            return os.environ.get("POD_NAMESPACE") or _OWN_NAMESPACE.read_text().strip()
        return "default"

    def _paths(self) -> list[Path]:
        """A file that the flag names has to exist, and the others need not."""
        if self.file:
            return [Path(self.file).expanduser()]
        listed = os.environ.get("KUBECONFIG")
        paths = map(Path, filter(None, listed.split(os.pathsep))) if listed else [Path.home() / ".kube/config"]
        return [path for path in paths if path.exists()]


def _read(path: Path) -> _File:
    try:
        return msgspec.convert(yaml.safe_load(path.read_bytes()) or {}, _File)
    except OSError as error:
        raise Unusable(error) from None
    except (yaml.YAMLError, msgspec.ValidationError, ValueError, RecursionError):
        raise Unusable(f"it is malformed ({path}).") from None  # The error quotes its line, which may hold a token.


def _first(files: dict[Path, _File], kind: str, name: object) -> Fields | None:
    """The cluster, user or context of that name. Its paths start from the folder of the file that has it."""
    for path, file in files.items():
        entries: list[_Entry] = getattr(file, f"{kind}s") or []
        for entry in entries:
            if entry.name == name:
                return _with_absolute_paths(getattr(entry, kind) or {}, path.parent)
    return None


def _with_absolute_paths(fields: Fields, folder: Path) -> Fields:
    fields = fields | {key: str(folder / str(fields[key])) for key in _PATHS if fields.get(key)}
    match fields:
        case {"exec": {"command": str(command)}} if os.sep in command:  # A bare name is looked for on the PATH.
            return fields | {"exec": fields["exec"] | {"command": str(folder / command)}}
        case _:
            return fields


def _is_in_a_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ
