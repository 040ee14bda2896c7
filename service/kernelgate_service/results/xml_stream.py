"""Streams XML as tools really write it: any encoding, several roots, forbidden characters.

No entity is ever defined, expanded or fetched: the document's own DOCTYPE is dropped unread.
"""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Protocol
from xml.parsers import expat

_CHUNK = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (b"<\0", "utf-16-le"),
    (b"\0<", "utf-16-be"),
)
_DECLARED = re.compile(rb"\s*<\?xml[^>]{0,200}?encoding\s*=\s*[\"']([\w.:-]+)")
_DOCTYPE = re.compile(r"<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>", re.DOTALL)
_FIRST_ELEMENT = re.compile(r"<[^\W\d]")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,10}));")
_DECLARATION = re.compile(r"<\?xml(?=\s)")
_LONGEST_REPAIR = 16
_LONGEST_TOKEN = 2**20
_UNFINISHED = re.compile(
    rb"""<(?![!?])(?:[^"'>]++|"[^"]*+"|'[^']*+')*+(?:(")[^"]*+|(')[^']*+)|<!--(?!.*--).*""",
    re.DOTALL,
)
# Naming a DTD, which is never read, makes an unknown entity vanish instead of ending the parse.
_OPENING = '<!DOCTYPE stream SYSTEM "none"><stream>'


class Malformed(Exception):
    """Says what is wrong, to follow the file's name."""


class Listener(Protocol):
    def start(self, tag: str, attributes: dict[str, str]) -> None: ...
    def end(self, tag: str) -> None: ...
    def text(self, data: str) -> None: ...


def stream_xml(source: IO[bytes], listener: Listener) -> None:
    """The listener hears everything up to the first fault, inside one added root, `stream`."""
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartElementHandler = listener.start
    parser.EndElementHandler = listener.end
    parser.CharacterDataHandler = listener.text
    try:
        parser.Parse(_OPENING)
        for text in _without_long_tokens(_repaired(source), parser):
            parser.Parse(text)
    except expat.ExpatError as error:
        why = expat.ErrorString(error.code)
        raise Malformed(f"is not well-formed at line {error.lineno} ({why})") from None
    try:
        parser.Parse("</stream>", True)
    except expat.ExpatError:
        raise Malformed("is truncated") from None


def _without_long_tokens(chunks: Iterator[str], parser: expat.XMLParserType) -> Iterator[str]:
    """Expat reads an unfinished attribute or comment anew with each chunk, so its middle is cut."""
    fed, unread = len(_OPENING), b""
    for text in chunks:
        if len(unread) > _LONGEST_TOKEN and (token := _UNFINISHED.fullmatch(unread)):
            closing, earlier = (token[1] or token[2] or b"-->").decode(), ""
            while closing not in earlier[-2:] + text and (following := next(chunks, "")):
                earlier, text = text, following
            text = f" … {earlier}{text}" if earlier else text
        yield text
        raw = text.encode()
        fed += len(raw)
        unread += raw
        unread = unread[max(len(unread) - (fed - parser.CurrentByteIndex), 0) :]


def _repaired(source: IO[bytes]) -> Iterator[str]:
    raw = source.read(_CHUNK)
    decoder = codecs.getincrementaldecoder(encoding_of(raw))("replace")
    text = _without_doctype(decoder.decode(raw))
    while raw := source.read(_CHUNK):
        # What may be half of something to repair waits for the next chunk.
        tail = max(0, len(text) - _LONGEST_REPAIR)
        cut = max(text.rfind("<", tail), text.rfind("&", tail))
        ready, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield _repair(ready)
        text = held + decoder.decode(raw)
    yield _repair(text + decoder.decode(b"", True))


def _without_doctype(text: str) -> str:
    start = text.find("<!DOCTYPE")
    if start < 0 or _FIRST_ELEMENT.search(text, 0, start):
        return text
    found = _DOCTYPE.match(text, start)
    return text[:start] + "\n" * found[0].count("\n") + text[found.end() :] if found else text


def _repair(text: str) -> str:
    text = _REFERENCE.sub(_allowed_reference, _FORBIDDEN.sub("\ufffd", text))
    return _DECLARATION.sub("<?declaration", text)


def _allowed_reference(found: re.Match[str]) -> str:
    code = int(found[1], 16) if found[1] else int(found[2])
    return "\ufffd" if code > 0x10FFFF or _FORBIDDEN.match(chr(code)) else found[0]


def encoding_of(head: bytes) -> str:
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    declared = _DECLARED.match(head)
    try:
        name = codecs.lookup(declared[1].decode()).name if declared else "utf-8"
        # The declaration was just read as ASCII, so an encoding that disagrees is a mistake.
        if b"<?xml".decode(name, "replace") != "<?xml":
            return "utf-8"
    except (LookupError, UnicodeError):
        return "utf-8"
    return {"gb2312": "gb18030", "gbk": "gb18030", "ascii": "utf-8"}.get(name, name)
