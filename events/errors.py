"""The errors that are a user's to fix."""


class QueuewhyError(Exception):
    """A problem with input or storage. Its text is written for the user."""


class NotFound(QueuewhyError):
    """Nothing that the viewer may see goes by this name."""
