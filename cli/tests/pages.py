"""The manual's pages and their code blocks. A block's info string says what the tests do with it.

| After the language | The block is |
| `tested`, or `tested exit=1` | run, in one shell with the page's other tested blocks |
| `file=PATH` | written there first |
| `output` | printed by the block before it. `...` stands for any text |
"""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from testservers import free_port

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
]

_NEXT_BLOCK = "-- next block --\n"
_PREAMBLE = """\
set -eo pipefail
exec 2>&1
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
"""


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    marks: dict[str, str]
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    for token in tokens(page):
        if token.type == "fence":
            language, *marks = token.info.split() or [""]
            marks = dict(mark.partition("=")[::2] for mark in marks)
            yield Block(page, token.map[0] + 1, language, marks, token.content)


def follow(page, folder, environment, then=""):
    """Does what the page says. Port 8000 becomes a free one."""
    port, script, wanted = str(free_port()), [_PREAMBLE], []
    for block in blocks(page):
        text = block.text.replace("8000", port)
        if path := block.marks.get("file"):
            script += [f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} > {path}"]
        elif "tested" in block.marks:
            assert not re.search(r"kernelgate (up|serve)\b(?!.*--port 8000)", block.text), block
            if status := block.marks.get("exit"):
                text = f"set +e; (set -e\n{text}); status=$?; set -e; test $status = {status}"
            script += [text, f"printf %s {shlex.quote(_NEXT_BLOCK)}"]
            wanted.append([])
        elif "output" in block.marks:
            wanted[-1] += text.splitlines()
    done = subprocess.run(
        ["bash", "-c", "\n".join([*script, then.replace("8000", port)])],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    for lines, printed in zip(wanted, done.stdout.split(_NEXT_BLOCK)[:-1], strict=True):
        for line in lines:
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert re.search(pattern, re.sub(" +", " ", printed)), f"no {line!r} in:\n{printed}"


def new_user(folder, programs):
    """An environment with an empty home."""
    home = folder / "user"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = New\nemail = new@localhost\n")
    return {
        "HOME": str(home),
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        # `pip install .` stays out of this environment, and off the network.
        "PYTHONPATH": str(home / "packages"),
        "PIP_TARGET": str(home / "packages"),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted.
    }
