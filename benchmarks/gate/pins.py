"""What a fetch costs when a mirror's pinned commits are files, and when they are packed refs."""

import statistics
import tempfile
import time
from pathlib import Path

from kernelgate_service.core.git import upkeep
from kernelgate_service.core.git.mirror import Mirror, git

REFSPECS = ["+refs/heads/main:refs/heads/main"]


def commit(repository: Path, refs: list[str], parent: str = "") -> None:
    one = "commit {0}\ncommitter b <b@localhost> 946684800 +0000\ndata <<E\n{0}\nE\n{1}\n"
    stream = "".join(one.format(ref, parent and f"from {parent}^0") for ref in refs)
    git(repository, "fast-import", "--quiet", stdin=stream.encode())


def median_milliseconds(folder: Path, pins: int) -> list[float]:
    origin, as_files, as_refs = folder / "origin", Mirror(folder, "files"), Mirror(folder, "refs")
    git(origin, "init", "--quiet", "--bare")
    commit(origin, ["refs/heads/main"])
    times: dict[Mirror, list[float]] = {as_files: [], as_refs: []}
    for mirror in times:
        mirror.fetch(str(origin), REFSPECS)
        commit(mirror.path, [f"refs/pinned/{n:040x}" for n in range(pins)], "main")
        mirror.git("gc", "--quiet")  # Packed, and with a commit graph: refs at their best.
    upkeep.collect_garbage(as_files.path)  # Turns the refs into files.
    for _ in range(15):
        commit(origin, ["refs/heads/main"], "main")
        for mirror, taken in times.items():
            started = time.perf_counter()
            mirror.fetch(str(origin), REFSPECS)
            taken.append((time.perf_counter() - started) * 1000)
    return [statistics.median(taken) for taken in times.values()]


if __name__ == "__main__":
    for count in (1000, 10_000, 45_000):
        with tempfile.TemporaryDirectory() as scratch:
            files, refs = median_milliseconds(Path(scratch), count)
        print(f"{count:,} pins: files {files:.0f} ms, refs {refs:.0f} ms, {refs / files:.1f} times")
