"""A pool whose tests behave as a scenario says, driven through real claims and leases."""

import hashlib
import json
import secrets
from collections import Counter
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from kernelgate_service.core.settings import FleetSettings
from kernelgate_service.core.tables import Repository
from kernelgate_service.results import queries
from kernelgate_service.runs import lifecycle, rules
from kernelgate_service.runs.fleet import pools
from kernelgate_service.runs.fleet.workers import note_presence
from kernelgate_service.runs.tables import Attempt, Run, StoredFile
from kernelgate_service.scheduling import leases
from kernelgate_service.scheduling.assignments import assignment
from kernelgate_service.scheduling.claims import claim_next
from kernelgate_service.verdicts.reruns import rerun_failed
from kernelgate_workers.protocol.messages import Claim, Device, Finish, Presence
from service.tests import support

BUILD = support.job("build", artifacts=["lib.so"])
UNIT = support.job("unit", needs=["build"], junit=["out.xml"])
OPS = support.job("ops", run=None, conform={"backend": "paddle:xpu"})


@dataclass
class Execution:
    """What a test may depend on."""

    card: str
    in_full_suite: bool
    count: int  # How often it has run on this commit before.


def fails(message="boom", when=lambda _: True):
    return lambda execution: message if when(execution) else None


def fails_once(message="boom"):
    return fails(message, lambda execution: execution.count == 0)


def passes(_execution):
    return None


class Lease:
    """As `support.Claimed`, but without HTTP, which would be most of a scenario's time."""

    def __init__(self, service, attempt_id, card):
        self.service, self.card = service, card
        with service.database.read() as session:
            self.attempt = session.get_one(Attempt, attempt_id)
            self.assignment = assignment(service, session, self.attempt)

    def log(self, chunk):
        self.service.logs.write(self.attempt.id, 0, chunk)

    def upload(self, kind, path, content):
        sha256, scratch = hashlib.sha256(content).hexdigest(), self.service.home / "upload"
        scratch.write_bytes(content)
        self.service.blobs.put(sha256, scratch)
        with self.service.database.write() as session:
            place = {"attempt_id": self.attempt.id, "kind": kind, "path": path}
            session.add(StoredFile(**place, sha256=sha256, size=len(content)))

    def finish(self, outcome="passed", **fields):
        fields.setdefault("exit_code", {"passed": 0, "failed": 1}.get(outcome))
        leases.finish(self.service, self.attempt, Finish(outcome=outcome, **fields))
        support.judge_ended(self.service)
        return True


class World:
    """A test is a function from an `Execution` to a message, a case's fields, or None to pass."""

    def __init__(self, service, cards=("0",)):
        self.service, self.cards = service, cards
        self.tasks = support.tasks_of(service, "verdicts", "bisection")
        self.code, self.counts, self.log = {}, Counter(), []
        self.ignores_the_list = False
        self.intercept = lambda claimed: False  # True once it has finished the attempt itself.
        with service.database.write() as session:
            session.merge(Repository(name="acme/chip", private=False))
            pools.add_pool(session, "cpu")
            self.token, _ = pools.create_token(session, "bench", ["cpu"])
        self.present()

    def present(self, models=None, **versions):
        devices = [Device(id=card, model=(models or {}).get(card, "CPU")) for card in self.cards]
        presence = Presence(worker="bench", devices=devices, versions=versions, offer={})
        with self.service.database.write() as session:
            note_presence(session, self.token, presence, FleetSettings(lease_seconds=10**8))

    def commit(self, sha=None, **tests):
        sha = sha or secrets.token_hex(20)
        self.code[sha] = {"steady": passes, **tests}
        return sha

    def push(self, sha, jobs=(BUILD, UNIT), **fields):
        run_id = support.start(self.service, *jobs, **{"sha": sha, "commit": sha, **fields})
        self.work()
        return run_id

    def pull(self, base, head, jobs=(BUILD, UNIT), **fields):
        number = len(self.code)
        defaults = {"event": "pull_request", "pr_number": number, "author": f"author{number}"}
        return self.push(head, jobs, base_sha=base, **defaults | fields)

    def rerun(self, run_id, everything_red=False):
        with self.service.database.write() as session:
            run = lifecycle.lock_run(session, run_id)
            jobs = filter(rules.went_wrong, run.jobs) if everything_red else run.jobs[-1:]
            rerun_failed(session, run, jobs, "ana")
        self.work()

    def approve(self, run_id):
        with self.service.database.write() as session:
            lifecycle.set_conditions(session, lifecycle.lock_run(session, run_id), [], "wei")

    def work(self):
        for _ in range(400):
            while any(task.work() for task in self.tasks):
                pass
            claimed = next(filter(None, map(self._claim, self.cards)), None)
            if claimed is None:
                return
            self.log.append((claimed.assignment, claimed.card))
            if not self.intercept(claimed):
                self._run(claimed)
        raise AssertionError("the rounds never end")

    def _claim(self, card):
        claim = Claim(worker="bench", device=card, lease=secrets.token_hex(20))
        attempt_id = claim_next(self.service, self.token, claim)
        return attempt_id and Lease(self.service, attempt_id, card)

    def _run(self, claimed):
        asked = claimed.assignment
        if asked.job == "build":
            claimed.upload("artifact", "lib.so", asked.commit.encode())
            claimed.finish()
            return
        only = None if self.ignores_the_list else asked.only_tests
        outcomes = {}
        for name, test in self.code[asked.commit].items():
            if (only is None or name in only) and name not in asked.excluded_tests:
                key = asked.commit, name
                outcomes[name] = test(Execution(claimed.card, only is None, self.counts[key]))
                self.counts[key] += 1
        if asked.conform:
            claimed.upload("conformance", "report.json", conformance(outcomes))
            failed = any(o and o.get("status", "failed") == "failed" for o in outcomes.values())
        else:
            claimed.upload("junit", "out.xml", junit(outcomes))
            failed = any(outcomes.values())
        claimed.finish("failed" if failed else "passed")

    def job(self, run_id):
        return support.load(self.service, run_id).jobs[-1]

    def outcome(self, run_id):
        """The last job's verdict, and the summary check."""
        run = support.load(self.service, run_id)
        return run.jobs[-1].verdict, lifecycle.conclusion(run)

    def said(self, run_id):
        """Each job's sentence, and the summary's conditions."""
        run = support.load(self.service, run_id)
        return " ".join([*(job.detail for job in run.jobs), *(c["text"] for c in run.conditions)])

    def failures(self, run_id):
        with self.service.database.read() as session:
            job = session.get_one(Run, run_id).jobs[-1]
            return {each.name: each for each in queries.failures(session, job, 1000)}

    def notes(self, run_id):
        with self.service.database.read() as session:
            job_id = session.get_one(Run, run_id).jobs[-1].id
            return queries.notes_of(session, [job_id])[job_id]

    def ran(self, sha):
        return [(asked.job, asked.only_tests) for asked, _ in self.log if asked.commit == sha]


def junit(outcomes):
    cases = (
        f"<testcase name={quoteattr(name)}>"
        + (f"<failure message={quoteattr(message)}/>" if message else "")
        + "</testcase>"
        for name, message in outcomes.items()
    )
    return f"<testsuite>{''.join(cases)}</testsuite>".encode()


def conformance(outcomes):
    cases = [
        {"id": name, "op": name.split("_")[0], "dtype": "float32", "kind": "forward"}
        | ({"status": "failed", **fields} if fields else {"status": "passed"})
        for name, fields in outcomes.items()
    ]
    return json.dumps({"format": 1, "backend": "paddle:xpu", "cases": cases}).encode()
