"""Answers as self-contained pages, with no script and no request."""

from functools import cache
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from ...events.schedulers import all_reasons
from ..answers.base import Answer
from ..answers.explanations import Explanation
from ..answers.reports import AdminReport, TenantOverview, TenantReport
from ..answers.whatif import WhatIf
from ..formats import plain
from ..reasons import DISRUPTION_CAUSES
from ..schedulers import explainer_type
from ..wording import environment, rows, say, served, word
from . import charts, explanations, tables, whatif
from .showback import showback_table

_PAGES = {
    Explanation: "job",
    AdminReport: "administrator",
    TenantReport: "tenant",
    TenantOverview: "overview",
    WhatIf: "whatif",
}


def as_html(answer: Answer) -> str:
    template = next(name for answer_type, name in _PAGES.items() if isinstance(answer, answer_type))
    return page(template, answer=answer)


def page(name: str, **values: object) -> str:
    """`opened` is the id of the eviction or disruption that the reader came for."""
    saved = {"frame": "page.html.j2", "site": None, "opened": None}
    return _environment().get_template(f"{name}.html.j2").render(saved | values)


def link(text: str, key: str) -> Markup:
    """Says which job or incident some words stand for, by a workload's UID or an id. The service makes it a link."""
    return Markup('<a data-key="{}">{}</a>').format(plain(key), plain(text)) if served() else Markup.escape(plain(text))


def styles() -> str:
    """Those of the served pages."""
    return "\n".join(_environment().get_template(name).render() for name in ("page.css", "site.css"))


@cache
def _environment() -> Environment:
    jinja = environment("html", autoescape=True)
    jinja.finalize = _printable
    shared: dict[str, Any] = jinja.globals  # pyright: ignore[reportUnknownMemberType]
    shared.update(charts=charts, tables=tables, whatif=whatif, explainer=explainer_type, word=word, rows=rows, say=say)
    shared.update(all_reasons=lambda: all_reasons() | DISRUPTION_CAUSES, explanations=explanations, link=link)
    shared.update(showback_table=showback_table)
    return jinja


def _printable(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
