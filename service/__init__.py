"""The long-running service: it watches a cluster, records it, and answers over HTTP.

`cluster` speaks to the API server, `recording` is the one writer, and `web` holds the routes.
`run` wires them together. Nothing here is public API; the routes are.
"""
