"""Finding commands in a comment, as people type them."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from kernelgate_service.pipelines.patterns import folded

MAX_COMMENT_LENGTH = 65_536  # GitHub's own limit.
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_SLASHED = re.compile(r"[\s\u200b\ufeff]*[/／](\S+)(.*)")
_HIDDEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(pre|code|blockquote)\b.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE
)
_TICKS_OR_BREAK = re.compile(r"`+|\n[ \t]*\n")


@dataclass(frozen=True)
class Typed:
    name: str  # Lower case, without the slash.
    argument: str

    def __str__(self) -> str:
        return f"/{self.name} {self.argument}".strip()


def command_key(name: str) -> str:
    """`/rerun`, `/re-run` and `/Re_Run` are one command."""
    return re.sub("[-_\u2010-\u2015]", "", folded(name))


def commands_in(comment: str) -> list[Typed]:
    """Each line that starts with a slash, outside quotes, code and HTML comments."""
    text = re.sub("\r\n?", "\n", comment[:MAX_COMMENT_LENGTH])
    lines = text.split("\n")
    if not any(map(_SLASHED.match, lines)):
        return []
    for token in _BLOCKS.parse(text):
        if token.type in ("fence", "code_block") and token.map:
            lines[slice(*token.map)] = [""] * (token.map[1] - token.map[0])
    prose = _HIDDEN.sub("…", _without_code_spans("\n".join(lines)))
    matches = filter(None, map(_SLASHED.match, prose.split("\n")))
    typed = (Typed(folded(m[1]).rstrip(".。!:"), " ".join(m[2].split())) for m in matches)
    return list(dict.fromkeys(each for each in typed if "/" not in each.name))


def _without_code_spans(text: str) -> str:
    """Drops inline code that spans lines or holds a tag. The rest may be an argument."""
    kept, start = [], 0
    opened: re.Match[str] | None = None
    for mark in _TICKS_OR_BREAK.finditer(text):
        if mark[0].startswith("\n"):
            opened = None
        elif opened is None:
            opened = mark
        elif mark[0] == opened[0]:
            span = text[opened.start() : mark.end()]
            if "\n" in span or re.search("<(!--|pre|code|blockquote)", span, re.IGNORECASE):
                kept.append(text[start : opened.start()] + "…")
                start = mark.end()
            opened = None
    return "".join(kept) + text[start:]
