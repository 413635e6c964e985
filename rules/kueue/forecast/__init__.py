"""Replays a tree of queues forward from now, many times, to see when its waiting workloads start. Start at `ensemble`.

- `outset` is what every future starts from.
- `future` is one of them: it draws run times and arrivals, and has the scheduler of `replay` decide.
- `screen` spares it the decisions that are sure to fail, and `ties` settles those left to chance.
- `ensemble` shares a budget of work among the futures, and sums them up.
- `extrapolation` reaches beyond that budget.
"""
