"""Jobs inside bubblewrap, and a worker on a small disk that bubblewrap provides."""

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
