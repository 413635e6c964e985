"""Answers as self-contained pages, with no script and no request."""

from functools import cache
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from ..answers.base import Answer
from ..answers.explanations import Explanation
from ..answers.reports import AdminReport, TenantReport
from ..answers.whatif import WhatIf
from ..formats import plain
from ..schedulers import explainer_type
from ..wording import environment, rows, say, word
from . import charts, tables, whatif

_PAGES = {Explanation: "job", AdminReport: "administrator", TenantReport: "tenant", WhatIf: "whatif"}


def as_html(answer: Answer) -> str:
    return page(next(name for kind, name in _PAGES.items() if isinstance(answer, kind)), a=answer)


def page(name: str, **values: object) -> str:
    return _environment().get_template(f"{name}.html.j2").render({"frame": "page.html.j2", "site": None} | values)


def styles() -> str:
    return _environment().get_template("page.css").render()


@cache
def _environment() -> Environment:
    made = environment("html", autoescape=True)
    made.finalize = _printable
    shared: dict[str, Any] = made.globals  # pyright: ignore[reportUnknownMemberType]
    shared.update(charts=charts, tables=tables, whatif=whatif, explainer=explainer_type, word=word, rows=rows, say=say)
    return made


def _printable(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
