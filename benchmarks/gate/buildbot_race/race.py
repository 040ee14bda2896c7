import hmac
import http.client
import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click

from benchmarks.gate.buildbot_race import gates
from benchmarks.gate.buildbot_race.gates import JOBS_BY_BRANCH, Gate
from github_standin import GitHub, Repository
from testservers import wait_for

Request = tuple[dict[str, str], bytes]
_SENDERS = 8


class Race:
    def __init__(self, folder: Path, github: GitHub) -> None:
        self.stamps = folder / "stamps"
        self.stamps.touch()
        self.command = f"test -f src/0.cc && date +%s.%N >> {self.stamps}"
        self._pipelines = gates.pipeline(self.command)
        files = {f"src/{n}.cc": f"// kernel {n}\n" * 100 for n in range(200)}
        files[".kernelgate.yml"] = self._pipelines["one"]
        self.repository = github.create_repository("acme/chip", files)
        self._numbers = itertools.count()

    def push(self, kind: str) -> Request:
        """A new commit on a new branch, and its webhook, not yet sent."""
        number = next(self._numbers)
        files = {"src/1.cc": f"// {number}\n", ".kernelgate.yml": self._pipelines[kind]}
        with self.repository.github.webhooks.held():
            commit = self.repository.push("author", files, branch=f"{kind}/{number}")
        return _webhook(self.repository, f"{kind}/{number}", commit)

    def first_command(self, gate: Gate, repeats: int) -> float:
        waits = []
        for _ in range(repeats):
            push, done = self.push("one"), gate.count(gate.passed_jobs)
            time.sleep(1)  # The pool goes idle.
            sent = time.time()
            _send(gate, [push])
            wait_for(lambda: gate.count(gate.passed_jobs) > done, "the job")  # noqa: B023
            waits.append(float(self.stamps.read_text().split()[-1]) - sent)
        return statistics.median(waits)

    def jobs_per_second(self, gate: Gate, jobs: int) -> float:
        pushes = [self.push("many") for _ in range(jobs // JOBS_BY_BRANCH["many"])]
        wanted = gate.count(gate.passed_jobs) + jobs
        started = time.monotonic()
        _send(gate, pushes)
        wait_for(lambda: gate.count(gate.passed_jobs) >= wanted, "the jobs", seconds=30 + 5 * jobs)
        return jobs / (time.monotonic() - started)

    def runs_per_second(self, gate: Gate, count: int) -> float:
        """Each push is a new commit on a branch of its own, and starts a run of one job."""
        pushes = [self.push("one") for _ in range(count)]
        wanted, started = gate.count(gate.queued_jobs) + count, time.monotonic()
        with ThreadPoolExecutor(_SENDERS) as threads:
            list(threads.map(partial(_send, gate), (pushes[n::_SENDERS] for n in range(_SENDERS))))
        wait_for(lambda: gate.count(gate.queued_jobs) >= wanted, "the runs", 30 + count)
        return count / (time.monotonic() - started)

    def hooks_per_second(self, gate: Gate, count: int) -> tuple[float, int]:
        """And how many were lost."""
        tip = self.repository.branches["main"]
        hooks = [_webhook(self.repository, f"idle/{n}", tip) for n in range(count)]
        before = gate.count(gate.stored_hooks)
        started = time.monotonic()
        with ThreadPoolExecutor(_SENDERS) as threads:
            list(threads.map(partial(_send, gate), (hooks[n::_SENDERS] for n in range(_SENDERS))))
        with suppress(TimeoutError):  # The clock runs until the last is in the database.
            wait_for(lambda: gate.count(gate.stored_hooks) - before >= count, "the webhooks", 20)
        rate = count / (time.monotonic() - started)
        return rate, count - (gate.count(gate.stored_hooks) - before)


def _webhook(repository: Repository, branch: str, commit: str) -> Request:
    """A push, with the fields that either gate reads."""
    person = {"name": "author", "email": "author@localhost"}
    head = {"id": commit, "message": "Update", "author": person, "committer": person, "url": ""}
    head |= {"timestamp": repository.github.timestamp(), "distinct": True, "modified": ["src/1.cc"]}
    webhooks = repository.github.webhooks
    with webhooks.held() as held:
        fields = {"ref": f"refs/heads/{branch}", "before": "0" * 40, "after": commit}
        repository.emit("push", "author", **fields, head_commit=head, commits=[head])
    headers, body = webhooks.request(held[0])
    sha1 = hmac.new(webhooks.secret.encode(), body, "sha1").hexdigest()
    return {**headers, "X-Hub-Signature": f"sha1={sha1}"}, body


def _send(gate: Gate, requests: list[Request]) -> None:
    url = urlsplit(gate.hook)
    with closing(http.client.HTTPConnection(url.netloc, timeout=300)) as connection:
        for headers, body in requests:
            connection.request("POST", url.path, body, headers)
            answer = connection.getresponse()
            said = answer.read()
            if answer.status >= 300:
                raise click.ClickException(f"{gate.hook} answered {answer.status}: {said!r}")
