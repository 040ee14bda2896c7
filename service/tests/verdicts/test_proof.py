"""Each way in which a broken change once went green, or an innocent one red."""

from dataclasses import replace

import pytest

from kernelgate_service.verdicts.flaky import quarantine
from service.tests import support
from service.tests.verdicts.project import (
    DISK_LINE,
    HEALTHY,
    LEAKY,
    SKIP,
    Code,
    Project,
    alone,
    fails,
    flakes,
    passes,
)
from service.tests.verdicts.world import OPS, conformance

OLD = HEALTHY.having(a2=fails("old"))
SLOW = {"minutes": 30}


def skips(_call):
    return SKIP


def wanders(size):
    return fails(lambda call: f"differs by {size * (1 + call.count % 3 / 10):.3g}")


def in_both(half, single):
    return Code({"float16": {"add": half, "mul": passes}, "float32": {"add": single, "x": passes}})


# The pipeline's traits, the base, the change, and what the check then says.
BROKEN = {
    "many tests skip": (
        {},
        HEALTHY,
        HEALTHY.having(a1=skips, a2=skips, a3=skips, a4=skips),
        "4 tests that passed on the base",
    ),
    "the report has no test": ({}, HEALTHY, Code({"a": {}}), "No test passed"),
    "every test skips": (
        {},
        Code({"a": {"t": passes}}),
        Code({"a": {"t": skips}}),
        "No test passed",
    ),
    "a second program dies beside an old failure": (
        SLOW,
        OLD,
        replace(OLD, dies={"b": lambda _: True}),
        "It wrote no rep-b.xml",
    ),
    "a leak beside a flake": (
        SLOW,
        HEALTHY,
        replace(HEALTHY.having(a1=flakes()), leaks=23),
        "with 23",
    ),
    "lint beside a masked old failure": (
        {"shape": "masked", **SLOW},
        OLD,
        replace(OLD, lint_fails=True),
        "exited with 1",
    ),
    "a test after the old failure at which its runner stops": (
        {"stops_early": True, **SLOW},
        OLD,
        OLD.having(a7=fails()),
        "a7: boom",
    ),
    "a neighbour's set-up": (
        SLOW,
        HEALTHY.having(a9=fails("unset", alone)),
        HEALTHY.having(a9=fails("unset")),
        "a9: unset",
    ),
    "a bit pattern": (
        {},
        HEALTHY.having(a7=fails("got 0x3f800001")),
        HEALTHY.having(a7=fails("got 0x7fc00000")),
        "1 new failure",
    ),
    "a count after a colon": (
        {},
        HEALTHY.having(a7=fails("mismatched:1 of 4096")),
        HEALTHY.having(a7=fails("mismatched:4096 of 4096")),
        "1 new failure",
    ),
    "an error that wanders": (
        {},
        HEALTHY.having(a7=wanders(0.001)),
        HEALTHY.having(a7=wanders(9e30)),
        "with other numbers: 9e+30",
    ),
    "one name in two reports": (
        {},
        in_both(fails(), passes),
        in_both(fails(), fails()),
        "a further failure",
    ),
}


@pytest.fixture
def project(world, clock):
    return lambda **traits: Project(world, clock, **traits)


@pytest.mark.parametrize(("traits", "base", "change", "said"), BROKEN.values(), ids=BROKEN)
def test_a_broken_change_is_red(world, project, traits, base, change, said):
    project = project(**traits)
    run = project.pull(project.commit(base), change)
    assert world.outcome(run)[1] == "failure"
    assert said in world.said(run)


NEEDS_KEY = HEALTHY.having(a3=fails("no key", lambda call: not call.has_secret))
PRINTS = replace(OLD, prints=DISK_LINE)
INNOCENT = {
    "an old failure moves to another shard": ({"shards": 2}, OLD, OLD.having(a00=passes)),
    "a fork lacks the secret that the branch had": ({"secret": True}, NEEDS_KEY, NEEDS_KEY),
    "a passing test prints that the disk is full": ({}, PRINTS, PRINTS),
}


@pytest.mark.parametrize(("traits", "base", "change"), INNOCENT.values(), ids=INNOCENT)
def test_an_innocent_change_is_green(world, project, traits, base, change):
    project = project(**traits)
    run = project.pull(project.push(base), change, trusted=False)
    jobs = support.load(world.service, run).jobs
    assert [job.verdict for job in jobs if job.verdict] == ["pre-existing"]
    assert world.outcome(run)[1] == "success"


def test_a_disabled_test_does_not_block_where_the_runner_runs_it(world, project):
    project = project(ignores_lists=True)
    base = project.push(HEALTHY)
    with world.service.database.write() as session:
        rule, how = world.service.settings.verdicts.quarantine, {"reason": "hangs", "by": "wei"}
        quarantine.add_by_hand(session, rule, "acme/chip", "a7", disabled=True, **how)
    run = project.pull(base, HEALTHY.having(a7=fails()))
    assert world.outcome(run)[1] == "success"
    assert "It is disabled" in world.failures(run)["a7"].evidence


def test_a_leak_in_a_known_flake_is_not_left_out_with_it(world, project):
    project, flaky = project(**SLOW), HEALTHY.having(**{LEAKY: flakes()})
    run = project.pull(project.push(flaky), replace(flaky, leaks=1))
    assert world.outcome(run) == ("new", "failure")
    assert "No test in its report failed" in world.said(run)


def test_a_base_that_cannot_list_its_tests_is_not_mended_by_dropping_them(world, project):
    project = project()
    project.push(HEALTHY)
    base = project.push(Code({"a": {"a": fails("collection failure")}}))
    assert world.outcome(project.pull(base, HEALTHY))[1] == "success"
    run = project.pull(base, Code({"a": {"a0": passes}, "b": HEALTHY.programs["b"]}))
    assert world.outcome(run)[1] == "failure"
    assert "11 tests that passed on main in run 1" in world.said(run)


def test_a_test_made_flaky_stays_so_whoever_runs_it_again(world, project):
    project = project()
    base = project.push(HEALTHY)
    change = HEALTHY.having(a7=fails(when=lambda call: call.count in (0, 1, 3, 4, 5, 6, 7)))
    run = project.pull(base, change)
    for _ in range(2):
        world.rerun(run)
        assert world.outcome(run) == ("new", "failure")
    assert world.outcome(project.reopen(run)) == ("new", "failure")


def test_a_test_made_flaky_is_repeated_after_the_next_push(world, project):
    project = project()
    base = project.push(HEALTHY)
    run = project.pull(base, HEALTHY.having(a7=fails(when=lambda c: c.count % 2 == 0)), pr_number=7)
    assert world.outcome(run) == ("new", "failure")
    lucky_at_first = HEALTHY.having(a7=fails(when=lambda call: call.count % 2))
    assert world.outcome(project.pull(base, lucky_at_first, pr_number=7)) == ("new", "failure")
    assert world.outcome(project.pull(base, HEALTHY, pr_number=7)) == (None, "success")


def test_a_change_that_wedges_a_card_three_times_in_four_is_red(world, project):
    project = project()
    run = project.pull(project.push(HEALTHY), replace(HEALTHY, wedges=lambda n: n % 4 != 3))
    assert world.outcome(run)[1] == "failure"
    assert "the change may be the cause" in world.said(run)


def test_an_added_test_is_repeated_within_the_budget(world, project):
    project = project()
    base = project.push(HEALTHY)
    run = project.pull(base, HEALTHY.having(a77=fails(when=lambda call: call.count == 3)))
    assert world.outcome(run) == ("new", "failure")
    run = project.pull(base, HEALTHY.having(a77=passes))
    assert world.notes(run)[0].startswith("Repeated 4 times: 1 test")
    project.pipeline = replace(project.pipeline, minutes=200)
    run = project.pull(base, HEALTHY.having(a77=passes))
    assert world.notes(run)[0].startswith("Not repeated, since that would take too long")


def test_a_test_whose_body_the_change_edits_is_repeated(world, repo):
    text = "def test_add():\n    one\n\n\ndef test_mul():\n    {}\n"
    tests = dict.fromkeys(["ops::test_add", "ops::test_mul"], passes)
    base, head = (world.commit(repo.commit({"tests/a.py": text.format(n)}), **tests) for n in "12")
    world.service.mirror("acme/chip").fetch(str(repo.path), ["main:main"])
    world.pull(base, head)
    assert world.ran(head)[2:] == [("unit", ["ops::test_mul"])] * 4


def test_the_same_message_from_another_statement_is_another_failure(world):
    def run(lease):
        text = f"&gt;   self.assertTrue({lease.assignment.commit[0]})"
        failed = f'<failure message="False is not true">def test():\n{text}</failure>'
        cases = f'<testcase name="old">{failed}</testcase><testcase name="z"/>'
        lease.upload("junit", "out.xml", f"<testsuite>{cases}</testsuite>".encode())
        return lease.finish("failed")

    world.intercept, jobs = run, [support.job("unit", junit=["out.xml"])]
    assert world.outcome(world.pull("a" * 40, "a" + "1" * 39, jobs))[0] == "pre-existing"
    assert world.outcome(world.pull("a" * 40, "b" * 40, jobs))[0] == "new"


def case(**fields):
    return lambda _: fields


def wrong(count, *kinds):
    sizes = [{"kind": kind, "error_ulps": 9, "wrong": count} for kind in ("value", *kinds)]
    return case(failure="value", error_ulps=9, failures=sizes)


STRICT, TF32 = passes, case(status="passed", relaxed=["tf32"])
CASES = {
    "one wrong element, and then all": (wrong(1), wrong(4096), "more is wrong: 4,096 against 1"),
    "a further kind": (wrong(1), wrong(1, "special"), "a further failure (special)"),
    "fewer wrong elements": (wrong(9), wrong(1), None),
    "a relaxation that the base does without": (STRICT, TF32, "passes only with tf32 allowed"),
    "a relaxation that the base needs too": (TF32, TF32, None),
}


@pytest.mark.parametrize("base_has_run", [False, True])
@pytest.mark.parametrize(("before", "after", "said"), CASES.values(), ids=CASES)
def test_a_conformance_case_may_get_no_worse(world, base_has_run, before, after, said):
    base = world.commit(add_1=before)
    if base_has_run:
        world.push(base, [OPS])
    run = world.pull(base, world.commit(add_1=after), [OPS])
    assert world.outcome(run)[1] == ("failure" if said else "success")
    assert not said or said in world.failures(run)["add_1"].evidence


def test_rebalanced_shards_blame_nothing(world):
    def shards():
        conforms = ({"backend": "paddle:xpu", "shard": f"{n}/2"} for n in (1, 2))
        return [support.job(f"ops ({c['shard']})", run=None, conform=c) for c in conforms]

    def run(lease):
        asked = lease.assignment
        swapped = asked.commit != base or asked.only_tests is not None
        op = "add" if (asked.job == "ops (1/2)") != swapped else "sin"
        outcomes = {f"{op}_1": {"failure": "shape"}, f"{op}_2": None}
        lease.upload("conformance", "report.json", conformance(outcomes))
        return lease.finish("failed")

    base, world.intercept = world.commit(), run
    world.push(base, shards())
    assert world.outcome(world.pull(base, world.commit(), shards())) == ("pre-existing", "success")


def test_a_pytest_that_a_test_stops_with_exit_code_0_is_red(world):
    report = b'<testsuite name="pytest"><testcase name="a"/><testcase time="0.000"/></testsuite>'
    world.intercept = lambda lease: lease.upload("junit", "out.xml", report) or lease.finish()
    run = world.pull(None, world.commit(), [support.job("unit", junit=["out.xml"])])
    assert world.outcome(run) == ("new", "failure")
    assert "interrupted in a test" in world.said(run)
