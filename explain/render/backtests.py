"""Lays a backtest out."""

from ..answers.backtests import Backtest
from ..formats import duration
from .tables import NOTHING, Table


def backtest_table(answer: Backtest) -> Table:
    rows = [
        [
            name,
            NOTHING if score.median_error_seconds is None else duration(round(score.median_error_seconds)),
            f"{score.held_percent}%",
            f"{score.sooner:,}",
            f"{score.later:,}",
        ]
        for name, score in (("the forecast", answer.forecast), ("past waits alone", answer.past_waits))
        if score
    ]
    return Table(["", "median error", "interval held", "started sooner", "waited longer"], rows, 1)
