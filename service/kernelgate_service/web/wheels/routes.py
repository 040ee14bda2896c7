"""`/wheels`: the simple repository API, in its HTML form."""

import base64
import html
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from packaging.utils import canonicalize_name

from kernelgate_service.context import Service, ServiceDep
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.repositories import sources
from kernelgate_service.runs.tables import StoredFile
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.access.viewer import identify
from kernelgate_service.web.api import artifacts
from kernelgate_service.web.wheels.listing import Shelf, wheels_on

router = APIRouter()

_ADDRESS = re.compile(
    r"(?:job/(?P<job>[^/]+)/)?(?:branch/(?P<branch>.+)/|(?P<tags>tags)/)?"
    r"simple(?:/(?P<project>[\w.-]+)(?:/(?P<file>[^/]+))?)?(?P<slash>/)?"
)
_HEADERS = {"Cache-Control": "private, no-cache", "Content-Security-Policy": "default-src 'none'"}
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="kernelgate"'}


@router.get("/wheels/{owner}/{name}/{address:path}", response_class=HTMLResponse, tags=["wheels"])
def index(service: ServiceDep, request: Request, owner: str, name: str, address: str) -> Response:
    """`address` is `[job/JOB/][branch/BRANCH/|tags/]simple/[PROJECT/[FILE]]`."""
    viewer, asked = _viewer(service, request), _ADDRESS.fullmatch(address)
    repository = viewer.repository_named(f"{owner}/{name}")
    if repository is None and viewer.name is None:  # pip sends a stored password only if asked.
        raise HTTPException(401, "There is no such repository, or it needs a token.", _CHALLENGE)
    if repository is None or asked is None:
        raise HTTPException(404, "There is no such index. Its address ends in /simple/.")
    if not (asked["slash"] or asked["file"]):  # The links are relative.
        return RedirectResponse(f"{quote(address.rpartition('/')[2])}/", 301)
    branch = asked["branch"]
    if not (branch or asked["tags"]):
        with suppress(GitError):
            branch = sources.default_branch(service, repository)
    shelf = Shelf(repository, asked["job"], branch, tags=not asked["branch"])
    with service.database.read() as session:
        wheels = wheels_on(session, viewer, shelf)
        if asked["file"] in wheels:
            file = session.get_one(StoredFile, wheels[asked["file"]].file_id)
            return artifacts.download(service, file)
    if asked["project"] is None:
        return _page((f"{p}/", p) for p in sorted({wheel.project for wheel in wheels.values()}))
    project = canonicalize_name(asked["project"])
    found = [wheel for wheel in wheels.values() if wheel.project == project]
    if asked["file"] or not found:
        raise HTTPException(404, "No green run has such a wheel.")
    return _page((f"{quote(wheel.name)}#sha256={wheel.sha256}", wheel.name) for wheel in found)


def _viewer(service: Service, request: Request) -> Rights:
    """pip can send a token only as a password. Nothing here changes anything, so that is safe."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return identify(service, request)
    try:
        user, _colon, password = base64.b64decode(encoded).partition(b":")
    except ValueError:
        raise HTTPException(401, "Give a token as the password.", _CHALLENGE) from None
    bearer = [(b"authorization", b"Bearer " + (password or user))]
    return identify(service, Request({**request.scope, "headers": bearer}))


def _page(links: Iterable[tuple[str, str]]) -> Response:
    rows = "".join(
        f'<a href="{html.escape(to)}">{html.escape(text)}</a><br>\n' for to, text in links
    )
    head = '<meta name="pypi:repository-version" content="1.0"><title>Green wheels</title>'
    page = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{rows}</body></html>\n'
    return HTMLResponse(page, headers=_HEADERS)
