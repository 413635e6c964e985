"""Folds the log into read models, which can be thrown away and rebuilt.

`projection` writes the rows of `rows` and `schema`, and `history` reads them back. Each scheduler has a folder with
its own kind of both.
"""

from .ingestion import Ingested, ingest

__all__ = ["Ingested", "ingest"]
