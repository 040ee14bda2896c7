"""Pull requests whose every job has a known right result."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from benchmarks.gate.fault_run.fleet import POOLS, Fleet
from github_standin import PullRequest
from testservers import wait_for

TESTS = 5
LOG_LINES = 2000

# Each run of a job stamps its log and its artifact, so one attempt's cannot pass for another's.
_SCRIPT = f"""\
stamp="$KERNELGATE_RUN_ID $KERNELGATE_JOB $KERNELGATE_ATTEMPT $KERNELGATE_ROUND"
test -z "$NEED" || test -s "$NEED.out"
seq 1 {LOG_LINES // 2}
sleep 0.3
while touch "$HOLD/$stamp" 2>/dev/null; do sleep 0.2; done
seq {LOG_LINES // 2 + 1} {LOG_LINES}
echo "$stamp" | tee "$KERNELGATE_JOB.out"
failure=
if test -e "broken/$KERNELGATE_JOB"; then failure='<failure message="wrong value"/>'; fi
{{
  echo "<testsuite><testcase classname='ops' name='test_0'>$failure</testcase>"
  printf "<testcase classname='ops' name='test_%s'/>" {" ".join(map(str, range(1, TESTS)))}
  echo "</testsuite>"
}} > report.xml
test -z "$failure"
"""


class Workload:
    def __init__(self, fleet: Fleet, jobs: int, chance: random.Random) -> None:
        """`jobs` is the number in each pull request."""
        self.names = [f"job-{n}" for n in range(jobs)]
        self.pulls: list[tuple[PullRequest, set[str]]] = []  # With the jobs that it breaks.
        self.batch = 1  # Pull requests opened for the next fault.
        self._fleet = fleet
        self._chance = chance
        self._hold = fleet.folder / "hold"

    def files(self) -> dict[str, str]:
        jobs = {}
        for number, name in enumerate(self.names):
            # Every fourth job takes an artifact from the one before, which is in another pool.
            needs = [self.names[number - 1]] if number % 4 == 3 else []
            jobs[name] = {
                "pool": POOLS[number % len(POOLS)],
                "needs": needs,
                "run": "sh -e job.sh",
                "env": {"HOLD": str(self._hold), "NEED": "".join(needs)},
                "artifacts": [f"{name}.out"],
                "junit": ["report.xml"],
            }
        return {".kernelgate.yml": json.dumps({"jobs": jobs}, indent=2), "job.sh": _SCRIPT}

    def open_batch(self, base: str = "") -> None:
        self._fleet.github.webhooks.send_to(self._deliver)
        for _ in range(self.batch):
            self._open_pull_request(base)

    def _open_pull_request(self, base: str) -> None:
        unneeded = [name for number, name in enumerate(self.names) if number % 4 != 2]
        broken = {self._chance.choice(unneeded)} if len(self.pulls) % 3 == 1 else set()
        files = {"change": str(len(self.pulls)), **{f"broken/{name}": "" for name in broken}}
        self.pulls.append(
            (self._fleet.repository.open_pull_request("author", "Change", files, base=base), broken)
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """No job can finish meanwhile."""
        self._hold.mkdir()
        try:
            yield
        finally:
            self._hold.rename(self._hold.with_name(f"held-{time.monotonic_ns()}"))

    def is_holding(self, stamp: str) -> bool:
        return (self._hold / stamp).exists()

    def _deliver(self, headers: dict[str, str], body: bytes) -> int:
        """To each server, so every delivery is also a repeated one."""
        for url in self._fleet.urls:
            address = f"{url}/webhooks/github"
            wait_for(
                lambda to=address: (
                    self._fleet.http.post(to, headers=headers, content=body).is_success
                ),
                "the webhook to be accepted",
                ignoring=httpx.TransportError,
            )
        return 202
