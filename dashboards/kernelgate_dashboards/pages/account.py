"""Signing in and out, and a person's API token."""

import secrets
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from kernelgate_dashboards import addresses
from kernelgate_dashboards.screen import Screen, ScreenDep, go_to
from kernelgate_service.web.access import credentials, oauth
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.access.viewer import COOKIE

router = APIRouter()

# Nobody is signed in yet, so a cookie of its own ties each way in to the browser that began it.
_FORM_COOKIE = "kernelgate_sign_in"
_OAUTH_COOKIE = "kernelgate_oauth"
_SIGN_IN_SECONDS = 3600
_EXPIRED = "That sign-in has expired. Please try again."


@router.get("/sign-in")
def sign_in_page(screen: ScreenDep, back: str = "/") -> Response:
    return _form(screen, back)


def _form(screen: Screen, back: str, status: int = 200, problem: str = "") -> Response:
    nonce = screen.request.cookies.get(_FORM_COOKIE) or secrets.token_urlsafe(24)
    response = screen.render(
        "sign_in.html",
        status,
        back=addresses.local(back),
        nonce=nonce,
        problem=problem,
        github=oauth.is_set_up(screen.service),
    )
    screen.set_cookie(response, _FORM_COOKIE, nonce, _SIGN_IN_SECONDS)
    return response


@router.post("/sign-in")
def sign_in_as_administrator(
    request: Request,
    token: Annotated[str, Form()] = "",
    nonce: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "/",
) -> Response:
    screen = Screen(request, Rights())
    if not nonce or not credentials.same_secret(nonce, request.cookies.get(_FORM_COOKIE, "")):
        return _form(screen, back, 403, _EXPIRED)
    if not credentials.is_admin_token(screen.service, token.strip()):
        return _form(screen, back, 401, "That is not the administrator's token.")
    return _signed_in(screen, None, back)


@router.get("/sign-in/github")
def go_to_github(screen: ScreenDep, back: str = "/") -> Response:
    state = secrets.token_urlsafe(24)
    response = RedirectResponse(oauth.authorize_url(screen.service, state), 303)
    kept = f"{state}.{quote(addresses.local(back), safe='')}"
    screen.set_cookie(response, _OAUTH_COOKIE, kept, _SIGN_IN_SECONDS)
    return response


@router.get(oauth.CALLBACK_PATH)
def back_from_github(screen: ScreenDep, state: str = "", code: str = "") -> Response:
    wanted, _, kept = screen.request.cookies.get(_OAUTH_COOKIE, "").partition(".")
    back = unquote(kept)
    if not state or not credentials.same_secret(state, wanted):
        return _form(screen, back, 403, _EXPIRED)
    if not code:
        return _form(screen, back, 401, "GitHub says that you declined to sign in.")
    response = _signed_in(screen, oauth.login_for(screen.service, code), back)
    response.delete_cookie(_OAUTH_COOKIE)
    return response


def _signed_in(screen: Screen, login: str | None, back: str) -> Response:
    response = go_to(back)
    seconds = screen.service.settings.access.sign_in_days * 86400
    screen.set_cookie(
        response, COOKIE, credentials.issue(screen.service, "browser", login), seconds
    )
    return response


@router.post("/sign-out")
def sign_out(screen: ScreenDep) -> Response:
    credentials.revoke(screen.service, screen.request.cookies.get(COOKIE, ""))
    response = go_to("/")
    response.delete_cookie(COOKIE)
    return response


@router.get("/account")
def account(screen: ScreenDep) -> Response:
    if screen.viewer.name is None:
        return go_to("/sign-in?back=/account")
    return screen.render("account.html", token=None, days=credentials.API_TOKEN_DAYS)


@router.post("/account")
def create_token(screen: ScreenDep) -> Response:
    if not screen.viewer.csrf_token:
        raise HTTPException(403, "A token cannot renew itself; sign in with a browser.")
    name = screen.viewer.name
    login = None if name == credentials.LOCAL_ADMINISTRATOR else name
    token = credentials.issue(screen.service, "api", login)
    return screen.render("account.html", token=token, days=credentials.API_TOKEN_DAYS)
