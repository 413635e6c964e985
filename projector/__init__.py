"""Folds the log into read models, which can be thrown away and rebuilt.

`story` folds one workload, `settings` the queues, and `evidence` gathers what a verdict rests on.
`project` writes the rows of `rows` and `schema`. `history` reads them back.
"""

from .ingestion import Ingested, ingest

__all__ = ["Ingested", "ingest"]
