"""The versions of a package in an index that speaks the simple repository API."""

import json
from collections.abc import Iterator
from contextlib import suppress

import httpx
import lxml.html
from lxml.etree import ParserError
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from kernelgate_service.core.settings import Settings
from kernelgate_service.runs.planned import Input
from kernelgate_service.upstreams.errors import Missing, NotAllowed, Unreachable

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_MAX_BYTES = 64 * 2**20
_TIMEOUT_SECONDS = 30


def newest(settings: Settings, wanted: Input) -> str:
    """As pip chooses: a pre-release only where the range names one, or nothing else will do."""
    listed = _versions(settings, wanted)
    if fitting := list(SpecifierSet(wanted.version).filter(listed)):
        return str(fitting[-1])
    latest = f"; its newest is {listed[-1]}" if listed else ""
    what = f"version {wanted.version}" if wanted.version else "versions"
    raise Missing(f"has no {what} in the index {wanted.index}{latest}")


def between(settings: Settings, old: Input, new: Input) -> list[str]:
    """Oldest first, without either end."""
    low, high = Version(old.pinned or ""), Version(new.pinned or "")
    early = low.is_prerelease or high.is_prerelease
    fitting = SpecifierSet(new.version).filter(_versions(settings, new), prereleases=early)
    return [str(version) for version in fitting if low < version < high]


def _versions(settings: Settings, wanted: Input) -> list[Version]:
    name, found = canonicalize_name(wanted.package or ""), set()
    for file in _files(settings, wanted):
        parse = parse_wheel_filename if file.endswith(".whl") else parse_sdist_filename
        with suppress(ValueError):  # An index may hold other kinds of file.
            project, version = parse(file)[:2]
            if project == name:
                found.add(version)
    return sorted(found)


def _files(settings: Settings, wanted: Input) -> list[str]:
    index = settings.indexes.get(wanted.index or "")
    if index is None:
        raise NotAllowed(f"is from the index {wanted.index}, which the service does not list")
    url = f"{index.url.rstrip('/')}/{canonicalize_name(wanted.package or '')}/"
    failure = f"cannot be fetched from the index {wanted.index}"
    try:  # No message holds the address, which may hold a password.
        with httpx.stream(
            "GET", url, headers={"Accept": _ACCEPT}, follow_redirects=True, timeout=_TIMEOUT_SECONDS
        ) as answer:
            if answer.status_code == 404:
                raise Missing(f"is not in the index {wanted.index}")
            if not answer.is_success:
                raise Unreachable(f"{failure}: it answered {answer.status_code}")
            body = bytearray()
            for chunk in answer.iter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise Missing(f"{failure}: its page is over {_MAX_BYTES // 2**20} MiB")
        return list(_listed(bytes(body), answer.headers.get("Content-Type", "")))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unreachable(f"{failure}: {type(error).__name__}") from None
    except (ValueError, LookupError, TypeError, AttributeError, ParserError):
        raise Unreachable(f"{failure}: its answer is not a list of files") from None


def _listed(page: bytes, content_type: str) -> Iterator[str]:
    """Yanked files are left out."""
    if "json" in content_type:
        files = json.loads(page)["files"]
        yield from (str(file["filename"]) for file in files if not file.get("yanked"))
        return
    for link in lxml.html.fromstring(page).iter("a"):
        if "data-yanked" not in link.attrib:
            yield str(link.text or "").strip().rpartition("/")[2]
