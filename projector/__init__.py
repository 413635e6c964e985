"""Folds the log into read models, which can be thrown away and rebuilt. All SQL on them is in this folder.

To write, `ingestion` records files through `writing`, whose every commit has `project` run a `projection` for each
stream. That makes the `rows` of the tables in `schema`.
To read, a `history` gives one scheduler's rows back through the named `queries`, as of one `moment`.
`cluster` does both for the objects that belong to no scheduler, and each scheduler has a folder of its own.
"""

from .ingestion import Ingested, ingest

__all__ = ["Ingested", "ingest"]
