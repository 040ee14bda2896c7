"""What must see a mirror's pinned commits as refs: collecting garbage, and copying it."""

import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelgate_service.repositories.mirror import PINS, GitError

_PIN_REFS = "refs/pinned/"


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
    _git(mirror, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in gone))
    _git(mirror, "pack-refs", "--all")
    with _with_pins_as_refs(mirror) as view:
        _git(
            view, "-c", "gc.autoDetach=false", "gc", "--quiet", "--prune=now" if force else "--auto"
        )


def copy(mirror: Path, target: Path) -> None:
    with _with_pins_as_refs(mirror) as view:
        _git(view, "clone", "--quiet", "--mirror", "--no-local", str(view), str(target))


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
    listed = _git(mirror, "for-each-ref", "--format=%(refname) %(objectname)").split("\n")[:-1]
    return {ref: commit for ref, _, commit in (line.rpartition(" ") for line in listed)}


def _git(repository: Path, *arguments: str, stdin: str = "") -> str:
    done = subprocess.run(
        ["git", f"--git-dir={repository}", *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if done.returncode:
        raise GitError(done.stderr.strip()[:1000])
    return done.stdout
