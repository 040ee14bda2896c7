"""Each item of `setup` and `run` is a step, and one that fails stops the job."""

import subprocess

import pytest

from kernelgate_service.pipelines import shell
from kernelgate_service.scheduling import steps
from service.tests import support

BROKEN = "bash -n lib.sh && bash lib.sh"
REPORT = """echo '<testsuite><testcase name="t"><failure/></testcase></testsuite>' >"""


@pytest.mark.parametrize(
    "keys",
    [
        {"run": [BROKEN, "touch after"]},
        {"setup": BROKEN, "run": "touch after"},
        {"setup": BROKEN, "conform": {"backend": "mlx:cpu"}},
        {"setup": BROKEN, "ctest": {"dir": "build"}},
    ],
)
def test_a_step_that_fails_stops_the_job(bench, worker, keys):
    bench.repo.commit({"lib.sh": "if then\n"})
    attempt = worker.run_as_written(**keys, artifacts="after")
    assert (attempt.outcome, attempt.exit_code, attempt.files) == ("failed", 2, {})
    assert attempt.message == (
        f"Step 1 of 2, `{BROKEN}`, exited with 2. The step after it did not run."
    )
    assert (attempt.failed_step.number, attempt.failed_step.not_run) == (1, 1)
    assert "step 2" not in attempt.log


@pytest.mark.parametrize(
    "step", ["! true", "source lax.sh; false", "exit 0", "exec true", "(false && true)"]
)
def test_no_way_of_leaving_a_step_passes_those_after_it(bench, worker, step):
    bench.repo.commit({"lax.sh": "set +e\n"})
    attempt = worker.run_as_written(run=["true", step, "true", "true"])
    assert attempt.outcome == "failed"
    assert (attempt.failed_step.name, attempt.failed_step.not_run) == (step, 2)


def test_steps_share_a_shell_and_the_log_shows_them(worker):
    setup = ["set -uC; mkdir deep; cd deep", "export A=1; B='%s 2'\nf() { echo $A $B; }"]
    attempt = worker.run_as_written(setup=setup, run=["f # it's fine", 'basename "$PWD"'])
    assert (attempt.outcome, attempt.failed_step) == ("passed", None)
    assert attempt.log.splitlines()[1:] == [
        "kernelgate: step 1 of 4: set -uC; mkdir deep; cd deep",
        "kernelgate: step 2 of 4: export A=1; B='%s 2' …",
        "kernelgate: step 3 of 4: f # it's fine",
        "1 %s 2",
        'kernelgate: step 4 of 4: basename "$PWD"',
        "deep",
    ]


def test_a_failed_step_says_which_reports_came_before_it(worker):
    run = [f"{REPORT} a.xml", f"{REPORT} b.xml; false"]
    attempt = worker.run_as_written(run=run, junit="*.xml")
    step = attempt.failed_step
    assert (step.number, step.not_run, step.earlier_reports) == (2, 0, ["a.xml"])


def test_a_timeout_has_its_step(worker):
    attempt = worker.run_as_written(run=["true", "sleep 60", "true"], timeout_minutes=0.02)
    assert (attempt.outcome, attempt.failed_step.name) == ("timed_out", "sleep 60")


@pytest.mark.parametrize(("pipefail", "outcome"), [(None, "passed"), (True, "failed")])
def test_pipefail_is_asked_for(worker, pipefail, outcome):
    assert worker.run_as_written(run="false | tee log", pipefail=pipefail).outcome == outcome


def test_an_older_worker_stops_at_a_failed_step_too(tmp_path):
    """It knows nothing of steps, and gives the text to `bash -e`."""
    (tmp_path / "control").mkdir()
    _, run = steps.scripts(support.job("job", setup="false && true", run="echo after"))
    env = {"KERNELGATE_WORKSPACE": str(tmp_path / "control")}
    done = subprocess.run(["bash", "-ec", run], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "kernelgate: step 1 of 2: false && true\n")


@pytest.mark.parametrize(
    "items",
    [
        ["if false; then", "echo a", "else", "echo b", "fi"],
        ["for x in a b", "do if true; then echo $x; fi", "done"],
        ["case a in", "a|b) echo a ;;", "esac"],
        ["f() {", "echo a", "}"],
        ["(cd /", "pwd)"],
        ["echo a \\", "b"],
        ["false ||", "echo a"],
        ["cat <<'END' | sort", "it's", "END"],
        ["echo 'a", "b'"],
        ["set +e", "false", "code=$?", "set -e"],
    ],
)
def test_a_command_over_several_items_is_one_step(items):
    assert shell.steps(["true", *items, "true"]) == ["true", "\n".join(items), "true"]


@pytest.mark.parametrize(
    "item",
    [
        "a && echo nothing to do",
        "a && echo if for '(' \\( \"it's\" # it's {",
        "cat <<END && a\nif it's\nEND\n",
        "a <<< word && echo ${A} ${#B} $((1<<2))",
        "set +e; a; set -eu",
        "echo 'never closed",
    ],
)
def test_a_whole_command_is_never_joined_to_the_next(item):
    assert shell.steps([item, "next"]) == [item, "next"]
