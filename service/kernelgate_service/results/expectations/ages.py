"""An expectations file's entries, each dated by git. The suite is what validates them."""

import os
import re
from datetime import UTC, datetime

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from kernelgate_service.core.git.mirror import Mirror
from kernelgate_workers.protocol.settings_files import decode

_BLAMED_LINE = re.compile(
    r"^author (.*)\n(?:.*\n){5}committer-time (\d{1,11})$", re.MULTILINE | re.ASCII
)


class Entry(BaseModel):
    line: int
    since: datetime  # When its first line was last changed.
    author: str
    op: str
    dtype: str
    failure: str
    max_ulps: str
    reason: str
    link: str
    expires: str


def read_entries(mirror: Mirror, commit: str, path: str) -> list[Entry]:
    """Empty where the file is missing or is not a list of expectations. Raises GitError."""
    listed = _listed(mirror.read_file(commit, path) or b"")
    if not listed:
        return []
    asked = ("--first-parent", "--line-porcelain", commit, "--", os.path.normpath(path))
    blamed = _BLAMED_LINE.findall(mirror.git("blame", *asked))
    entries = []
    for item in listed:
        if isinstance(item, CommentedMap) and blamed:
            author, seconds = blamed[min(item.lc.line, len(blamed) - 1)]
            origin = {
                "line": item.lc.line + 1,
                "since": datetime.fromtimestamp(int(seconds), UTC),
                "author": author,
            }
            words = {key: _words(item.get(key)) for key in Entry.model_fields}
            entries.append(Entry.model_validate(words | origin))
    return entries


def _listed(raw: bytes) -> CommentedSeq | None:
    try:
        document = YAML().load(decode(raw, errors="replace"))
    except (YAMLError, ValueError, RecursionError):
        return None
    listed = document.get("expectations") if isinstance(document, dict) else None
    return listed if isinstance(listed, CommentedSeq) else None


def _words(value: object) -> str:
    values = value if isinstance(value, list) else [value]
    plain = (each for each in values if not isinstance(each, list | dict | None))
    return ", ".join(map(str, plain))[:1000]
