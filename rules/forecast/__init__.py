"""The statistics of a start-time forecast, for any scheduler.

- `durations` draws how long a run or a wait will last, from those like it.
- `arrivals` draws what will be submitted.
- `intervals` turns many possible waits into a median and an interval.
"""
