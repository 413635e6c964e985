"""Lays an explanation out: its scheduler's sections, with those on disruptions in their place."""

from itertools import groupby

from ..answers.disruptions import AdminDisruption, Disruption
from ..answers.explanations import Explanation
from ..schedulers import explainer_type
from ..wording import rows, say
from .sections import Section, earlier_ones


def sections(answer: Explanation) -> list[Section]:
    first, *others = explainer_type(answer.scheduler).sections(answer)
    if not answer.disruptions:
        return [first, *others]
    *earlier, latest = [list(pods) for _, pods in groupby(answer.disruptions, key=lambda pod: pod.incident)]
    closing = [others.pop()] if others and not others[-1].lead else []  # The notes stay last.
    if answer.leads_with_disruption:
        now = first._replace(lead=first.lead if answer.evictions else f"Now {first.lead}")
        has_news = answer.evictions or first.rows or answer.state not in ("finished", "deleted")
        opening = [_incident(answer, latest, earlier), *([now] if has_news else [])]
    else:
        opening, earlier = [first], [*earlier, latest]
    in_brief = [row for pods in earlier for row in rows("disruptions.in_brief", pods)]
    return [*opening, *others, *earlier_ones("earlier disruption", in_brief), *closing]


def _incident(answer: Explanation, pods: list[Disruption], earlier: list[list[Disruption]]) -> Section:
    details = rows("disruptions.details", answer, pods, earlier[-1][-1] if earlier else None)
    if isinstance(pods[0], AdminDisruption):
        details += rows("disruptions.for_administrators", pods)
    return Section(say("disruptions.summary", answer), details)
