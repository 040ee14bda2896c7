"""Patterns for paths and branches, read as their writers mean them.

One that could match nothing would switch a job off unseen, so it raises ValueError.
"""

import fnmatch
import re
from collections.abc import Callable, Iterable, Sequence

import pathspec

_MOST_ALTERNATIVES = 256
_LONGEST = 4000
_COMMA = r"(?<!\\)[,，、;\n](?![^{}]*\})"
_BETWEEN_BRANCHES = re.compile(rf"{_COMMA}|\s(?![^{{}}]*\}})")
# A name may hold a space, so one separates only after what looks like a whole pattern.
_BETWEEN_PATHS = re.compile(rf"{_COMMA}|(?<=[/*}}])\s+|\s+(?=[*!])")
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_REGULAR_EXPRESSION = re.compile(r"^/?\^|\$/?$|\||\]\+|\\[.dwsb]")
_IN_NO_BRANCH = re.compile(r"[~:\\]|(?<!\[)\^|(^|/)\.|^/|//|\.\.|^refs/")


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A path that ends in `/` is a submodule, and matches if all that is in it would."""
    rules = [
        (wanted, pathspec.GitIgnoreSpec.from_lines([pattern]).match_file)
        for wanted, pattern in path_rules(patterns)
    ]
    return lambda path: _last_word(rules, f"{path}\0" if path.endswith("/") else path)


def may_match_within(patterns: Iterable[str], folder: str) -> bool:
    """Whether some file in it could match. What moved within a submodule is not known."""
    names, found = folder.strip("/").split("/"), False
    for wanted, pattern in path_rules(patterns):
        if wanted:
            found |= _leads_into(pattern, names)
        elif path_matcher([pattern])(folder):
            found = False
    return found


def branch_matches(branch: str, patterns: Iterable[str]) -> bool:
    rules = branch_rules(patterns)
    return next(
        (w for w, pattern in reversed(rules) if fnmatch.fnmatchcase(branch, pattern)), False
    )


def path_rules(patterns: Iterable[str]) -> list[tuple[bool, str]]:
    """Each is a `.gitignore` pattern, after whether it includes or leaves out."""
    return _rules(patterns, _BETWEEN_PATHS, _as_gitignore)


def branch_rules(patterns: Iterable[str]) -> list[tuple[bool, str]]:
    return _rules(patterns, _BETWEEN_BRANCHES, _as_branches)


def _rules(
    patterns: Iterable[str], between: re.Pattern[str], read: Callable[[str], list[str]]
) -> list[tuple[bool, str]]:
    rules = []
    for written in patterns:
        if len(written) > _LONGEST:
            raise ValueError(f"a pattern has over {_LONGEST:,} characters; make it a list")
        parts = [part.strip() for part in between.split(written) if part.strip()]
        for part in parts or [""]:
            pattern = part.removeprefix("!").strip()
            if not pattern:
                raise ValueError("a pattern is empty")
            if _REGULAR_EXPRESSION.search(pattern):
                raise ValueError(f"{part[:80]!r} is a regular expression; write a pattern with *")
            for alternative in _alternatives(pattern):
                rules += [(not part.startswith("!"), each) for each in read(alternative)]
    only_leaves_out = rules and not any(wanted for wanted, _ in rules)
    return [(True, "*"), *rules] if only_leaves_out else rules


def _alternatives(pattern: str) -> list[str]:
    waiting, found = [pattern], list[str]()
    while waiting:
        if len(waiting) + len(found) > _MOST_ALTERNATIVES:
            raise ValueError(f"{pattern[:80]!r} has over {_MOST_ALTERNATIVES} alternatives")
        text = waiting.pop()
        if braces := _BRACES.search(text):
            before, after = text[: braces.start()], text[braces.end() :]
            waiting += [before + each.strip() + after for each in reversed(braces[1].split(","))]
        elif text.count("{") != text.count("}") or not text:
            raise ValueError(f"{pattern[:80]!r} has a stray brace; put it in quotes, whole")
        else:
            found.append(text)
    return found


def _as_gitignore(pattern: str) -> list[str]:
    if re.search(r"\\[\w*]", pattern):
        raise ValueError(f"{pattern[:80]!r} has a backslash; put / between folders")
    if ".." in pattern.split("/"):
        raise ValueError(f"{pattern[:80]!r} must be a path inside the checkout")
    pattern = re.sub(r"(^\.|/)(/|\./)*(?<=/)", "/", pattern)
    pattern = "*" if pattern in ("/", ".") else pattern
    pattern = f"\\{pattern}" if pattern.startswith(("#", "!")) else pattern
    # Git reads `**` within a name as `*`. Everywhere else it crosses folders.
    found = [re.sub(r"(?<![^/])\*\*+(?=[^/*])", "**/*", pattern)]
    if inner := re.search(r"(?<=[^/*])\*\*+(?=[^*])", found[0]):
        before, after = found[0][: inner.start()], found[0][inner.end() :]
        found.append(f"{before}*/**{after if after.startswith('/') else f'/*{after}'}")
    try:
        pathspec.GitIgnoreSpec.from_lines(each for each in found if re.search(r"[\\\[]", each))
    except (ValueError, re.error):
        raise ValueError(f"{pattern[:80]!r} is not a valid path pattern") from None
    return found


def _as_branches(pattern: str) -> list[str]:
    name = re.sub(r"^refs/(heads|tags|remotes(?=/origin/))/", "", pattern)
    if _IN_NO_BRANCH.search(name):
        raise ValueError(f"no branch or tag can match {pattern[:80]!r}; write it like 'release/*'")
    name += "*" if name.endswith("/") else ""
    return list(dict.fromkeys([name, name.removeprefix("origin/")]))


def _last_word(rules: Sequence[tuple[bool, Callable[[str], bool]]], path: str) -> bool:
    return next((wanted for wanted, matches in reversed(rules) if matches(path)), False)


def _leads_into(pattern: str, names: Sequence[str]) -> bool:
    if "/" not in pattern.rstrip("/"):  # It matches at any depth.
        return True
    for part, name in zip(pattern.strip("/").split("/"), names, strict=False):
        if part == "**":
            return True
        if not fnmatch.fnmatchcase(name, part):
            return False
    return True
