"""GitHub's web flow. It only learns who someone is: it asks for no scope and keeps no token."""

from urllib.parse import urlencode

import httpx
from fastapi import HTTPException

from kernelgate_service.context import Service
from kernelgate_service.core.settings import GitHubSettings

CALLBACK_PATH = "/sign-in/github/callback"


def is_set_up(service: Service) -> bool:
    return bool(service.settings.github and service.settings.access.client_id)


def authorize_url(service: Service, state: str) -> str:
    query = urlencode({**_client(service), "state": state})
    return f"{_github(service).web_url}/login/oauth/authorize?{query}"


def login_for(service: Service, code: str) -> str:
    github = _github(service)
    form = {
        **_client(service),
        "client_secret": service.settings.access.client_secret,
        "code": code,
    }
    try:
        with httpx.Client(headers={"Accept": "application/json"}, timeout=15) as client:
            exchange = client.post(f"{github.web_url}/login/oauth/access_token", data=form)
            grant = exchange.raise_for_status().json()
            if "access_token" not in grant:
                raise HTTPException(401, f"GitHub refused the sign-in: {grant.get('error')}.")
            bearer = {"Authorization": f"Bearer {grant['access_token']}"}
            user = client.get(f"{github.api_url.rstrip('/')}/user", headers=bearer)
            return str(user.raise_for_status().json()["login"])
    except (httpx.HTTPError, ValueError, KeyError):
        raise HTTPException(502, "GitHub is not answering; try again shortly.") from None


def _client(service: Service) -> dict[str, str | None]:
    return {
        "client_id": service.settings.access.client_id,
        "redirect_uri": service.public_url + CALLBACK_PATH,
    }


def _github(service: Service) -> GitHubSettings:
    if service.settings.github is None or not is_set_up(service):
        raise HTTPException(404, "Signing in with GitHub is not set up here.")
    return service.settings.github
