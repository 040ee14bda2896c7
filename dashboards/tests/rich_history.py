"""A project with shards, two chips, a variant, two backends, expectations and several breaks.

Its runs come from GitHub's webhooks and the real pipeline. The workers answer from the commit that
they are given: `faults/NAME` lists the jobs in which the op or test NAME is wrong.
"""

import json
from collections import Counter

from sqlalchemy import func, select

from dashboards.tests.world import PUBLIC
from kernelgate_service.runs.tables import Run
from service.tests import support

OPS = ("add", "div", "exp", "mul", "sin")
TESTS = ("test_alloc", "test_copy")
PIPELINE = """\
parameters: {NOTES: {default: "one\\ntwo"}}
schedules: {nightly: {cron: "0 2 * * *", jobs: soak}}
jobs:
  ops:
    pool: xpu
    matrix: {chip: [p1, p2]}
    shards: 2
    conform: {backend: "paddle:xpu", expectations: ci/xpu.yml}
  fast: {pool: npu, conform: {backend: "paddle:npu", variant: stride-on, ops: [add, div]}}
  on-paddle: {pool: cpu, conform: {backend: "paddle:cpu"}}
  on-torch: {pool: cpu, conform: {backend: "torch:cpu"}}
  unit: {pool: xpu, setup: source env.sh, run: pytest --junitxml=out.xml, junit: out.xml}
  soak: {pool: xpu, run: ./soak, events: schedule}
"""
COLUMNS = ["ops (p1)", "ops (p2)", "on-paddle", "on-torch", "fast"]
EXPECTATIONS = """\
expectations:
  - {op: exp, dtype: float16, kind: forward, classes: {values: wide}, sometimes: true,
     expires: 2099-01-31, reason: The table is too short.}
  - {op: conv3d, variant: kp-on, skip: true, expires: 2020-01-01, reason: Hangs the card.}
"""
EXPECTED_CASE = "exp/forward/float16/values=wide"
_TASKS = "github-spool", "github-inbox", "github-fetch", "verdicts", "bisection", "expectations"


class Project:
    """`runs` and `commits` are by title. `reports` holds what each attempt uploaded."""

    def __init__(self, world, clock):
        self.world, self.service, self.clock = world, world.service, clock
        self.repository = world.github.repositories[PUBLIC]
        self.runs, self.commits, self.reports, self.rebalances = {}, {}, {}, 0
        self.lost = set()  # Jobs whose worker has no usable machine.
        client = world.person()
        self.worker = support.ScriptedWorker(self.service, client, ["xpu", "npu", "cpu"])
        world.github.webhooks.send_to(
            lambda headers, body: (
                client.post("/webhooks/github", headers=headers, content=body).status_code
            )
        )

    def tell(self):
        self.push("Add kernels", {".kernelgate.yml": PIPELINE, "ci/xpu.yml": EXPECTATIONS})
        support.run_tasks(self.service, "schedules")
        self.night("green night")
        self.rebalances += 1
        self.push("Reword the README", {"README.md": "Kernels."})
        self._release_branches()
        self.push("Unroll add", {"faults/add": "ops (p2"})
        with self.world.github.webhooks.held():
            self.push("Vectorise div (#41)", {"faults/div": "ops (p2"}, by="max")
        self.push("Fix a typo", {"README.md": "Fast kernels."})
        self.rebalances += 1
        self.push("Revert add", {"faults/add": "", "faults/soak": "soak"})
        self.night("red night")
        self.night("second red night")
        self._skipped_merges()
        for number in range(10):
            self.push(f"Tidy {number}", {"README.md": str(number)})

    def _release_branches(self):
        self.push("Try something", {"faults/mul": "ops"}, branch="release/gone")
        self.repository.delete_branch("maria", "release/gone")
        self.push("Cut 1.0", {"faults/sin": "ops (p1"}, branch="release/1.0")
        self.lost = {f"ops (p1, {self.shard_of('sin')}/2)"}
        self.push("Lose a shard", {"README.md": "1.0"}, branch="release/1.0")
        self.lost = set()

    def _skipped_merges(self):
        changes = {"max": {"faults/test_copy": "unit"}, "maria": {"docs.md": "Words."}}
        self.pulls = {}
        for by, files in changes.items():
            self.pulls[by] = self.repository.open_pull_request(by, f"From {by}", files)
            self.pulls[by].label(by, "skip-ci: unit")
            self.work()
        for by, pull in self.pulls.items():
            self.commits[pull.title] = pull.merge(by)
        self.work("two merges")

    def push(self, title, files, by="maria", branch=""):
        self.commits[title] = self.repository.push(by, files, branch=branch, message=title)
        self.work(title)

    def night(self, title):
        self.clock.advance(days=1)
        support.run_tasks(self.service, "schedules")
        self.work(title)

    def work(self, title=None):
        self.worker.present()
        support.run_tasks(self.service, *_TASKS)
        with self.service.database.read() as session:
            newest = select(func.max(Run.id)).where(Run.event.in_(("push", "schedule")))
            self.runs[title] = session.scalar(newest)
        while claimed := self.worker.claim():
            while claimed:
                self._attempt(claimed)
                claimed = self.worker.claim()
            support.run_tasks(self.service, *_TASKS)
        support.run_tasks(self.service, "vendor-news", "vendor-webhooks")

    def shard_of(self, op):
        return (OPS.index(op) + self.rebalances) % 2 + 1

    def _attempt(self, claimed):
        asked = claimed.assignment
        if asked.job in self.lost:
            claimed.finish("infrastructure", message="The card is gone.").raise_for_status()
            return
        found = self.service.mirror(PUBLIC).git("grep", "", asked.commit, "--", "faults", "a", "ci")
        faults = [line.split(":", 2)[1:] for line in found.splitlines() if ":faults/" in line]
        wrong = {path[7:] for path, jobs in faults if jobs and asked.job.startswith(jobs)}
        failed = asked.job in wrong
        if asked.conform:
            report = self.reports[asked.attempt_id] = self._report(asked, wrong)
            failed = any(case["status"] == "failed" for case in report["cases"])
            claimed.upload("conformance", "report.json", json.dumps(report).encode())
        elif asked.reports:
            ran = [name for name in TESTS if name in " ".join(asked.only_tests or TESTS)]
            failed = bool(wrong.intersection(ran))
            tests = [f'<testcase name="{n}">{"<failure/>" * (n in wrong)}</testcase>' for n in ran]
            claimed.upload("junit", "out.xml", f"<testsuite>{''.join(tests)}</testsuite>".encode())
        claimed.log(b"a.cc:1: \x1b[1;31merror: \x1b[0mexpected ';'\n" if failed else b"ok\n")
        claimed.finish("failed" if failed else "passed").raise_for_status()

    def _report(self, asked, wrong):
        conform = asked.conform
        cases = [
            _case(op, dtype, values, conform, op in wrong)
            for op in conform.ops or OPS
            for dtype in ("float16", "float32")
            for values in ("ordinary", "wide")
            if asked.only_tests or conform.shard in (None, f"{self.shard_of(op)}/2")
        ]
        cases = [case for case in cases if case["id"] in (asked.only_tests or [case["id"]])]
        families = dict.fromkeys(OPS, "math")
        return {"format": 1, "backend": conform.backend, "families": families, "cases": cases}

    def stored(self, run, column):
        """The cases of the reports that a column's shards uploaded, by id."""
        jobs = support.load(self.service, self.runs[run]).jobs
        shards = [job for job in jobs if job.plan.unsharded_name == column]
        reports = (self.reports.get(job.attempts[0].id, {"cases": []}) for job in shards)
        return {case["id"]: case for report in reports for case in report["cases"]}

    def statuses(self, run, column, op=None):
        cases = self.stored(run, column).values()
        return Counter(case["status"] for case in cases if op in (None, case["op"]))


def _case(op, dtype, values, conform, wrong):
    name = f"{op}/forward/{dtype}/values={values}"
    case = {"id": name, "op": op, "dtype": dtype, "kind": "forward", "variant": conform.variant}
    failure = {
        "failure": "value",
        "error_ulps": 90.0,
        "reason": f"{op}(x=7) in {dtype}: got 1, wanted 2 (90 ulps off, 0.5 allowed)",
        "samples": [[1, 0.1, 0.5], [7, 90, 0.5]],
    }
    if wrong and dtype == "float32":
        return case | failure | {"status": "failed"}
    if conform.expectations and name == EXPECTED_CASE:
        return case | failure | {"status": "xfailed"}
    lacks = op == "sin" and conform.backend == "torch:cpu"
    return case | {"status": "unsupported" if lacks else "passed"}
