"""As much of the shell's grammar as it takes to divide a list into steps, and to warn about one."""

import re
from collections.abc import Sequence
from functools import lru_cache

# What the shell does not read as commands. Each runs to the end if nothing closes it, so that no
# text is read twice.
_QUOTED = r"""\\. | '[^']*(?:'|(?P<single>\Z)) | "(?:\\.|[^"])*+(?:"|(?P<double>\Z))
    | (?<![^\s;])\#[^\n]*"""
_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*['"\\]?(?P<end>[A-Za-z_]\w*+)['"]?(?P<rest>[^\n]*+)
    .*?(?:^\t*(?P=end)$|(?P<document>\Z))"""
_FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE
_ON_ONE_LINE = re.compile(_QUOTED, _FLAGS)
_TEXT = re.compile(f"{_QUOTED} | {_HERE_DOCUMENT}", _FLAGS)
_UNCLOSED = "\0"
_KEYWORD = re.compile(
    r"(?:^|(?<=[;&|(){])|(?<=\bthen )|(?<=\bdo )|(?<=\belse ))[ \t]*"
    r"(if|for|while|until|case|\{|fi|done|esac|\})(?![^\s;&|)])",
    re.MULTILINE,
)
_CLOSING = ("fi", "done", "esac", "}")
_ERREXIT = re.compile(r"(?:^|[;&])[ \t]*set\s+([+-])(?:[a-z]*e|o\s+errexit)", re.MULTILINE)
# Of a command that is written over several items. Looking further takes quadratic time.
_MOST_ITEMS, _MOST_CHARACTERS = 50, 8000


def steps(items: Sequence[str]) -> list[str]:
    """Each item, except that a command written over several is one step.

    So is all that lies between `set +e` and `set -e`, where a failure is meant to be read.
    """
    found: list[list[str]] = []
    start, lax = 0, False
    while start < len(items):
        command = _first_command(items[start : start + _MOST_ITEMS])
        if not lax:
            found.append([])
        found[-1] += command
        lax = ignores_failures("\n".join(command), lax)
        start += len(command)
    return ["\n".join(step) for step in found]


def _first_command(items: Sequence[str]) -> Sequence[str]:
    for count in range(1, len(items) + 1):
        text = "\n".join(items[:count])
        if len(text) > _MOST_CHARACTERS:
            break
        if _is_whole(text):
            return items[:count]
    return items[:1]


def ignores_failures(script: str, before: bool = False) -> bool:
    """Whether it leaves `set +e` in force."""
    signs = _ERREXIT.findall(_commands(script)) if "set" in script else []
    return signs[-1] == "+" if signs else before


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
    goes_on = commands.rstrip().endswith(("\\", "|", "&&"))
    return closed and not goes_on and _UNCLOSED not in commands


@lru_cache(maxsize=64)
def _commands(script: str) -> str:
    return _TEXT.sub(_without_text, script)


def _without_text(found: re.Match[str]) -> str:
    parts = found.groupdict()
    if any(parts.get(name) is not None for name in ("single", "double", "document")):
        return _UNCLOSED
    if parts.get("end"):
        return _ON_ONE_LINE.sub(_without_text, parts["rest"])
    return "" if found[0].startswith("#") else "_"
