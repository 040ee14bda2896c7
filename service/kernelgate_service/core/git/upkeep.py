"""What must see a mirror's pinned commits as refs: collecting garbage, and copying it."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelgate_service.core.git.mirror import (
    MERGES,
    PINS,
    config_variables,
    git,
    locked,
    remove_stale_locks,
)

_PIN_REFS = "refs/pinned/"
_KEEP_MERGES_SECONDS = 30 * 86400
_MAY_COLLECT = config_variables(
    {"gc.auto": "6700", "gc.autoDetach": "false"}
)  # Git's own threshold.


def collect_garbage(
    mirror: Path, unwanted_refs: Collection[str] = (), *, force: bool = False
) -> None:
    """Unless forced, git decides whether it is due, and spares what is under two weeks old."""
    refs = _refs(mirror)
    pin_refs = [ref for ref in refs if ref.startswith(_PIN_REFS)]  # As a restored copy has them.
    (mirror / PINS).mkdir(exist_ok=True)
    for ref in pin_refs:
        (mirror / PINS / refs[ref]).touch()
    gone = [*pin_refs, *(ref for ref in unwanted_refs if ref in refs)]
    deletions = os.fsencode("".join(f"delete {ref}\n" for ref in gone))
    with locked(mirror):
        remove_stale_locks(mirror)
        git(mirror, "update-ref", "--stdin", stdin=deletions)
        git(mirror, "pack-refs", "--all")
    for note in mirror.glob(f"{MERGES}/*"):
        with suppress(FileNotFoundError):
            if time.time() - note.stat().st_mtime > _KEEP_MERGES_SECONDS:
                note.unlink()
    with _with_pins_as_refs(mirror) as view:
        git(view, "gc", "--quiet", "--prune=now" if force else "--auto", env=_MAY_COLLECT)


def pulls(mirror: Path) -> list[int]:
    """The pull requests whose heads it holds."""
    found = (re.fullmatch(r"refs/pull/(\d+)/head", ref) for ref in _refs(mirror))
    return [int(each[1]) for each in found if each]


def copy(mirror: Path, target: Path) -> None:
    with _with_pins_as_refs(mirror) as view:
        git(view, "clone", "--quiet", "--mirror", "--no-local", str(view), str(target))


@contextmanager
def _with_pins_as_refs(mirror: Path) -> Iterator[Path]:
    refs = _refs(mirror) | {_PIN_REFS + pin.name: pin.name for pin in mirror.glob(f"{PINS}/*")}
    with tempfile.TemporaryDirectory() as folder:
        view = Path(folder)
        (view / "refs").mkdir()
        (view / "objects").symlink_to(mirror.resolve() / "objects")
        shutil.copy(mirror / "HEAD", view)
        lines = (f"{commit} {ref}\n" for ref, commit in refs.items())
        (view / "packed-refs").write_text("".join(lines), "utf-8", "surrogateescape")
        yield view


def _refs(mirror: Path) -> dict[str, str]:
    listed = os.fsdecode(git(mirror, "for-each-ref", "--format=%(refname) %(objectname)"))
    return {
        ref: commit for ref, _, commit in (line.rpartition(" ") for line in listed.split("\n")[:-1])
    }
