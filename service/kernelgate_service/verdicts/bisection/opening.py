"""Deciding that a branch's failure calls for a search, and between which commits."""

from collections.abc import Mapping

from kernelgate_service.core.database.signals import announce
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts.bisection.search import Probe
from kernelgate_service.verdicts.bisection.tables import TOPIC, Bisection
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Facts, Policy
from kernelgate_service.verdicts.rules import streak
from kernelgate_service.verdicts.upstream import moves


def open_search(evidence: Evidence, new: Mapping[str, Facts]) -> None:
    """`new` are the job's new failures. With none, the job itself has newly failed."""
    session, job = evidence.session, evidence.job
    if session.get(Bisection, job.id):
        return
    search = Bisection(job_id=job.id, signature="", in_full_suite=True, streak=1)
    if new:
        # One that comes and goes would send the search astray.
        steady = [n for n, f in new.items() if all(t.failure for t in f.head if t.in_full_suite)]
        name = min(steady, key=lambda name: (bool(new[name].known), name), default=None)
        if name is None or evidence.previous is None:
            return
        failures = [trial.failure for trial in new[name].head if trial.failure]
        search.test, search.signature = name, failures[0].loose
        search.in_full_suite = len(failures) < len(new[name].head)
        search.streak = streak(new[name], Policy())
    else:
        failures = []
    if (before := evidence.before) is None:
        return
    if moves(before.job.plan.inputs, job.plan.inputs):
        search.good_inputs = before.job.spec["inputs"]
    search.good = before.job.run.sha
    search.probes = {job.run.sha: Probe.FAILED * max(1, len(failures))}
    search.version_changes = version_changes(before, evidence.attempts[0])
    session.add(search)
    announce(session, TOPIC)


def version_changes(before: Attempt, after: Attempt) -> list[str]:
    old, new = ({"device": each.device_model, **each.versions} for each in (before, after))
    return [
        f"{key} went from {old.get(key) or 'none'} to {new.get(key) or 'none'}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
