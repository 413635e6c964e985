"""The pages: the reports' templates in a frame with links, and the forms to sign in and to search."""

import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qs, quote, urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from ...explain.render.html import page, styles
from .access import COOKIE, Asker, Visitor
from .parameters import Name, Namespace, Offset, Scope, Time, Word

router = APIRouter(include_in_schema=False)
_LARGEST_FORM = 16 * 1024
_LARGEST_COOKIE = 4000
_SESSION_SECONDS = 12 * 3600
_RESULTS_PER_PAGE = 50
_DEFAULT_PERIOD_SECONDS = 7 * 86400
_FITS_A_COOKIE = re.compile(rf"[!-~]{{1,{_LARGEST_COOKIE}}}")
# To a browser, a second slash or a backslash would begin the name of another host.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


@dataclass(frozen=True)
class Site:
    """What the frame of a page needs."""

    cluster: str | None = None
    user: str | None = None
    is_administrator: bool = False

    def link(self, *parts: str, **query: object) -> str:
        """A link to another page of the same cluster. Empty parameters are left out."""
        path = "/" + "/".join(quote(part, safe="") for part in parts)
        parameters = {key: value for key, value in {**query, "cluster": self.cluster}.items() if value}
        return f"{path}?{urlencode(parameters)}" if parameters else path


def rendered(name: str, site: Site, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(page(name, frame="served.html.j2", site=site, **values), status)


def _site(asker: Visitor) -> Site:
    user = asker.user()
    is_administrator = bool(asker.schedulers(None))  # It may read some scheduler's workloads in all namespaces.
    return Site(asker.named_cluster, user.username if user else None, is_administrator)


@router.get("/")
def search(
    asker: Asker,
    namespace: Annotated[str, Query(pattern=r"^\s*[-a-z0-9]{0,63}\s*$")] = "",
    q: Annotated[str, Query(max_length=600)] = "",
    offset: Offset = 0,
) -> Response:
    site = _site(asker)
    namespace, search_text = namespace.strip(), q.strip()
    matches = None
    if namespace or (search_text and site.is_administrator):
        with asker.tenant(namespace) if namespace else asker.administrator() as viewer:
            matches = viewer.workloads(search=search_text, limit=_RESULTS_PER_PAGE, offset=offset)
    return rendered("search", site, namespace=namespace, q=search_text, answer=matches)


@router.get("/namespaces/{namespace}")
def namespace_page(asker: Asker, namespace: Namespace, since: Time = None, until: Time = None) -> Response:
    with asker.tenant(namespace) as tenant:
        report = tenant.report(since=since or tenant.latest(_DEFAULT_PERIOD_SECONDS, until), until=until)
    return rendered("tenant", _site(asker), answer=report)


@router.get("/namespaces/{namespace}/workloads/{name:path}")
def job_page(asker: Asker, namespace: Namespace, name: Name) -> Response:
    with asker.tenant(namespace) as tenant:
        return rendered("job", _site(asker), answer=tenant.why(name))


@router.get("/workloads/{name:path}")
def full_job_page(asker: Asker, name: Name, namespace: Word = None) -> Response:
    with asker.administrator() as administrator:
        return rendered("job", _site(asker), answer=administrator.why(name, namespace))


@router.get("/overview")
def overview(asker: Asker, scope: Scope) -> Response:
    with asker.administrator() as administrator:
        scope["since"] = scope["since"] or administrator.latest(_DEFAULT_PERIOD_SECONDS, scope["until"])
        return rendered("administrator", _site(asker), answer=administrator.report(**scope))


@router.get("/page.css")
def style_sheet() -> Response:
    return Response(styles(), media_type="text/css")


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


@router.post("/sign-in")
def sign_in(request: Request, asker: Asker, form: Annotated[dict[str, str], Depends(_form)]) -> Response:
    token = form.get("token", "").strip()
    next_page = form.get("next", "")
    if not _LOCAL_PATH.fullmatch(next_page):
        next_page = "/"
    try:
        if not _FITS_A_COOKIE.fullmatch(token):
            raise HTTPException(401)
        Visitor(request.app.state.gate, token, asker.named_cluster).user()  # This refuses a bad token.
    except HTTPException as refusal:
        if refusal.status_code != 401:
            raise
        return rendered("sign-in", Site(asker.named_cluster), 401, wanted=next_page, refused=True)
    response = RedirectResponse(next_page, 303)
    # Behind a proxy that ends TLS, only the browser's own word shows that it is in use.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, token, _SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out", dependencies=[Depends(_form)])
def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE, httponly=True)
    return response
