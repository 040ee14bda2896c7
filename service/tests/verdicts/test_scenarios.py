import pytest

from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet.workers import usable_devices
from service.tests import support
from service.tests.verdicts.world import BUILD, OPS, UNIT, fails, fails_once, junit, passes

RED = ("new", "failure")
as_a_slow_job = pytest.mark.parametrize("verdict_settings", [{"quick_job_minutes": 0}])


def test_a_regression_is_confirmed_in_isolation_and_checked_on_the_base(world):
    base, head = world.commit(add=passes), world.commit(add=fails("got 1, wanted 2"))
    run = world.pull(base, head)
    assert world.outcome(run) == RED
    assert world.ran(head) == [("build", None), ("unit", None), ("unit", ["add"])]
    assert world.ran(base) == [("build", None), ("unit", ["add"])]
    job = world.job(run)
    assert (job.state, job.attempt) == ("failed", 1)
    assert job.detail == (
        "1 new failure. add: got 1, wanted 2. Failed 2 times out of 2. "
        f"It passes on the base ({base[:7]})."
    )
    assert support.load(world.service, world.failures(run)["add"].evidence_run_id).sha == base

    world.log.clear()
    world.rerun(run)
    assert [asked.only_tests for asked, _ in world.log] == [["add"]]
    assert (world.outcome(run), world.job(run).attempt) == (RED, 2)


@pytest.mark.parametrize("ignores_the_list", [False, True])
def test_each_failure_gets_its_own_verdict(world, ignores_the_list):
    world.ignores_the_list = ignores_the_list
    base = world.commit(old=fails(), other=fails("one way"), broke=passes, flake=passes)
    head = world.commit(
        old=fails(), other=fails("another"), broke=fails(), flake=fails_once(), added=fails()
    )
    run = world.pull(base, head)
    assert {name: (each.status, each.verdict) for name, each in world.failures(run).items()} == {
        "old": ("failed", "pre-existing"),
        "other": ("failed", "new"),
        "broke": ("failed", "new"),
        "added": ("failed", "new"),
        "flake": ("passed", "flaky"),
    }
    assert world.outcome(run) == RED


@as_a_slow_job
def test_a_break_on_the_base_keeps_the_branch_red_and_costs_pull_requests_nothing(world):
    first, base, head = (world.commit(add=fails(), mul=passes) for _ in range(3))
    assert world.outcome(world.push(first)) == RED
    assert world.outcome(world.push(base)) == ("pre-existing", "failure")
    run = world.pull(base, head)
    assert world.outcome(run) == ("pre-existing", "success")
    assert world.ran(head) == [("build", None), ("unit", None)]
    assert (world.job(run).state, world.job(run).excused) == ("failed", True)


@pytest.mark.parametrize("verdict_settings", [{"also_block": ["pre-existing"]}])
def test_other_verdicts_can_be_made_to_block(world):
    run = world.pull(world.commit(add=fails()), world.commit(add=fails()))
    assert world.outcome(run) == ("pre-existing", "failure")


def test_the_bases_build_is_made_once(world):
    base = world.commit(add=passes, mul=passes)
    for name in ("add", "mul"):
        head = world.commit(**{name: fails()})
        support.start(
            world.service, BUILD, UNIT, event="pull_request", sha=head, commit=head, base_sha=base
        )
    world.work()
    assert [job for job, _ in world.ran(base)] == ["build", "unit", "unit"]
    assert len({a.inputs[0].sha256 for a, _ in world.log if a.commit == base and a.inputs}) == 1


@as_a_slow_job
def test_a_flake_is_looked_into_once_and_then_known(world):
    base = world.commit(add=passes)
    first = world.commit(add=fails_once())
    assert world.outcome(world.pull(base, first)) == ("flaky", "success")
    assert world.ran(first)[-1] == ("unit", None)
    second = world.commit(add=fails_once())
    run = world.pull(base, second)
    assert (world.outcome(run), world.job(run).state) == (("flaky", "success"), "passed")
    assert world.ran(second) == [("build", None), ("unit", None), ("unit", ["add"])]
    assert world.outcome(world.pull(base, world.commit(add=fails()))) == RED


@pytest.mark.parametrize(
    "verdict_settings", [{"always_in_full_suite": True}, {"always_in_company": True}]
)
def test_a_known_flake_can_be_made_to_pass_in_the_full_suite_under_either_key(world):
    base = world.commit(add=passes)
    world.pull(base, world.commit(add=fails_once()))
    second = world.commit(add=fails_once())
    assert world.outcome(world.pull(base, second)) == ("flaky", "success")
    assert world.ran(second)[-2:] == [("unit", ["add"]), ("unit", None)]


def test_making_a_test_flaky_is_new_and_never_becomes_an_excuse(world):
    base = world.commit(add=passes)
    for _ in range(2):
        head = world.commit(add=fails(when=lambda execution: execution.count % 2 == 0))
        run = world.pull(base, head)
        assert world.outcome(run) == RED
    world.rerun(run)
    assert world.outcome(run) == RED


def test_failing_only_in_full_suite_is_not_cleared_by_passing_in_isolation(world):
    head = world.commit(add=fails(when=lambda execution: execution.in_full_suite))
    run = world.pull(world.commit(add=passes), head)
    assert world.outcome(run) == RED
    assert "passes in isolation" in world.failures(run)["add"].evidence
    world.rerun(run)
    assert world.outcome(run) == RED


@pytest.mark.parametrize("verdict_settings", [{"sample": 5}])
def test_mass_failure_is_confirmed_from_a_sample(world):
    names = [f"t{n}" for n in range(40)]
    head = world.commit(**dict.fromkeys(names, fails()))
    run = world.pull(world.commit(**dict.fromkeys(names, passes)), head)
    assert [only and len(only) for _, only in world.ran(head)] == [None, None, 5]
    assert [each.verdict for each in world.failures(run).values()] == ["new"] * 40


@pytest.mark.parametrize("verdict_settings", [{"sample": 5}])
def test_a_sample_of_old_failures_does_not_blame_a_flake_among_them(world):
    old = {f"t{n}": fails() for n in range(40)}
    run = world.pull(world.commit(**old, z=passes), world.commit(**old, z=fails_once()))
    assert world.outcome(run) == ("pre-existing", "success")


def test_a_manual_run_ends_without_a_base(world):
    head = world.commit(add=fails())
    assert world.outcome(world.push(head, event="manual")) == RED
    assert len(world.log) == 3


def test_a_bad_card_is_taken_out_by_a_baseline_run_and_the_job_retried(two_cards):
    tests = {f"t{n}": fails(when=lambda execution: execution.card == "0") for n in range(6)}
    run = two_cards.pull(two_cards.commit(**tests), two_cards.commit(**tests))
    job = two_cards.job(run)
    assert (job.state, job.attempt) == ("passed", 2)
    assert two_cards.failures(run)["t0"].verdict == "infrastructure"
    with two_cards.service.database.read() as session:
        assert usable_devices(session)["cpu"] == {"bench/1"}


def test_a_test_that_cannot_run_alone_takes_no_card_out(two_cards):
    needy = fails("not set up", lambda execution: not execution.in_full_suite)

    def flaky(execution):
        return needy(execution) or fails_once()(execution)

    two_cards.push(base := two_cards.commit(add=needy))
    run = two_cards.pull(base, two_cards.commit(add=flaky))
    assert two_cards.outcome(run) == ("flaky", "success")
    with two_cards.service.database.read() as session:
        assert len(usable_devices(session)["cpu"]) == 2


def test_a_pull_request_cannot_take_a_card_out(two_cards):
    head = two_cards.commit(add=fails(when=lambda execution: execution.card == "0"))
    assert two_cards.outcome(two_cards.pull(two_cards.commit(add=passes), head)) == RED
    with two_cards.service.database.read() as session:
        assert len(usable_devices(session)["cpu"]) == 2


def test_a_pass_on_another_model_of_card_clears_nothing(two_cards):
    two_cards.present(models={"0": "old", "1": "new"})
    on_old = fails(when=lambda execution: execution.card == "0")
    run = two_cards.pull(two_cards.commit(add=passes), two_cards.commit(add=on_old))
    assert two_cards.failures(run)["add"].evidence.startswith("Failed 2 times out of 2.")
    run = two_cards.pull(two_cards.commit(add=on_old), two_cards.commit(add=on_old))
    assert two_cards.outcome(run) == ("pre-existing", "success")


def test_a_base_that_has_none_of_the_tests_answers_with_an_empty_report(world):
    head = world.commit(add_1=fails({"failure": "shape"}), sin_1=status("fallback"))
    run = world.pull(world.commit(), head, [OPS])
    assert "It does not run on the base" in world.failures(run)["add_1"].evidence
    assert len(world.log) == 3


def test_a_log_line_retries_within_the_budget_and_never_turns_green(world):
    def full_disk(claimed):
        claimed.log(b"write: No space left on device\n")
        claimed.upload("junit", "out.xml", junit({"add": "cannot write"}))
        return claimed.finish("failed")

    world.intercept = full_disk
    run = world.push(world.commit(), [support.job("unit", junit=["out.xml"])])
    job = world.job(run)
    assert (job.state, job.attempt) == ("errored", 4)
    assert world.outcome(run) == ("infrastructure", "failure")
    assert "No space left on device" in job.detail
    assert world.failures(run)["add"].verdict == "infrastructure"


OLD = junit({"add": "boom"})
UNEXCUSED = {
    "a green report and a failing exit": (junit({"add": None}), {"outcome": "failed"}, "No test"),
    "no report": (None, {"outcome": "passed", "missing_reports": ["out.xml"]}, "no report"),
    "a truncated report": (OLD[:-5], {"outcome": "failed"}, "truncated"),
    "a crash after an old failure": (OLD, {"outcome": "failed", "exit_code": 139}, "killed"),
    "an old failure and a new exit code": (OLD, {"outcome": "failed", "exit_code": 3}, "with 3"),
    "a suite's error beside an old failure": (
        b'<testsuites>%s<testsuite errors="1"/></testsuites>' % OLD,
        {"outcome": "failed"},
        "lists none",
    ),
    "a timeout after an old failure": (OLD, {"outcome": "timed_out"}, "timed out"),
    "a red report and a clean exit": (junit({"mul": "boom"}), {"outcome": "passed"}, "1 new"),
}


@pytest.mark.parametrize(("report", "finish", "said"), UNEXCUSED.values(), ids=UNEXCUSED)
def test_what_nothing_excuses(world, report, finish, said):
    base, head = world.commit(add=fails()), world.commit()

    def on_head(claimed):
        if (claimed.assignment.commit, claimed.assignment.job) != (head, "unit"):
            return False
        if report:
            claimed.upload("junit", "out.xml", report)
        return claimed.finish(**finish)

    world.intercept = on_head
    run = world.pull(base, head)
    assert world.outcome(run) == RED
    assert said in world.job(run).detail
    assert len(world.ran(head)) <= 3


def test_a_build_broken_on_the_base_too_is_explained_but_not_excused_or_retried(world):
    world.intercept = lambda claimed: claimed.finish("failed")
    base, head = world.commit(), world.commit()
    world.push(base, [BUILD])
    run = world.pull(base, head, [BUILD])
    assert world.outcome(run) == ("pre-existing", "failure")
    assert world.ran(head) == [("build", None)]


def test_a_base_that_does_not_build_excuses_nothing(world):
    base, head = world.commit(add=fails()), world.commit(add=fails())
    world.intercept = lambda c: c.assignment.commit == base and c.finish("failed")
    run = world.pull(base, head)
    assert world.outcome(run) == RED
    assert world.notes(run) == ["The base could not be tested: build fails there."]


def test_a_base_that_no_machine_can_test_is_infrastructure(world):
    base, head = world.commit(add=fails()), world.commit(add=fails())
    world.intercept = lambda c: c.assignment.commit == base and c.finish("infrastructure")
    assert world.outcome(world.pull(base, head)) == ("infrastructure", "failure")


def test_a_runner_that_stops_at_a_known_flake_does_not_hide_the_rest(world):
    base = world.commit(add=passes, mul=passes)
    world.push(base)
    world.pull(base, world.commit(add=fails_once(), mul=passes))
    head = world.commit(add=passes, mul=fails())

    def stop_at_the_flake(claimed):
        if claimed.assignment.job == "unit" and len(world.ran(head)) == 2:
            claimed.upload("junit", "out.xml", junit({"add": "boom"}))
            return claimed.finish("failed")
        return False

    world.intercept = stop_at_the_flake
    assert world.outcome(world.pull(base, head)) == RED


def test_a_test_whose_name_keeps_changing_is_not_chased(world):
    def renamed(claimed):
        claimed.upload("junit", "out.xml", junit({f"add[{len(world.log)}]": "boom"}))
        return claimed.finish("failed")

    world.intercept = renamed
    assert world.outcome(world.push(world.commit(), [BUILD])) == RED
    assert len(world.log) == 5


def test_a_cancelled_inquiry_starts_again_on_a_rerun(world):
    base, head = world.commit(add=fails()), world.commit(add=fails())

    def cancel(claimed):
        if claimed.assignment.commit == base:
            with world.service.database.write() as session:
                lifecycle.cancel(session, lifecycle.lock_run(session, 1), "Cancelled.")
            return claimed.finish("cancelled")
        return False

    world.intercept = cancel
    run = world.pull(base, head)
    assert world.job(run).state == "cancelled"
    world.intercept = lambda _: False
    world.rerun(run)
    assert world.outcome(run) == ("pre-existing", "success")


def test_an_approved_pipeline_is_not_used_for_the_base(world, repo):
    pipeline = "jobs:\n  unit: {pool: cpu, run: make old, junit: [out.xml]}\n"
    base = world.commit(repo.commit({".kernelgate.yml": pipeline}), add=passes)
    world.service.mirror("acme/chip").fetch(str(repo.path), ["main:main"])
    head = world.commit(add=fails())
    planned = support.job("unit", run="make new", junit=["out.xml"])
    assert world.outcome(world.pull(base, head, [planned], config_sha=head)) == RED
    assert [asked.run for asked, _ in world.log] == ["make new", "make new", "make old"]


def test_tests_that_vanished_are_listed(world):
    base = world.commit(add=passes)
    world.push(base)
    run = world.pull(base, world.commit())
    assert world.outcome(run) == (None, "success")
    assert world.said(run).endswith("no longer runs: add.")


def status(name):
    return lambda _: {"status": name}


def test_lost_coverage_blocks_even_where_the_base_never_ran(world):
    base = world.commit(add_1=passes, sin_1=status("fallback"), cos_1=status("fallback"))
    head = world.commit(add_1=status("fallback"), sin_1=status("fallback"), cos_1=passes)
    run = world.pull(base, head, [OPS])
    assert world.outcome(run) == RED
    assert list(world.failures(run)) == ["add_1"]
    assert world.ran(base) == [("ops", ["add_1", "sin_1"])]


def test_coverage_gained_is_told_and_an_absent_case_blocks(world):
    base = world.commit(add_1=passes, add_2=passes, sin_1=status("unsupported"))
    world.push(base, [OPS])
    run = world.pull(base, world.commit(add_1=passes, sin_1=passes), [OPS])
    assert world.failures(run)["add_2"].status == "absent"
    assert world.notes(run) == ["Coverage gained: 1 case, of sin.", "Coverage lost: 1 case."]
    assert world.outcome(run) == RED


def test_ops_that_selection_left_out_are_not_lost(world):
    base = world.commit(add_1=passes, sin_1=passes)
    world.push(base, [OPS])
    narrowed = support.job("ops", run=None, conform={"backend": "paddle:xpu", "ops": ["add"]})
    assert world.outcome(world.pull(base, world.commit(add_1=passes), [narrowed]))[1] == "success"


def test_a_wrong_value_that_comes_and_goes_blocks_at_first_sight_only(world):
    base = world.commit(add_1=passes)
    race = fails_once({"failure": "value", "error_ulps": 9.0})
    assert world.outcome(world.pull(base, world.commit(add_1=race), [OPS], author="ana")) == RED
    assert world.outcome(world.pull(base, world.commit(add_1=race), [OPS], author="ana")) == RED
    assert world.outcome(world.pull(base, world.commit(add_1=race), [OPS])) == ("flaky", "success")
