"""What the cache holds: the list of cases, their inputs, and the verdicts on their answers.

A reference is larger than the output that it judges, and comparing costs as much as computing it.
So what is kept is its verdict, under a hash of the device's whole answer. Every case still
runs, and an answer that differs in any bit is judged afresh.
"""

import json
import pickle
from collections.abc import Sequence

from kernelgate_conformance.cases import Case
from kernelgate_conformance.catalog import find_kind, is_built_in
from kernelgate_conformance.device.messages import Request, Response
from kernelgate_conformance.device.wire import HEADER
from kernelgate_conformance.judge import Outcome
from kernelgate_conformance.running.cache import Cache
from kernelgate_conformance.selection import Selection, Unit
from kernelgate_conformance.session import Encoded

#: Each case's request as it goes to the device, and the factor on its time limit.
Frames = dict[str, tuple[bytes | memoryview, float]]


class ResultCache:
    """Without a cache, it knows nothing and keeps nothing."""

    def __init__(
        self, cache: Cache | None, cases: Sequence[Case], rules: str, lacking: str
    ) -> None:
        """`rules` stands for all that a verdict depends on, apart from the case and the answer.
        `lacking` names the helpers that the requests do without."""
        self._cache = cache
        ids = " ".join([lacking, *(case.id for case in cases)])
        self._keys = {"requests": f"requests {ids}", "verdicts": f"verdicts {rules} {ids}"}
        self._frames: Frames = {}
        #: Each outcome is pickled at once, since its reader goes on to add notes to it.
        self._verdicts: dict[str, tuple[bytes, bytes]] = {}
        self._changed: set[str] = set()
        if cache and (data := cache.read(self._keys["requests"])):
            self._frames = _unpacked(data)
        if cache and (data := cache.read(self._keys["verdicts"])):
            self._verdicts = pickle.loads(data)

    def request(self, case: Case) -> Encoded | None:
        if case.id not in self._frames:
            return None
        known = self._verdicts[case.id][0] if case.id in self._verdicts else b""
        return Encoded(*self._frames[case.id], known)

    def keep_request(self, case: Case, request: Request) -> Encoded:
        encoded = Encoded.of(request)
        if self._cache:
            self._frames[case.id] = encoded.frame, encoded.timeout_factor
            self._changed.add("requests")
        return self.request(case) or encoded

    def outcome(self, case: Case) -> Outcome:
        """The verdict on the answer that the case's request gave as known."""
        return Outcome(*pickle.loads(self._verdicts[case.id][1]))

    def keep_outcome(self, case: Case, response: Response, outcome: Outcome) -> None:
        # The session must see a crash to restart the device, and our own error may not recur.
        kinds = {failure.kind for failure in outcome.failures}
        if response.digest and not kinds & {"crash", "timeout", "internal"}:
            self._verdicts[case.id] = response.digest, pickle.dumps([*vars(outcome).values()])
            self._changed.add("verdicts")

    def save(self) -> None:
        if self._cache and "requests" in self._changed:
            self._cache.write(self._keys["requests"], _packed(self._frames))
        if self._cache and "verdicts" in self._changed:
            self._cache.write(self._keys["verdicts"], [pickle.dumps(self._verdicts)])


def candidates(cache: Cache | None, selection: Selection, unit: Unit) -> list[Case]:
    """The selection's candidates. Finding rows that cover a grid takes longer than reading them."""
    op, kind = selection.known_ops[unit[0]], find_kind(unit[1])
    if not cache or selection.only is not None or not is_built_in(op):
        return selection.candidates(unit)
    key, grids = f"cases {unit} {selection.seed} {selection.depth}", kind.grids(op)
    if data := cache.read(key):
        rows = json.loads(bytes(data))
        return [Case(op, kind, dtype, grids[n], classes, seed) for dtype, n, classes, seed in rows]
    cases = selection.candidates(unit)
    rows = [(case.dtype, grids.index(case.grid), case.classes, case.seed) for case in cases]
    cache.write(key, [json.dumps(rows).encode()])
    return cases


def _packed(frames: Frames) -> list[bytes | memoryview]:
    rows = [
        (case_id, len(frame), timeout_factor) for case_id, (frame, timeout_factor) in frames.items()
    ]
    index = json.dumps(rows).encode()
    return [HEADER.pack(len(index)), index, *(frame for frame, _ in frames.values())]


def _unpacked(data: memoryview) -> Frames:
    start = HEADER.size + HEADER.unpack_from(data)[0]
    frames: Frames = {}
    for case_id, size, timeout_factor in json.loads(bytes(data[HEADER.size : start])):
        frames[case_id] = data[start : start + size], timeout_factor
        start += size
    return frames
