"""As much of the shell's grammar as it takes to divide a list into steps, and to warn about one."""

import re
from collections.abc import Sequence

# What the shell does not read as commands: escapes, quotations, comments and here-documents.
_TEXT = re.compile(
    r"""\\. | '[^']*' | "(?:\\.|[^"\\])*" | (?<![^\s;])\#[^\n]*
      | (?<!<)<<-?[ \t]*['"\\]?(?P<end>[A-Za-z_]\w*)['"]?(?P<rest>[^\n]*)\n(?:.*?\n)??\t*(?P=end)$
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_KEYWORD = re.compile(
    r"(?:^|(?<=[;&|(){])|(?<=\bthen )|(?<=\bdo )|(?<=\belse ))[ \t]*"
    r"(if|for|while|until|case|\{|fi|done|esac|\})(?![^\s;&|)])",
    re.MULTILINE,
)
_CLOSING = ("fi", "done", "esac", "}")
_LEFT_OPEN = re.compile(r"""['"] | (?<!<)<<-?[ \t]*[A-Za-z_] | (\\|\||&&)\s*\Z""", re.VERBOSE)
_ERREXIT = re.compile(r"(?:^|[;&])\s*set\s+([+-])(?:[a-z]*e|o\s+errexit)", re.MULTILINE)
# No command is written over more items than this, and looking further takes quadratic time.
_MOST_ITEMS = 50


def steps(items: Sequence[str]) -> list[str]:
    """Each item, except that a command written over several is one step.

    So is all that lies between `set +e` and `set -e`, where a failure is meant to be read.
    """
    found: list[str] = []
    start = 0
    while start < len(items):
        ends = range(start + 1, min(start + _MOST_ITEMS, len(items)) + 1)
        end = next((e for e in ends if _is_whole("\n".join(items[start:e]))), start + 1)
        text = "\n".join(items[start:end])
        if found and ignores_failures(found[-1]):
            text = f"{found.pop()}\n{text}"
        found.append(text)
        start = end
    return found


def ignores_failures(script: str) -> bool:
    """Whether it leaves `set +e` in force."""
    return _ERREXIT.findall(_commands(script))[-1:] == ["+"]


def has_pipe(script: str) -> bool:
    """Whether it has one that `set -o pipefail` does not come before."""
    commands = re.sub(r"(?m)(^|;;|\bin\s)[^\n()]*\)", "", _commands(script))  # A case's patterns.
    return bool(re.search(r"(?<![|>])\|(?!\|)", commands.partition("pipefail")[0]))


def has_unchecked_list(script: str) -> bool:
    """Whether `a && b` has a line after it, which `bash -e` runs even if `a` failed."""
    lines = re.sub(r"(&&|\|)\s*\n", r"\1", _commands(script)).strip().split("\n")
    is_test = re.compile(r"\s*(if|elif|while|until|test|\[\[?|\(\()\s")
    return any("&&" in line and "||" not in line and not is_test.match(line) for line in lines[:-1])


def _is_whole(script: str) -> bool:
    commands = _commands(script)
    depth = sum(-1 if word in _CLOSING else 1 for word in _KEYWORD.findall(commands))
    closed = depth <= 0 and commands.count("(") <= commands.count(")")
    return closed and not _LEFT_OPEN.search(commands)


def _commands(script: str) -> str:
    def without_text(found: re.Match[str]) -> str:
        if found["end"]:
            return _TEXT.sub(without_text, found["rest"])
        return "" if found[0].startswith("#") else "_"

    return _TEXT.sub(without_text, script)
