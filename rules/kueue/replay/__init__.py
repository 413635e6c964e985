"""Runs the rules over a whole period, to see what another configuration would have done. Start at `simulation`.

- `script` is what a replay is given, and what it gives back.
- `delays` measures how long things took in the recording, and `timing` draws from that for one replay.
- `simulation` keeps the clock, and starts, finishes and requeues the jobs.
- `agenda` holds what is due, and `loops` notices when the further rounds of a loop can be skipped.
- `cycle` is one scheduling cycle of one tree of queues.
- `lines` keeps the waiting workloads of one queue in order.
- `usage` keeps what each LocalQueue has consumed, which may decide that order.
"""
