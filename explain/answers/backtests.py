"""How well forecasts would have done on the recorded past."""

from ..wording import say
from .base import Answer, Note, Part, Time
from .forecasts import NoForecast
from .summaries import Summarised


class Score(Part):
    """`medianErrorSeconds` is of the jobs that started. It is null if half their forecasts lay beyond the horizon.

    `held`, `sooner` and `later` count starts within, before and after the interval. A job that was still waiting
    at the interval's end counts as `later`, whether or not it ever started.
    """

    median_error_seconds: float | None
    held: int
    sooner: int
    later: int

    @property
    def held_percent(self) -> int:
        return round(100 * self.held / max(1, self.held + self.sooner + self.later))


class Backtest(Summarised, Answer):
    """Of the `samples`, each a waiting job at one moment, `forecasts` got one, and `started` of those did start.

    `pastWaits` scores a forecast from past waits alone on the same samples. Both scores are null if none started.
    """

    cluster: str
    scheduler: str
    since: Time | None
    until: Time | None
    samples: int
    forecasts: int
    started: int
    no_forecast: dict[NoForecast, int]
    median_wait_seconds: float | None  # that was left, of those that started
    forecast: Score | None
    past_waits: Score | None
    notes: list[Note] = []

    def summarise(self) -> str:
        return say("forecasts.backtest", self)
