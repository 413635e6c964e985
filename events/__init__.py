"""The event types, the append-only log, and the sources that turn Kubernetes objects into events."""

from .errors import NotFound, QueuewhyError

__all__ = ["NotFound", "QueuewhyError"]
