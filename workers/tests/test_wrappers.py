"""Jobs inside bubblewrap, and a worker on a small disk that bubblewrap provides."""

import os
import shutil
from pathlib import Path

import psutil
import pytest

from testservers import wait_for
from workers.tests.bench import is_alive

DEPLOY = Path(__file__).parents[2] / "deploy"
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@needs_bubblewrap
def test_the_shipped_sandbox_hides_the_token_and_guards_the_mirror(bench, new_worker):
    worker = new_worker((DEPLOY / "worker-bubblewrap.toml").read_text())
    run = f"""
        echo $PWD $HOME $MODE; git cat-file -t HEAD; echo made > out
        test ! -e {worker.folder}/token -a ! -e {worker.home}/outbox
        if touch $(cat .git/objects/info/alternates)/poison 2>/dev/null; then exit 9; fi
    """
    attempt = worker.run(run, env={"MODE": "inside"}, artifacts=["out"])
    assert attempt.log.splitlines()[1:] == ["/job/workspace /job/home inside", "commit"]
    assert (attempt.outcome, attempt.files) == ("passed", {"out": b"made\n"})

    hung = worker.start_job("setsid sleep 99 & echo started; sleep 99", env={"MODE": "inside"})
    bench.wait_for_log(hung, "started")
    tree = psutil.Process(worker.process.pid).children(recursive=True)
    outermost = next(process for process in tree if process.name() == "bwrap")
    assert "MODE" not in outermost.environ()
    bench.cancel(hung)
    wait_for(lambda: not any(is_alive(process.pid) for process in tree), "the sandbox to end", 20)


def test_a_wrapper_is_per_pool_is_cleaned_up_and_its_failure_is_not_the_commits(
    bench, new_worker, tmp_path
):
    config = f"""
        [pools.boxed]
        wrapper = ["sh", "-c", "echo no such image; exit 125"]
        wrapper_cleanup = ["touch", "{tmp_path}/{{device}}"]
    """
    worker = new_worker(config, serves=["boxed", "bare"])
    attempt = worker.run("true")
    assert attempt.outcome == "infrastructure"
    assert attempt.message == "The pool's wrapper exited with 125 before the job began."
    assert "no such image" in attempt.log
    assert (tmp_path / "cpu0").exists()
    worker.pools.reverse()
    assert worker.run("true").outcome == "passed"


@needs_bubblewrap
def test_a_full_disk_is_not_the_commits_fault(bench, new_worker, tmp_path):
    small = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", str(16 * 2**20)]
    arguments = ["--home", tmp_path / "home"]
    worker = new_worker(
        "min_free_mb = 4", prefix=[*small, "--tmpfs", tmp_path], arguments=arguments
    )
    once = worker.folder / "once"
    run = worker.start_job(f"if mkdir {once}; then cat /dev/zero > {tmp_path}/filler; fi")
    first = bench.ended(run)
    assert (first.outcome, first.message) == ("infrastructure", "The worker's disk is full.")
    wait_for(lambda: "disk is full" in worker.cards()["cpu0"]["problem"], "the card to be out")
    assert bench.attempts(run)[1].state == "queued"

    inside = psutil.Process(worker.process.pid).children()[0].pid
    Path(f"/proc/{inside}/root{tmp_path}/filler").unlink()
    assert bench.ended(run, number=2).outcome == "passed"


def test_a_wrapper_that_forwards_nothing_still_gives_a_job_its_variables_and_cards(
    bench, new_worker, tmp_path
):
    """As Docker does. It notes its options, and starts the rest with an empty environment."""
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        f'#!/bin/bash\necho "${{@:1:$#-2}}" >> {tmp_path}/options\nexec env -i "${{@: -2}}"\n'
    )
    wrapper.chmod(0o755)
    config = f"""
        wrapper = ["{wrapper}", "--device", "/dev/xpu{{device}}", "--all={{device}}",
            "--dev-bind", "/a{{card}}", "/b{{card}}", "image"]
        renumber_cards = true
        pass_env = ["SDK_*", "*PWD"]
        devices = {{ids = [2, 3], variable = "VISIBLE"}}
        probe = {{command = ["sh", "-c", "test $VISIBLE$SDK_ROOT = 0/opt/sdk"], in_wrapper = true}}
    """
    worker = new_worker(config, env={"SDK_ROOT": "/opt/sdk"})
    attempt = worker.run(
        "echo $SDK_ROOT $VISIBLE $KERNELGATE_DEVICE; kernelgate --version", cards=2
    )
    assert attempt.outcome == "passed", attempt.log
    assert "\n/opt/sdk 0,1 2,3\nkernelgate 0." in attempt.log
    *probes, job = (tmp_path / "options").read_text().splitlines()
    assert job == (
        "--device /dev/xpu2 --device /dev/xpu3 --all=2,3 "
        "--dev-bind /a2 /b2 --dev-bind /a3 /b3 image"
    )
    assert "--device /dev/xpu3 --all=3 --dev-bind /a3 /b3 image" in probes


def test_a_suite_that_cannot_start_in_the_wrapper_is_not_the_commits_fault(new_worker):
    worker = new_worker('wrapper = ["env"]\nsuite_command = ["no-kernelgate-here"]')
    attempt = worker.run(None, conform={"backend": "mlx:cpu"})
    assert attempt.outcome == "infrastructure"
    assert attempt.message.startswith("kernelgate does not start inside the pool's wrapper.")


def test_library_paths_outlive_shells_that_drop_them_as_those_of_macos_do(new_worker, tmp_path):
    drop = "env -u DYLD_LIBRARY_PATH -u DYLD_FRAMEWORK_PATH"
    (tmp_path / "bash").write_text(f'#!/bin/sh\nexec {drop} {shutil.which("bash")} "$@"\n')
    (tmp_path / "bash").chmod(0o755)
    env = {"DYLD_LIBRARY_PATH": "/sdk", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    worker = new_worker(f"wrapper = {drop.split()}", env=env)
    run = "printenv DYLD_LIBRARY_PATH DYLD_FRAMEWORK_PATH"
    assert worker.run(run, env={"DYLD_FRAMEWORK_PATH": "own"}).log.endswith("\n/sdk\nown\n")


def test_jobs_share_the_processors(new_worker):
    worker = new_worker(
        f"devices.cpu_slots = {len(os.sched_getaffinity(0))}\ndevices.discover = 'none'"
    )
    assert worker.run("echo $KERNELGATE_CPUS").log.endswith("\n1\n")
