"""Sends cases to one backend in batches, and judges what comes back."""

import hashlib
import itertools
import pickle
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from kernelgate_conformance.cases import Case
from kernelgate_conformance.catalog import is_built_in
from kernelgate_conformance.device.messages import Declaration, Request, Response
from kernelgate_conformance.errors import NotJudged, SuiteError
from kernelgate_conformance.judge import Failure, Outcome, Trial
from kernelgate_conformance.judging.bounds import RELAXATIONS
from kernelgate_conformance.running import precision
from kernelgate_conformance.running.cache import Cache
from kernelgate_conformance.running.helpers import Helpers, probes
from kernelgate_conformance.running.ranks import Ranks
from kernelgate_conformance.running.result_cache import ResultCache
from kernelgate_conformance.session import Encoded, Session

_BATCH_BYTES = 4 << 20
_BATCH_CASES = 250

Judged = Iterator[tuple[Case, Outcome]]


class _Pending(NamedTuple):
    case: Case
    cached: ResultCache
    request: Encoded
    #: None where the request came from the cache.
    trial: Trial | None


def relaxations_for(
    profile: str | None, declaration: Declaration, measured: Mapping[str, str]
) -> tuple[str, ...]:
    declared = precision.fitting(declaration.relaxations, measured)
    if profile is None:
        return declared
    return tuple(dict.fromkeys((*RELAXATIONS, *declared))) if profile == "relaxed" else ()


class BatchRunner:
    def __init__(
        self,
        session: Session,
        profile: str | None,
        cache: Cache | None = None,
        helpers: Helpers | None = None,
    ) -> None:
        self.session, self.profile, self.cache = session, profile, cache
        self.helpers, self.ranks = helpers or Helpers(), Ranks(session)
        #: How the device rounds its products' factors, by op, once that is measured.
        self.precision: Mapping[str, str] = {}

    def probe_precision(self, wanted: bool = False) -> None:
        """Unless it is wanted for the report, only where it decides an allowance."""
        if wanted or precision.FIXED_POINT in self.session.declaration.relaxations:
            self.precision = precision.measure(self.session)

    def probe_helpers(self, skips: Callable[[Case], object] = lambda _: False) -> None:
        """Finds the broken ones, which later cases then do without."""
        plain = BatchRunner(self.session, self.profile)
        for _, grouped in itertools.groupby(probes(self.session.declaration), lambda x: x.op):
            cases = [case for case in grouped if not self.helpers.instead_of_running(case)]
            for case in filter(skips, cases):
                self.helpers.note(case, Outcome("skipped"))
            for case, outcome in plain.judged([case for case in cases if not skips(case)]):
                if not self.helpers.culprit(case, outcome, self.session.declaration):
                    self.helpers.note(case, outcome)
        kinds = {x.kind for _, outcome in self.helpers.broken.values() for x in outcome.failures}
        if kinds & {"memory", "unstable"}:
            self.session.close()  # its heap may be damaged

    def trial(self, case: Case) -> Trial:
        declaration, target = (
            self.session.declaration,
            case.op.calls.get(self.session.backend.framework),
        )

        def adapt(request: Request) -> Request:
            request.target = request.target or target
            return self.helpers.adapted(request)

        relaxations = relaxations_for(self.profile, declaration, self.precision)
        return Trial(case, declaration, relaxations, adapt=adapt)

    def judged(self, cases: Sequence[Case]) -> Judged:
        """The cases are all of one op and kind. Those of one dtype share a cache entry."""
        for case, outcome in self._judged(cases):
            yield case, self.helpers.attributed(case, outcome, self.session.declaration)

    def _across_ranks(self, cases: Sequence[Case]) -> Judged:
        for case in cases:
            if outcome := _without_running(case, self.session.declaration):
                yield case, outcome
            else:
                trial = self.trial(case)
                yield case, _judge(trial, self.ranks.answer(trial.request))

    def _judged(self, cases: Sequence[Case]) -> Judged:
        if cases and cases[0].op.collective:
            yield from self._across_ranks(cases)
            return
        self.ranks.close()
        # A third party's reference may use any code at all, so no key could stand for it.
        cache = self.cache if cases and is_built_in(cases[0].op) else None
        declaration, caches = self.session.declaration, []
        batch: list[_Pending] = []
        size = 0
        for _, grouped in itertools.groupby(cases, lambda case: case.dtype):
            group = list(grouped)
            caches.append(ResultCache(cache, group, self._rules if cache else "", self._lacking))
            for case in group:
                if outcome := self.helpers.instead_of_running(case) or _without_running(
                    case, declaration
                ):
                    yield case, outcome
                    continue
                try:
                    batch.append(self._prepared(case, caches[-1]))
                except SuiteError:
                    raise
                except Exception as error:
                    yield case, _not_judged(error)
                    continue
                # Long inputs that repeat make a short frame, and still fill the host's memory.
                trial = batch[-1].trial
                size += max(len(batch[-1].request.frame), trial.call.elements if trial else 0)
                del trial
                if size > _BATCH_BYTES or len(batch) == _BATCH_CASES:
                    yield from self._judged_batch(batch)
                    batch, size = [], 0
        yield from self._judged_batch(batch)
        for cached in caches:
            cached.save()

    @cached_property
    def _rules(self) -> str:
        backend, declaration = self.session.backend, self.session.declaration
        allowed = relaxations_for(self.profile, declaration, self.precision)
        facts = (backend.device, backend.variant_name, allowed, replace(declaration, versions={}))
        return hashlib.sha256(pickle.dumps(facts)).hexdigest()

    @cached_property
    def _lacking(self) -> str:
        return str(sorted({*self.helpers.broken, *self.helpers.absent}))

    def _prepared(self, case: Case, cached: ResultCache) -> _Pending:
        if request := cached.request(case):
            return _Pending(case, cached, request, None)
        trial = self.trial(case)
        return _Pending(case, cached, cached.keep_request(case, trial.request), trial)

    def _judged_batch(self, batch: list[_Pending]) -> Judged:
        answers = self.session.exchange([each.request for each in batch])
        batch.reverse()
        for response in answers:
            # Taken off the list, so that a trial's reference is freed once it has been used.
            case, cached, _, trial = batch.pop()
            if response is None:
                yield case, cached.outcome(case)
                continue
            outcome = _judge(trial or self.trial(case), response)
            cached.keep_outcome(case, response, outcome)
            yield case, outcome


def _without_running(case: Case, declaration: Declaration) -> Outcome | None:
    if case.dtype not in declaration.dtypes:
        return Outcome("unsupported", reason=f"this device has no {case.dtype}")
    conventions = declaration.conventions.get(case.op.name, {})
    if case.classes.get("refuse") in conventions.get("undefined", ()):
        return Outcome("skipped", reason="by convention this backend's behaviour is undefined here")
    if case.classes.get("mixed") == "float32-parameters" and conventions.get("promotes"):
        return Outcome("unsupported", reason="this framework promotes the data to float32")
    return None


def _judge(trial: Trial, response: Response) -> Outcome:
    try:
        return trial.judge(response)
    except Exception as error:
        return _not_judged(error)


def _not_judged(error: Exception) -> Outcome:
    if isinstance(error, NotJudged):
        return Outcome(error.status, reason=error.reason, notes={"oracle": "none"})
    reason = f"kernelgate could not make or judge this case:\n{traceback.format_exc(limit=-2)}"
    return Outcome("failed", [Failure("internal", reason)])
