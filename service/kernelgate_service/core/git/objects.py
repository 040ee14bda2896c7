"""Reading objects through `git cat-file`, of which one process can answer many questions."""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

_readers: ContextVar[dict[Path, subprocess.Popen[bytes]] | None] = ContextVar("git", default=None)


class GitObject(NamedTuple):
    id: str
    kind: str
    size: int
    content: bytes | None  # None past the limit.


@contextmanager
def keeping_readers() -> Iterator[dict[Path, subprocess.Popen[bytes]]]:
    """Within it, each repository's process is started once."""
    if (readers := _readers.get()) is not None:
        yield readers
        return
    token = _readers.set(readers := {})
    try:
        yield readers
    finally:
        _readers.reset(token)
        for reader in readers.values():
            _end(reader)


def read(
    repository: Path, env: Callable[[], Mapping[str, str]], name: str, limit: int
) -> GitObject | None:
    """None where git has nothing by that name, or cannot read it."""
    if "\n" in name or "\0" in name:
        return None
    with keeping_readers() as readers:
        reader = readers.pop(repository, None) or subprocess.Popen(
            ["git", "cat-file", "--batch"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env(),
        )
        found = _ask(reader, name, limit)
        if found and found.content is not None:
            readers[repository] = reader
        else:  # It may have died, or be in the middle of an answer.
            _end(reader)
        return found


def _ask(reader: subprocess.Popen[bytes], name: str, limit: int) -> GitObject | None:
    assert reader.stdin
    assert reader.stdout
    with suppress(BrokenPipeError):
        reader.stdin.write(f"{name}\n".encode(errors="surrogateescape"))
        reader.stdin.flush()
    *words, size = reader.stdout.readline().decode(errors="replace").split() or [""]
    if len(words) != 2 or not size.isdecimal():
        return None
    content = reader.stdout.read(int(size) + 1)[:-1] if int(size) <= limit else None
    if content is not None and len(content) < int(size):
        return None
    return GitObject(words[0], words[1], int(size), content)


def _end(reader: subprocess.Popen[bytes]) -> None:
    reader.kill()
    with suppress(BrokenPipeError), reader:
        pass
