"""One request for a page: who is looking, in which language, and how the answer is sent."""

import hashlib
from collections.abc import Collection
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from kernelgate_dashboards import addresses, language
from kernelgate_dashboards.templating import environment
from kernelgate_service.context import Service
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.access.viewer import Viewer

_THEMES = ("auto", "light", "dark")
_PREFERENCE_SECONDS = 365 * 86400
# The page's script sends back the version that it shows, and gets 204 while that is current.
_VERSION_HEADER = "X-Page-Version"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Screen:
    def __init__(self, request: Request, viewer: Rights) -> None:
        self.request, self.viewer = request, viewer
        self.service: Service = request.app.state.service
        self.path = request.scope["path"]
        self.site = self.service.public_url or str(request.base_url).rstrip("/")
        self.query = dict(request.query_params)
        self.partial = "HX-Request" in request.headers
        self._chosen: dict[str, str] = {}
        browser = language.preferred(request.headers.get("Accept-Language", ""))
        self.language = self._preference("lang", language.LANGUAGES, browser)
        self.theme = self._preference("theme", _THEMES, "auto")

    def _preference(self, name: str, allowed: Collection[str], default: str) -> str:
        if (asked := self.query.pop(name, "")) in allowed:
            self._chosen[name] = asked
            return asked
        kept = self.request.cookies.get(f"kernelgate_{name}", "")
        return kept if kept in allowed else default

    def here(self, **changes: object) -> str:
        """This page's address, keeping its filters."""
        return self.at(self.path, **changes)

    def at(self, path: str, /, **changes: object) -> str:
        """The same filters on another address: the API's, or an export's."""
        return addresses.url(path, **{**self.query, **changes})

    def on_github(self, repository: str, path: str) -> str | None:
        settings = self.service.settings
        if settings.github is None or settings.repository(repository) is None:
            return None
        return settings.github.web_url + addresses.url(f"/{repository}/{path}")

    def render(self, template: str, /, status: int = 200, **values: object) -> Response:
        jinja = environment(self.language)
        page = jinja.get_template(template)
        values |= {"screen": self, "viewer": self.viewer}
        layout = "fragment.html" if self.partial else "base.html"
        html = page.render(values, layout=layout).encode(errors="replace")
        response: Response = HTMLResponse(html, status, _HEADERS)
        if self.partial:
            version = hashlib.sha256(html).hexdigest()[:16]
            if self.request.headers.get(_VERSION_HEADER) == version:
                response = Response(status_code=204, headers=_HEADERS)
            response.headers[_VERSION_HEADER] = version
        else:
            for name, value in self._chosen.items():
                self.set_cookie(response, f"kernelgate_{name}", value, _PREFERENCE_SECONDS)
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: float) -> None:
        secure = self.service.public_url.startswith("https:") or self.request.url.scheme == "https"
        response.set_cookie(name, value, int(seconds), secure=secure, httponly=True, samesite="lax")


def go_to(address: str) -> Response:
    return RedirectResponse(addresses.local(address), 303)


async def _screen(request: Request, viewer: Viewer) -> Screen:
    return Screen(request, viewer)


ScreenDep = Annotated[Screen, Depends(_screen)]
