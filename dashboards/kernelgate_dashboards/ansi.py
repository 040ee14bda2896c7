"""A terminal's colours as CSS classes. Everything else in a log stays text."""

import re
from collections.abc import Iterable, Iterator

from markupsafe import Markup, escape
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

_COLOUR = r"\x1b\[[0-9;]{0,60}m"
# Kept: colours. Dropped: titles and links, cursor movement, and other control characters.
_CONTROL = re.compile(
    rf"({_COLOUR})|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]?|\x1b\(B"
    r"|[\x00-\x08\x0b-\x1f\x7f]"
)


def to_html(lines: Iterable[str]) -> Iterator[Markup]:
    decoder = AnsiDecoder()  # A colour lasts from one line to the next.
    for raw in lines:
        # A progress bar rewrites its line; the last version is what a terminal would show.
        line = _CONTROL.sub(r"\1", raw.rstrip("\r").rpartition("\r")[2])
        if "\x1b" not in line:
            yield _styled(line, decoder.style)
            continue
        text = decoder.decode_line(line)
        plain, done, pieces = text.plain, 0, []
        for start, end, style in text.spans:
            assert isinstance(style, Style)
            pieces += [escape(plain[done:start]), _styled(plain[start:end], style)]
            done = end
        yield Markup().join([*pieces, plain[done:]])


def _styled(text: str, style: Style) -> Markup:
    classes = ["bold"] if style.bold else []
    if style.color and (number := style.color.downgrade(ColorSystem.STANDARD).number) is not None:
        classes.append(f"c{number % 8}")
    if not classes:
        return escape(text)
    return Markup('<span class="{}">{}</span>').format(" ".join(classes), text)
