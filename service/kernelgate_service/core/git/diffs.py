"""The lines that a change adds."""

import ast
import re
from collections import defaultdict

from kernelgate_service.core.git.mirror import Mirror

_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_WORD = re.compile(r"\w+")
# With another mark for added lines, none of them can pass for a file's header.
_OPTIONS = ("--unified=0", "--no-prefix", "--find-renames", "--output-indicator-new=>")


def added_lines(mirror: Mirror, base: str, head: str) -> dict[str, dict[int, str]]:
    """Since the two diverged: by path, then by line number. Raises GitError."""
    added: defaultdict[str, dict[int, str]] = defaultdict(dict)
    path, number = "", 0
    for line in _diff(mirror, base, head):
        if line.startswith("+++ "):
            path = _unquoted(line[4:].removesuffix("\t"))
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif line.startswith(">"):
            added[path][number] = line[1:]
            number += 1
    return dict(added)


def changed_words(mirror: Mirror, base: str, head: str) -> dict[str, set[str]]:
    """By path, the words of its added lines and of the functions around them. Raises GitError."""
    words: defaultdict[str, set[str]] = defaultdict(set)
    path = ""
    for line in _diff(mirror, base, head):
        if line.startswith("+++ "):
            path = _unquoted(line[4:].removesuffix("\t"))
        elif line.startswith((">", "@@")):
            words[path].update(_WORD.findall(line))
    return dict(words)


def _diff(mirror: Mirror, base: str, head: str) -> list[str]:
    return mirror.git(
        *("-c", "core.quotePath=true", "diff", "--no-color", "--no-ext-diff", *_OPTIONS),
        *(f"{base}...{head}", "--"),
    ).split("\n")


def _unquoted(path: str) -> str:
    return ast.literal_eval(f"b{path}").decode(errors="replace") if path.startswith('"') else path
