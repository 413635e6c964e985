"""The errors that are a user's to fix."""


class QueuewhyError(Exception):
    """A problem with input or storage. Its text is written for the user."""


class Outage(QueuewhyError):
    """The shared log is out of reach or takes no writes, which may pass by itself."""


class Diverged(QueuewhyError):
    """The shared log does not end where a write to it begins."""

    def __init__(self, cluster: str) -> None:
        super().__init__(
            f"For the cluster {cluster!r}, the shared log does not continue the local copy: another writer came "
            "between, or the log was cut, changed or restored. If this lasts, run `queuewhy log verify`."
        )


class NotFound(QueuewhyError):
    """Nothing that the viewer may see goes by this name."""
