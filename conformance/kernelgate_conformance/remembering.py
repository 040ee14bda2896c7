"""What the cache holds for a group of cases: their inputs, and the outputs that passed.

A reference is larger than the output that it judges, and comparing costs as much as computing it.
So what is kept is its verdict, under the SHA-256 of the device's whole answer. Every case still
runs, and an answer that differs in any bit, or that failed, is judged afresh.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from kernelgate_conformance.cache import Cache
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.wire import HEADER
from kernelgate_conformance.judge import Outcome
from kernelgate_conformance.session import Answered, Encoded


class Memory:
    """Without a cache, it knows nothing and keeps nothing."""

    def __init__(self, cache: Cache | None, cases: Sequence[Case], rules: str) -> None:
        """`rules` stands for all that a verdict depends on, apart from the case and the answer."""
        self._cache = cache
        ids = " ".join(case.id for case in cases)
        self._keys = {"requests": f"requests {ids}", "passes": f"passes {rules} {ids}"}
        self._requests: dict[str, Encoded] = {}
        self._passes: dict[str, list[Any]] = {}
        self._changed: set[str] = set()
        if cache and (data := cache.read(self._keys["requests"])):
            self._requests = _unpacked(data)
        if cache and (data := cache.read(self._keys["passes"])):
            self._passes = json.loads(bytes(data))

    def request(self, case: Case) -> Encoded | None:
        return self._requests.get(case.id)

    def keep_request(self, case: Case, request: Encoded) -> None:
        if self._cache:
            self._requests[case.id] = request
            self._changed.add("requests")

    def outcome(self, case: Case, answered: Answered) -> Outcome | None:
        digest, *fields = self._passes.get(case.id, [None])
        if digest and digest == _digest(answered):
            return Outcome("passed", [], None, *fields)
        return None

    def keep_outcome(self, case: Case, answered: Answered, outcome: Outcome) -> None:
        if self._cache and outcome.status == "passed":
            errors = [outcome.worst_ulps, outcome.total_ulps, outcome.elements, outcome.digest]
            self._passes[case.id] = [_digest(answered), dict(outcome.notes), *errors]
            self._changed.add("passes")

    def save(self) -> None:
        if self._cache and "requests" in self._changed:
            self._cache.write(self._keys["requests"], _packed(self._requests))
        if self._cache and "passes" in self._changed:
            self._cache.write(self._keys["passes"], [json.dumps(self._passes).encode()])


def _digest(answered: Answered) -> str:
    return hashlib.sha256(answered.frame).hexdigest()


def _packed(requests: dict[str, Encoded]) -> list[bytes | memoryview]:
    rows = [(case_id, len(each.frame), each.patience) for case_id, each in requests.items()]
    index = json.dumps(rows).encode()
    return [HEADER.pack(len(index)), index, *(each.frame for each in requests.values())]


def _unpacked(data: memoryview) -> dict[str, Encoded]:
    start = HEADER.size + HEADER.unpack_from(data)[0]
    requests = {}
    for case_id, size, patience in json.loads(bytes(data[HEADER.size : start])):
        requests[case_id] = Encoded(data[start : start + size], patience)
        start += size
    return requests
