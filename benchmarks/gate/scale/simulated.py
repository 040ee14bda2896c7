"""Workers that make a real worker's requests, at its pace, and run nothing."""

import hashlib
import http.client
import json
import random
import secrets
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from kernelgate_workers.jobs.log import pause_at
from kernelgate_workers.protocol.messages import LEASE_HEADER, PREFIX

_TESTS = 200
_BROKEN_SHARE = 0.02  # Of a pull request's test jobs.
_LOG_CHUNK = b"[ 42%] Building CXX object kernels/conv_kernel.cc.o\n" * 40
_RERUN_SECONDS = 5
_LONG_POLL_SECONDS = 20
FILLING_PAUSE_SECONDS = 20


@dataclass
class Floor:
    """What the workers share."""

    ports: list[int]
    mean_job_seconds: float
    measuring: bool = False  # A job claimed before then stands for one that began earlier.
    filling: bool = False  # Jobs only keep their leases meanwhile, or it might never fill.
    stop: threading.Event = field(default_factory=threading.Event)
    times: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: list[str] = field(default_factory=list)


class SimulatedWorker(threading.Thread):
    """With no broker: it waits on the claim route, which costs the service more."""

    def __init__(self, floor: Floor, name: str, token: str) -> None:
        super().__init__(name=name, daemon=True)
        self._floor, self._token, self._lease = floor, token, ""
        self._dice = random.Random(name)
        port = self._dice.choice(floor.ports)
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self._present_at = 0.0
        self._have: list[str] = []

    def run(self) -> None:
        while not self._floor.stop.is_set():
            try:
                self._stay_present()
                self._lease = secrets.token_hex(24)
                wait = min(max(self._present_at - time.monotonic(), 0), _LONG_POLL_SECONDS)
                claim = {"worker": self.name, "device": "0", "lease": self._lease}
                if job := self._send("POST", "claim", claim | {"wait_seconds": wait}):
                    self._work(json.loads(job))
            except (OSError, http.client.HTTPException) as error:
                if not self._floor.stop.wait(1):
                    self._floor.errors.append(repr(error))
                self._http.close()

    def _stay_present(self) -> None:
        if time.monotonic() >= self._present_at:
            presence = {"worker": self.name, "devices": [{"id": "0", "model": "Simulated"}]}
            orders = json.loads(self._send("POST", "presence", presence))
            self._present_at = time.monotonic() + orders["presence_seconds"]

    def _work(self, job: dict[str, Any]) -> None:
        here = f"attempts/{job['attempt_id']}"
        if job["commit"] not in self._have:
            self._send("POST", f"{here}/source", {"have": self._have})
            self._have = [job["commit"], *self._have[:99]]
        mean = self._floor.mean_job_seconds
        seconds = mean and (
            _RERUN_SECONDS if job["only_tests"] else self._dice.expovariate(1 / mean)
        )
        if not self._wait_out(job, seconds):
            return
        mine = random.Random(job["commit"] + job["job"]).random() < _BROKEN_SHARE
        broken = bool(mean and job["reports"] and job["env"]["KERNELGATE_PR"] and mine)
        broken &= job["env"]["KERNELGATE_EVENT"] == "pull_request"
        if job["reports"]:
            report = _junit(broken)
            file = {
                "kind": "junit",
                "path": "out.xml",
                "sha256": hashlib.sha256(report).hexdigest(),
            }
            self._send("PUT", f"{here}/files?{urlencode(file)}", report)
        outcome = {"outcome": "failed" if broken else "passed", "exit_code": int(broken)}
        self._send("POST", f"{here}/finish", outcome)

    def _wait_out(self, job: dict[str, Any], seconds: float) -> bool:
        """False if it is to stop. The job prints all the time."""
        here = f"attempts/{job['attempt_id']}"
        while self._floor.filling:
            if self._floor.stop.wait(self._dice.uniform(0, FILLING_PAUSE_SECONDS)):
                return False
            self._send("POST", f"{here}/heartbeat", None)
            self._stay_present()
        started, sent = time.monotonic(), 0
        beat_at = started + job["heartbeat_seconds"]
        age = self._dice.expovariate(1 / seconds) if seconds and not self._floor.measuring else 0
        while (left := started + seconds - time.monotonic()) > 0:
            pause = pause_at(age + time.monotonic() - started)
            if self._floor.stop.wait(min(pause, left)):
                return False
            self._send("PUT", f"{here}/log?offset={sent}", _LOG_CHUNK)
            sent += len(_LOG_CHUNK)
            self._stay_present()
            if time.monotonic() >= beat_at:
                beat_at += job["heartbeat_seconds"]
                if json.loads(self._send("POST", f"{here}/heartbeat", None))["cancel"]:
                    return False
        return True

    def _send(self, method: str, path: str, body: object) -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", LEASE_HEADER: self._lease}
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        started = time.monotonic()
        self._http.request(method, f"{PREFIX}/{path}", body, headers)
        answer = self._http.getresponse()
        content = answer.read()
        if answer.status >= 300:
            raise http.client.HTTPException(f"{path}: {answer.status} {content[:200]!r}")
        route = path.partition("?")[0].rpartition("/")[2]
        self._floor.times[route].append(time.monotonic() - started)
        return content


def _junit(broken: bool) -> bytes:
    failure = '<failure message="assert 3 == 2"/>' * broken
    cases = (
        f'<testcase classname="ops" name="test_{n}" time="0.1">{failure * (n == 7)}</testcase>'
        for n in range(_TESTS)
    )
    return f"<testsuite>{''.join(cases)}</testsuite>".encode()
