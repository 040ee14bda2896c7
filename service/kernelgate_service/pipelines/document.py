"""A YAML file as people save it, turned into plain data that remembers its lines.

Every scalar stays the text that was typed, so `3.10` and `no` mean what they look like. The
models convert the few keys that are numbers or switches.
"""

import codecs
import re
import warnings
from dataclasses import dataclass, field
from typing import NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from kernelgate_service.pipelines.errors import PipelineError, Problem

MAX_BYTES = 256 * 2**10
_MAX_VALUES = 50_000  # With aliases expanded.
_MAX_DEPTH = 20
_STANDARD_TAG = "tag:yaml.org,2002:"
_BOMS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_ODD_INDENT = re.compile(" *([\t\u00a0\u3000])")
_ODD_SEPARATOR = re.compile("[ -]*[\\w-]+(:[\t\u00a0\u3000]|：)")
_ODD_SPACES = {"\t": "a tab", "\u00a0": "a no-break space", "\u3000": "a full-width space"}

Location = tuple[str | int, ...]


@dataclass
class Document:
    file: str
    data: object = None
    lines: dict[Location, int] = field(default_factory=dict)

    def problem(self, location: Location, cause: str) -> Problem:
        """At `location`, or at the nearest thing around it that the file has."""
        while location and location not in self.lines:
            location = location[:-1]
        return Problem(self.file, self.lines.get(location, 1), cause)


def parse(file: str, raw: bytes) -> Document:
    if len(raw) > MAX_BYTES:
        raise PipelineError(Problem(file, None, f"it is larger than {MAX_BYTES // 2**10} KiB"))
    text = _decode(file, raw)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About anchors that are defined twice.
            root = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        raise PipelineError(_syntax_problem(file, text, error)) from None
    except RecursionError:
        raise PipelineError(Problem(file, 1, "it is nested too deeply")) from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        raise PipelineError(Problem(file, 1, f"invalid YAML: {error}"[:200])) from None
    document = Document(file)
    if root is not None:
        document.data = _Converter(document).convert(root, ())
    return document


def _decode(file: str, raw: bytes) -> str:
    encoding = next((name for boms, name in _BOMS if raw.startswith(boms)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise PipelineError(Problem(file, line, "not UTF-8; save the file as UTF-8")) from None
    text = re.sub("\r+\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        cause = f"control character U+{ord(control[0]):04X}; remove it"
        raise PipelineError(Problem(file, line, cause))
    # The parser refuses tabs at the end of a line, where they mean nothing.
    return "\n".join(line.rstrip(" \t") if "\t" in line else line for line in text.split("\n"))


def _syntax_problem(file: str, text: str, error: MarkedYAMLError) -> Problem:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")
    index = min(mark.line if mark else 0, len(lines) - 1)
    start = error.context_mark
    for suspect in (index, max(index - 1, 0), start.line if start else index):
        if slip := _slip("".join(lines[suspect : suspect + 1])):
            return Problem(file, suspect + 1, slip)
    if "'\\t'" in str(error.problem):
        return Problem(file, index + 1, "a tab where YAML needs a space")
    cause = f"invalid YAML: {error.problem}"
    if start and error.context and start.line != index:
        if any(word in error.context for word in ("flow", "quoted", "simple key")):
            # An unclosed bracket or quote is noticed late; the place to look is where it opens.
            return Problem(file, start.line + 1, f"{cause} {error.context}")
        cause += f" ({error.context} from line {start.line + 1})"
    return Problem(file, index + 1, cause)


def _slip(line: str) -> str | None:
    """What an editor, a web page or an input method did to this line, if anything."""
    if odd := _ODD_INDENT.match(line):
        return f"indented with {_ODD_SPACES[odd[1]]}; YAML needs plain spaces"
    if odd := _ODD_SEPARATOR.match(line):
        found = _ODD_SPACES.get(odd[1][-1], "a full-width colon")
        return f"{found} after the key; YAML needs ':' and a plain space"
    return "a Markdown fence; remove the ``` lines" if line.startswith("```") else None


class _Converter:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = 0

    def convert(self, node: Node, at: Location) -> object:
        self._count(node, len(at))
        self._document.lines.setdefault(at, node.start_mark.line + 1)
        if not str(node.tag).startswith(_STANDARD_TAG):
            self._refuse(node, f"'{node.tag}' is read as a YAML tag; put the value in quotes")
        if isinstance(node, SequenceNode):
            return [self.convert(item, (*at, i)) for i, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            mapping = {}
            for name, (key, value) in self._entries(node, len(at)).items():
                self._document.lines[(*at, name)] = key.start_mark.line + 1
                mapping[name] = self.convert(value, (*at, name))
            return mapping
        if re.search("[\0\ud800-\udfff]", node.value):
            self._refuse(node, "an escape here is not a character that text may hold")
        return None if node.tag == f"{_STANDARD_TAG}null" else node.value

    def _entries(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        self._count(node, depth)
        if not isinstance(node, MappingNode):
            self._refuse(node, "'<<' takes a mapping or a list of mappings")
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._count(key, depth)
            if not isinstance(key, ScalarNode):
                self._refuse(key, "a key must be text; put a value that starts with { in quotes")
            if _ODD_INDENT.match(key.value):
                self._refuse(key, str(_slip(key.value)))
            if key.tag == f"{_STANDARD_TAG}merge":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = self._entries(source, depth + 1) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self._refuse(key, f"'{key.value}' is given twice (first on line {first})")
            else:
                own[key.value] = key, value
        return merged | own

    def _count(self, node: Node, depth: int) -> None:
        self._values += 1
        if depth > _MAX_DEPTH:
            self._refuse(node, "it is nested too deeply, or an alias refers to itself")
        if self._values > _MAX_VALUES:
            self._refuse(node, f"more than {_MAX_VALUES:,} values once aliases are expanded")

    def _refuse(self, node: Node, cause: str) -> NoReturn:
        raise PipelineError(Problem(self._document.file, node.start_mark.line + 1, cause))
