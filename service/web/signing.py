"""Signs a browser in and out. The cookie holds the Kubernetes token itself."""

import re
from typing import Annotated
from urllib.parse import parse_qs, urlsplit

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from ...explain.references import is_incident_id
from .access import COOKIE, Asker, Visitor
from .rendering import rendered
from .site import Site, anchor_of

router = APIRouter(include_in_schema=False)
_LARGEST_FORM = 16 * 1024
_LARGEST_COOKIE = 4000
_SESSION_SECONDS = 12 * 3600
_FITS_A_COOKIE = re.compile(rf"[!-~]{{1,{_LARGEST_COOKIE}}}")
# To a browser, a second slash or a backslash would begin the name of another host.
_PAGE_OF_THIS_SITE = re.compile(r"/(?![/\\]|sign-)[!-~]*")


def sign_in_page(site: Site, wanted: str, status: int, refused: bool = False) -> Response:
    return rendered("sign-in", site, {}, status, wanted=_on_this_site(wanted, site), refused=refused)


def _on_this_site(address: str, site: Site) -> str:
    return address if _PAGE_OF_THIS_SITE.fullmatch(address) else site.link()


def _with_anchor(address: str) -> str:
    """A browser does not send the anchor of the page that it wanted. That of an incident follows from its id."""
    last_step = address.partition("?")[0].rpartition("/")[2]
    return address + anchor_of(last_step) if is_incident_id(last_step) and "#" not in address else address


def _page_before(request: Request) -> str:
    """A refusal is the same, byte for byte, whatever was asked for. So only the browser knows where to go back to."""
    try:
        before = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return ""
    is_ours = request.headers.get("sec-fetch-site") == "same-origin" or before.netloc == request.headers.get("host")
    return before._replace(scheme="", netloc="").geturl() if is_ours else ""


def _is_same_origin(request: Request) -> bool:
    """A modern browser says so itself. For other clients the Origin header decides, if they send one."""
    fetch_site = request.headers.get("sec-fetch-site")
    if fetch_site is not None:
        return fetch_site == "same-origin"
    origin = request.headers.get("origin", "")
    origin_host = origin.partition("://")[2]
    return origin != "null" and origin_host in ("", request.headers.get("host"))


async def _form(request: Request) -> dict[str, str]:
    """Another site must not sign a browser in or out."""
    if not _is_same_origin(request):
        raise HTTPException(403, "This form was sent from another site.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, "The request is too large.")
    return {key: values[0] for key, values in parse_qs(body.decode(errors="replace")).items()}


Form = Annotated[dict[str, str], Depends(_form)]


@router.get("/sign-in")
def sign_in_form(request: Request, asker: Asker, wanted: Annotated[str, Query(alias="next")] = "") -> Response:
    return sign_in_page(Site.as_far_as_known(asker), wanted or _page_before(request), 200)


@router.post("/sign-in")
def sign_in(request: Request, asker: Asker, form: Form) -> Response:
    token, wanted = form.get("token", "").strip(), form.get("next", "")
    try:
        if not _FITS_A_COOKIE.fullmatch(token):
            raise HTTPException(401)
        Visitor(request.app.state.gate, token, asker.named_cluster).user()  # This refuses a bad token.
    except HTTPException as refusal:
        if refusal.status_code != 401:
            raise
        return sign_in_page(Site.as_far_as_known(asker), wanted, 401, refused=True)
    response = RedirectResponse(_with_anchor(_on_this_site(wanted, Site(asker.named_cluster))), 303)
    # Behind a proxy that ends TLS, only the browser's own word shows that it is in use.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, token, _SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
def sign_out(request: Request, asker: Asker, form: Form) -> Response:
    """From a refusal it goes back to the wanted page, which then asks for another token."""
    wanted = _page_before(request) if "back" in form else ""
    response = RedirectResponse(_on_this_site(wanted, Site(asker.named_cluster)), 303)
    response.delete_cookie(COOKIE, httponly=True)
    return response
