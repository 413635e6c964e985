"""Puts a template into the site's frame, and links what it names."""

from fastapi.responses import HTMLResponse

from ...explain.render.html import page
from ...explain.wording import serving
from .ignored import ignored_parameters
from .linking import Targets, with_links
from .site import Site


def rendered(name: str, site: Site, targets: Targets, status: int = 200, **values: object) -> HTMLResponse:
    with serving():
        unlinked = page(name, frame="served.html.j2", site=site, ignored=ignored_parameters(), **values)
    return HTMLResponse(with_links(unlinked, targets), status)
