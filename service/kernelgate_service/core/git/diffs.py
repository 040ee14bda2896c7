"""The lines that a change adds."""

import ast
import re
from collections import defaultdict

from kernelgate_service.core.git.mirror import Mirror

_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
# With another mark for added lines, none of them can pass for a file's header.
_OPTIONS = ("--unified=0", "--no-prefix", "--find-renames", "--output-indicator-new=>")


def added_lines(mirror: Mirror, base: str, head: str) -> dict[str, dict[int, str]]:
    """Since the two diverged: by path, then by line number. Raises GitError."""
    diff = mirror.git(
        *("-c", "core.quotePath=true", "diff", "--no-color", "--no-ext-diff", *_OPTIONS),
        *(f"{base}...{head}", "--"),
    )
    added: defaultdict[str, dict[int, str]] = defaultdict(dict)
    path, number = "", 0
    for line in diff.split("\n"):
        if line.startswith("+++ "):
            path = _unquoted(line[4:].removesuffix("\t"))
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif line.startswith(">"):
            added[path][number] = line[1:]
            number += 1
    return dict(added)


def _unquoted(path: str) -> str:
    return ast.literal_eval(f"b{path}").decode(errors="replace") if path.startswith('"') else path
