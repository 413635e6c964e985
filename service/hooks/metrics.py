"""How delivery goes. There is a series for each hook in the file, and no label holds an address."""

from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics

Outcome = Literal["delivered", "failed", "refused"]

disable_created_metrics()
REGISTRY = CollectorRegistry()
ATTEMPTS = Counter("queuewhy_webhook_attempts", "Requests to a hook.", ["hook", "outcome"], registry=REGISTRY)
FAILING = Gauge("queuewhy_webhook_failing", "Whether a hook cannot be told.", ["hook"], registry=REGISTRY)
FILE_BROKEN = Gauge("queuewhy_webhook_file_broken", "Whether a change of the file was refused.", registry=REGISTRY)


def add_series(hook: str) -> None:
    """An alert on a rise needs the zero."""
    FAILING.labels(hook).set(0)
    for outcome in get_args(Outcome):
        ATTEMPTS.labels(hook, outcome)


def remove_series(hook: str) -> None:
    FAILING.remove(hook)
    for outcome in get_args(Outcome):
        ATTEMPTS.remove(hook, outcome)
