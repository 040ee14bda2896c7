"""Who is making this request. Every route that shows or changes anything takes a `Viewer`."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from sqlalchemy import select

from kernelgate_service.context import Service, ServiceDep
from kernelgate_service.core.tables import Repository
from kernelgate_service.web.access import credentials
from kernelgate_service.web.access.grants import Grants, grants_of
from kernelgate_service.web.access.rights import Rights

COOKIE = "kernelgate_session"
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def identify(service: Service, request: Request) -> Rights:
    """Reads the database and may ask GitHub, so call it outside a write session."""
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if credentials.is_admin_token(service, bearer):
            return _signed_in(service, None)
        if token := credentials.find(service, "api", bearer):
            return _signed_in(service, token.login)
        raise HTTPException(401, "That token is unknown or has expired.", _CHALLENGE)
    cookie = request.cookies.get(COOKIE)
    if cookie and (browser := credentials.find(service, "browser", cookie)):
        return _signed_in(service, browser.login, credentials.csrf_token(cookie))
    return _rights(service, None, Grants())


def _signed_in(service: Service, login: str | None, csrf_token: str = "") -> Rights:
    if login is None:
        name, grants = credentials.LOCAL_ADMINISTRATOR, Grants(administrator=True)
        return _rights(service, name, grants, csrf_token)
    return _rights(service, login, grants_of(service, login), csrf_token)


def _rights(service: Service, name: str | None, grants: Grants, csrf_token: str = "") -> Rights:
    # Until GitHub has said otherwise, a configured repository is private.
    private = {repository.name: True for repository in service.settings.repositories}
    with service.database.read() as session:
        for row in session.execute(select(Repository.name, Repository.private)):
            private[row.name] = row.private
    readable = {r for r in private if grants.administrator or not private[r]} | grants.readable
    return Rights(
        name, grants.administrator, frozenset(readable), grants.writable, grants.pools, csrf_token
    )


async def _sent_csrf_token(request: Request) -> str | None:
    """None where the method changes nothing."""
    if request.method in ("GET", "HEAD"):
        return None
    if request.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded"):
        return str((await request.form()).get("csrf", ""))
    return request.headers.get("X-CSRF-Token", "")


def _viewer(
    service: ServiceDep, request: Request, sent: Annotated[str | None, Depends(_sent_csrf_token)]
) -> Rights:
    rights = request.state.viewer = identify(service, request)
    if sent is None:
        return rights
    if rights.name is None:
        raise HTTPException(401, "Sign in, or send a token, to change anything.", _CHALLENGE)
    if rights.csrf_token and not credentials.same_secret(sent, rights.csrf_token):
        raise HTTPException(403, "That form is out of date. Reload the page and try again.")
    return rights


# On any method but GET and HEAD it refuses strangers, and cookies without their CSRF token.
Viewer = Annotated[Rights, Depends(_viewer)]
