"""Putting users' text into GitHub's Markdown so that it stays text, and within its limits."""

import hashlib
import re

MAX_BODY_BYTES = 60_000  # GitHub takes 65,535 in a check and 65,536 in a comment.
_INVISIBLE = "\u200b"  # After @ or #, it keeps GitHub from notifying or linking.
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_LINKS = re.compile(r"[@#]|:(?=//)|(?<=www)\.|(?<=GH)-(?=\d)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+=#/]|(?<=\d)[.)](?= |$))")


def line(text: str, limit: int) -> str:
    """One line of at most `limit` characters, for a place that shows no Markdown."""
    flat = " ".join(_cleaned(text[: limit * 10]).split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def code(name: str, limit: int = 300) -> str:
    """A name, as inline code. Inside a table, pass the result through `cell`."""
    text = line(name, limit).replace("@", f"@{_INVISIBLE}") or " "
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def cell(markdown: str) -> str:
    return re.sub(r"(\\*)\|", lambda m: m[0] if len(m[1]) % 2 else f"{m[1]}\\|", markdown)


def plain(sentence: str, limit: int = 1000, *, own_site: str = "") -> str:
    """A sentence, as running text. Only addresses of `own_site`'s runs and jobs stay links."""
    own = rf"({re.escape(own_site)}/(?:runs|jobs)/\d+)(?=[.,;)]?(?: |$))"
    parts = re.split(own, line(sentence, limit)) if own_site else [line(sentence, limit)]
    escaped = (f"<{part}>" if index % 2 else _escaped(part) for index, part in enumerate(parts))
    return _BLOCK_START.sub(r"\1\\\2", "".join(escaped))


def block(text: str, limit: int = 4000) -> str:
    """Lines, as a code block."""
    text = _cleaned(text[:limit]).strip("\n") + ("\n…" if len(text) > limit else "")
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def document(parts: list[str], limit: int = MAX_BODY_BYTES) -> str:
    """As many of the paragraphs as fit. One is never cut, since that could leave a block open."""
    size = 0
    for index, part in enumerate(parts):
        size += len(part.encode(errors="replace")) + 2
        if size > limit:
            parts = [*parts[:index], "There is more than GitHub can show here."]
            break
    return "\n\n".join(filter(None, parts))


def digest(*texts: object) -> str:
    """A short key for text of any length."""
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:32]


def _cleaned(text: str) -> str:
    return _UNPRINTABLE.sub("", _ESCAPE_SEQUENCE.sub("", re.sub("\r\n?", "\n", text)))


def _escaped(text: str) -> str:
    text = _LINKS.sub(lambda match: match[0] + _INVISIBLE, text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _SPECIAL.sub(lambda match: f"\\{match[0]}", text)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
