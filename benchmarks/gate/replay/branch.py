"""The branch as kernelgate leaves it: real commits, with the regressions that it let through."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.gate.replay.history import Change, Faults, together

PIPELINE = {
    "jobs": {
        "build": {"pool": "chip", "run": "make"},
        "tests": {"pool": "chip", "run": "./test", "needs": ["build"], "junit": ["*.xml"]},
    }
}
_UNNAMED_LIFE = 60  # Commits, until someone finds and mends a regression unaided.
_NAMED_LIFE = 2


def make_commits(path: Path, count: int) -> Sequence[str]:
    git, pipeline = ["git", "-C", str(path)], json.dumps(PIPELINE)
    subprocess.run(["git", "init", "--quiet", "--bare", path], check=True)
    commit = "commit refs/heads/main\ncommitter a <a@example.com> 0 +0000\ndata 0\n"
    stream = f"{commit}M 644 inline .kernelgate.yml\ndata {len(pipeline)}\n{pipeline}\n"
    stream += commit * (count - 1)
    subprocess.run([*git, "fast-import", "--quiet"], input=stream, text=True, check=True)
    return subprocess.check_output([*git, "rev-list", "--reverse", "main"], text=True).split()


@dataclass
class _Merged:
    pull: int | None
    faults: Faults
    since: int
    until: int


class Branch:
    def __init__(self, commits: Sequence[str]) -> None:
        self._commits, self._places = commits, {sha: n for n, sha in enumerate(commits)}
        self._merged: list[_Merged] = []
        self._latest = 0
        self.code: dict[str, Change] = {}
        self.named: set[int | None] = set()  # Pull requests.
        self.wrongly_named = 0

    def add(self, change: Change) -> None:
        base = change.base or change
        self._latest = self._places[base.commit]
        live = [each.faults for each in self._merged if each.since <= self._latest < each.until]
        self.code.setdefault(base.commit, replace(base, faults=together(base.faults, *live)))
        self.code.setdefault(change.commit, replace(change, faults=together(change.faults, *live)))

    def merge(self, change: Change) -> None:
        since = self._latest + 1
        self._merged.append(_Merged(change.number, change.brought, since, since + _UNNAMED_LIFE))

    def blame(self, commit: str, test: str | None) -> None:
        place = self._places[commit]
        for each in self._merged:
            if each.since == place and test in each.faults:
                each.until = min(each.until, self._latest + _NAMED_LIFE)
                self.named.add(each.pull)
        here, before = (self.code[self._commits[n]].faults for n in (place, place - 1))
        self.wrongly_named += here.get(test or "") == before.get(test or "")
