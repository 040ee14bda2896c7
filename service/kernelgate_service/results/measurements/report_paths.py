"""Which of the repository's files a coverage report means by each of its paths.

Its paths may start anywhere, and a library's `src/util.h` ends like the repository's own. So a
report is given one root, and a file that lies under another is somebody else's.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

_WORKSPACE = "/workspace/"  # What a job's checkout is called, on every worker.
_CHECKOUT = ""


class Match(NamedTuple):
    path: str
    root: str | None  # What came before it. None where the report has only its ending.


class ReportPaths:
    def __init__(self, tracked: Collection[str]) -> None:
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in tracked:
            self._by_name[posixpath.basename(path)].append(path)
        self._tops = {path.partition("/")[0] for path in tracked}
        self._tracked = set(tracked)

    def match(self, reported: str, sources: Sequence[str]) -> Match | None:
        """`sources` are the folders that a Cobertura report's paths are relative to."""
        reported = reported.replace("\\", "/")
        spellings = [
            posixpath.normpath(posixpath.join(source.replace("\\", "/"), reported))
            for source in (*sources, "")
        ]
        candidates = self._by_name.get(posixpath.basename(reported), [])
        for spelling in spellings:
            full = f"/{spelling}"
            fits = [path for path in candidates if full.endswith(f"/{path}")]
            if fits:
                path = max(fits, key=len)
                return self._under(spelling.removesuffix(path), path)
            if _WORKSPACE in spelling and len(sources) == 1:  # It is known, and is not tracked.
                return None
        fits = [path for path in candidates if path.endswith(f"/{spellings[-1].lstrip('/')}")]
        return Match(fits[0], None) if len(fits) == 1 else None

    def _under(self, root: str, path: str) -> Match | None:
        if not root or root.endswith(_WORKSPACE):
            return Match(path, _CHECKOUT)
        parts = root.strip("/").split("/")
        if any("/".join(parts[start:]) in self._tracked for start in range(len(parts))):
            return None  # A submodule's.
        within = root.rpartition(_WORKSPACE)[2].partition("/")[0]
        # Python is run from copies, in a build or an environment. Other code is built in place.
        if within in self._tops or (_WORKSPACE in root and not path.endswith(".py")):
            return None
        return Match(path, root)


def meant(matches: Iterable[Match]) -> set[Match]:
    """Those under the checkout if it is named, and else under the root that has the most."""
    groups: defaultdict[str, defaultdict[str, set[Match]]] = defaultdict(lambda: defaultdict(set))
    endings = set()
    for match in matches:
        if match.root is None:
            endings.add(match)
        else:  # Each Python package may have been installed somewhere else.
            package = match.path.rpartition("/")[0].partition("/")[0]
            groups[package if match.path.endswith(".py") else ""][match.root].add(match)
    chosen: set[Match] = set()
    for roots in groups.values():
        chosen |= roots[min(roots, key=lambda r: (r != _CHECKOUT, -len(roots[r]), len(r), r))]
    paths = {match.path for match in chosen}
    return chosen | {match for match in endings if match.path not in paths}
