"""Puts a template into the site's frame, and links what it names."""

from collections.abc import Mapping, Sequence

from fastapi.responses import HTMLResponse

from ...explain.answers.base import Part
from ...explain.directory import Directory
from ...explain.render.html import page
from ...explain.wording import serving
from .linking import Targets, with_links
from .site import Site
from .targets import TargetFinder


def targets_of(
    site: Site, answers: Sequence[Part], directory: Directory | None = None, period: Mapping[str, object] | None = None
) -> Targets:
    """Only an administrator's page has a `directory`."""
    finder = TargetFinder(site, period or {})
    if directory:
        finder.add_directory(directory)
    for answer in answers:
        finder.add_answer(answer)
    return dict(finder.targets)


def rendered(name: str, site: Site, targets: Targets, status: int = 200, **values: object) -> HTMLResponse:
    with serving():
        unlinked = page(name, frame="served.html.j2", site=site, **values)
    return HTMLResponse(with_links(unlinked, targets), status)
