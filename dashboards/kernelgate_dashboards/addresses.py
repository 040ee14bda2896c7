"""Building links. Everything that goes into one is quoted."""

from urllib.parse import quote, urlencode


def url(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    encoded = urlencode(given, safe="/:,", errors="replace")
    return quote(path, errors="replace") + (f"?{encoded}" if encoded else "")


def local(address: str) -> str:
    """`address` if it stays on this site, or else the home page."""
    stays = address.startswith("/") and address[1:2] not in ("/", "\\") and address.isprintable()
    return address if stays else "/"
