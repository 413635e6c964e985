"""The formats of the log, and the steps that lead from each to the next, in `sqlite` and in `postgres`.

A release refuses a format above its own, so the format rises whenever the log may hold something that the release
before cannot read. A step never changes a stored event or its hash, and a step that was released is never edited.
"""

FORMAT_VERSION = 2

# Format 1 kept only Volcano's pods, and of a node only what it can allocate. A watch that resumed from a position of
# that time would never learn the rest, so format 2 drops these positions, and the service lists both kinds again.
LISTED_AGAIN_IN_FORMAT_2 = ("pods", "nodes")
# The stored names of the facts of queues in format 2. A queue with another is still found, only more slowly.
IS_INDEXED_SPEC = "type IN ('cluster-queue.configured', 'local-queue.configured', 'queue.configured')"
