"""A project as maintainers really write one, run by a `World`: steps, shards, several reports, and
runners that crash, skip, stop early, depend on order or ignore their lists."""

import secrets
from collections import Counter
from dataclasses import dataclass, field, replace
from xml.sax.saxutils import quoteattr

from service.tests import support

SKIP = object()
DISK_LINE = b"test_quota: caught No space left on device, as it should\n"


@dataclass(frozen=True)
class Call:
    """What a test may depend on."""

    before: tuple  # The tests that its program has run so far.
    count: int  # How often it has run on this commit before.
    has_secret: bool


def passes(_call):
    return None


def fails(message="boom", when=lambda _: True):
    return lambda call: (message(call) if callable(message) else message) if when(call) else None


def flakes(message="it lost a race"):
    return fails(message, lambda call: call.count == 0)


def alone(call):
    return not call.before


@dataclass(frozen=True)
class Code:
    """One commit. A test is a function from a `Call` to a message, `SKIP`, or None to pass."""

    programs: dict  # Each writes a report of its own: {program: {test: function}}.
    lint_fails: bool = False
    dies: dict = field(default_factory=dict)  # Before its report: {program: when(count)}.
    leaks: int = 0  # The exit code of the first program whenever it runs `LEAKY`.
    wedges: object = None  # when(count)
    prints: bytes = b""

    def having(self, program="a", **tests):
        """A test that is None is removed."""
        merged = self.programs.get(program, {}) | tests
        kept = {name: test for name, test in merged.items() if test}
        return replace(self, programs=self.programs | {program: kept})


LEAKY = "a5"
HEALTHY = Code({p: {f"{p}{n}": passes for n in range(size)} for p, size in (("a", 12), ("b", 3))})


@dataclass(frozen=True)
class Pipeline:
    # steps: [./a, ./b, lint]; chained: ./a && ./b && lint; summed: ./a || rc=1; ...; exit $rc;
    # masked: ['./a || true', './b || true', lint]
    shape: str = "summed"
    shards: int = 1
    ignores_lists: bool = False
    stops_early: bool = False
    lists_the_rest_as_skipped: bool = False
    exit_code: int | None = 1  # For failed tests. None: how many there are.
    minutes: float = 0
    secret: bool = False

    def jobs(self):
        fields = {"junit": ["rep-*.xml"], "secrets": ["KEY"] * self.secret}
        if self.shards == 1:
            return [support.job("unit", **fields)]
        shards = [f"{n}/{self.shards}" for n in range(1, self.shards + 1)]
        return [support.job(f"unit ({s})", env={"KERNELGATE_SHARD": s}, **fields) for s in shards]


class Project:
    def __init__(self, world, clock, pipeline=None, **traits):
        self.world, self.clock, self.pipeline = world, clock, pipeline or Pipeline(**traits)
        self.code, self.counts = {}, Counter()
        world.intercept = self._run

    def commit(self, code):
        sha = secrets.token_hex(20)
        self.code[sha] = code
        return sha

    def push(self, code):
        sha = self.commit(code)
        self.world.push(sha, self.pipeline.jobs())
        return sha

    def pull(self, base, code, **fields):
        head = self.commit(code)
        return self.again(base, head, **{"pr_number": len(self.code), **fields})

    def again(self, base, head, **fields):
        return self.world.pull(base, head, self.pipeline.jobs(), **fields)

    def reopen(self, run_id, base=None):
        """As `/re-run all` does too. With a `base`, the branch has moved meanwhile."""
        run = support.load(self.world.service, run_id)
        fields = {"pr_number": run.pr_number, "trusted": run.trusted}
        if base:
            fields["commit"] = self.commit(self.code[run.sha])
        else:
            fields["tree"] = run.tree
        return self.again(base or run.base_sha, run.sha, **fields)

    def _count(self, *key):
        self.counts[key] += 1
        return self.counts[key] - 1

    def _run(self, lease):
        asked, pipeline = lease.assignment, self.pipeline
        code = self.code[asked.commit]
        self.clock.advance(minutes=pipeline.minutes / 100)
        if asked.only_tests is None or pipeline.ignores_lists:
            self.clock.advance(minutes=pipeline.minutes)
        if code.wedges and code.wedges(self._count(asked.commit, asked.job)):
            return lease.finish(
                "infrastructure", message="Card 0 failed its probe after the job: no"
            )
        steps = [*code.programs, "lint"]
        reports, exit_code, number = [], 0, 0
        for number, step in enumerate(steps, 1):  # noqa: B007
            earlier = [*reports]
            ended = int(code.lint_fails) if step == "lint" else self._program(lease, step, reports)
            if pipeline.shape == "summed":
                exit_code = exit_code or (ended if step != "b" else min(ended, 1))
            elif ended and (pipeline.shape != "masked" or step == "lint"):
                exit_code = ended
                break
        where = {"number": 1, "name": "test", "not_run": 0}
        if pipeline.shape in ("steps", "masked"):
            where = {"number": number, "name": step, "not_run": len(steps) - number}
            where["earlier_reports"] = earlier
        left = " The steps after it did not run." * bool(where["not_run"])
        return lease.finish(
            "failed" if exit_code else "passed",
            exit_code=exit_code,
            message=f"It exited with {exit_code}.{left}" if exit_code else "",
            failed_step=where if exit_code else None,
            missing_reports=[] if reports else ["rep-*.xml"],
        )

    def _program(self, lease, program, reports):
        asked, pipeline = lease.assignment, self.pipeline
        code = self.code[asked.commit]
        if program in code.dies and code.dies[program](
            self._count(asked.commit, asked.job, program)
        ):
            return 139
        shard = int(asked.env.get("KERNELGATE_SHARD", "1/1").partition("/")[0]) - 1
        outcomes, ran = {}, []
        for name in sorted(code.programs[program])[shard :: pipeline.shards]:
            listed = asked.only_tests is None or name in asked.only_tests
            if not (pipeline.ignores_lists or (listed and name not in asked.excluded_tests)):
                outcomes |= {name: SKIP} if pipeline.lists_the_rest_as_skipped else {}
                continue
            call = Call(tuple(ran), self._count(asked.commit, program, name), bool(asked.secrets))
            outcomes[name] = code.programs[program][name](call)
            ran.append(name)
            if pipeline.stops_early and isinstance(outcomes[name], str):
                break
        if code.prints and program == "a" and LEAKY in ran:
            lease.log(code.prints)
        reports.append(f"rep-{program}.xml")
        lease.upload("junit", reports[-1], _junit(outcomes))
        failed = sum(isinstance(outcome, str) for outcome in outcomes.values())
        if code.leaks and program == "a" and LEAKY in ran:
            return code.leaks
        return failed and (pipeline.exit_code or failed)


def _junit(outcomes):
    def inside(outcome):
        if outcome is SKIP:
            return "<skipped/>"
        return f"<failure message={quoteattr(outcome)}/>" if outcome else ""

    cases = (
        f'<testcase name="{name}">{inside(each)}</testcase>' for name, each in outcomes.items()
    )
    return f"<testsuite>{''.join(cases)}</testsuite>".encode()
