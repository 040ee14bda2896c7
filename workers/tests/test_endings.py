"""However a job or its worker ends, no process stays and no result is lost."""

import os
import signal
import sys

import pytest

from kernelgate_service.core.settings import FleetSettings
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_workers import processes
from testservers import wait_for
from workers.tests.bench import Bench, is_alive


class Brood:
    """A command that starts a plain child and one that detaches itself."""

    def __init__(self, folder, stubborn=False):
        self.file = folder / "pids"
        ignore = "signal.signal(15, signal.SIG_IGN); " * stubborn
        detach = f"import os, signal, time; {ignore}os.setsid(); print(os.getpid()); time.sleep(99)"
        self.start = f"""
            sleep 99 & echo $! >> {self.file}
            (python -S -c '{detach}' >> {self.file} &)
            until [ $(wc -l < {self.file}) -ge 2 ]; do sleep 0.02; done; echo hatched
        """
        self.run = f"{self.start}\nsleep 99"

    def alive(self):
        pids = self.file.read_text().split()[:2]
        assert len(pids) == 2
        return [pid for pid in pids if is_alive(int(pid))]


def gated(folder):
    return f"echo started; until [ -e {folder}/go ]; do sleep 0.05; done; echo done | tee out"


def test_a_passing_job_leaves_no_daemon(worker, tmp_path):
    brood = Brood(tmp_path)
    assert worker.run(brood.start).outcome == "passed"
    assert brood.alive() == []


def test_a_timeout_kills_the_tree_and_keeps_what_was_made(worker, tmp_path):
    brood = Brood(tmp_path)
    attempt = worker.run(
        f"echo x > partial\n{brood.run}", timeout_minutes=0.05, artifacts=["partial"]
    )
    assert (attempt.outcome, attempt.message) == (
        "timed_out",
        "It ran past its limit of 3 seconds.",
    )
    assert list(attempt.files) == ["partial"]
    assert brood.alive() == []


def test_a_cancel_kills_the_tree(bench, worker, tmp_path):
    brood = Brood(tmp_path)
    run = worker.start_job(brood.run)
    bench.wait_for_log(run, "hatched")
    bench.cancel(run)
    bench.wait_for_log(run, "It was cancelled.")
    assert brood.alive() == []


def test_a_lost_lease_stops_the_job_and_frees_the_card(bench, worker, tmp_path):
    brood = Brood(tmp_path)
    run = worker.start_job(brood.run)
    bench.wait_for_log(run, "hatched")
    bench.change_attempt(bench.attempts(run)[0], lease_hash=None)
    assert worker.run("true").outcome == "passed"
    assert brood.alive() == []
    assert bench.attempts(run)[0].outcome is None


def test_a_job_that_kills_its_parent_still_ends(worker, tmp_path):
    attempt = worker.run(f"sleep 99 & echo $! > {tmp_path}/pid; kill -9 $PPID; wait")
    assert attempt.outcome == "failed"
    wait_for(lambda: not is_alive(int((tmp_path / "pid").read_text())), "its child to die", 10)


def test_the_way_of_macos_finds_the_tree_with_ps(tmp_path, monkeypatch):
    supervisor = processes._SUPERVISOR[-1]
    as_macos = "import runpy, subprocess, sys; sys.platform = 'darwin'; "
    as_macos += f"runpy.run_path({supervisor!r}, run_name='__main__')"
    monkeypatch.setattr(processes, "_SUPERVISOR", [sys.executable, "-c", as_macos])
    monkeypatch.setattr(processes, "_idle", [])
    code, printed = processes.capture(["sh", "-c", "sleep 99 & echo $!"], os.environ, 30)
    assert code == 0
    assert not is_alive(int(printed))
    processes._close_idle_supervisors()


def test_a_supervisor_serves_one_command_after_another_and_is_replaced_if_killed():
    def supervisor(script=""):
        return processes.capture(["sh", "-c", f"echo $PPID; {script}"], os.environ, 30)

    _, first = supervisor()
    assert supervisor("exit 3") == (3, first)
    os.kill(int(first), signal.SIGKILL)
    wait_for(lambda: not is_alive(int(first)), "the supervisor to die")
    code, second = supervisor()
    assert (code, is_alive(int(second))) == (0, True)


def test_a_job_that_keeps_printing_hears_a_cancel_with_no_heartbeat(bench, worker, monkeypatch):
    monkeypatch.setattr(FleetSettings, "heartbeat_seconds", 600)
    run = worker.start_job("while :; do echo busy; sleep 0.1; done")
    bench.wait_for_log(run, "busy")
    bench.cancel(run)
    bench.wait_for_log(run, "It was cancelled.")


def test_sigterm_hands_the_job_back(bench, new_worker, tmp_path):
    worker, brood = new_worker("devices = {discover = 'none', cpu_slots = 2}"), Brood(tmp_path)
    run = worker.start_job(brood.run)
    bench.wait_for_log(run, "hatched")
    worker.process.terminate()
    assert worker.process.wait(30) == 0
    assert brood.alive() == []
    first, second = bench.attempts(run)
    assert (first.outcome, first.message) == ("infrastructure", "The worker was stopped.")
    assert second.state == "queued"


def test_a_killed_worker_leaves_no_process_and_owns_up_on_restart(bench, new_worker, tmp_path):
    worker, brood = new_worker(), Brood(tmp_path, stubborn=True)
    run = worker.start_job(brood.run)
    bench.wait_for_log(run, "hatched")
    worker.close()
    worker.start()
    assert bench.ended(run).message == "The worker died while the job ran."
    assert brood.alive() == []


def test_sigusr1_finishes_the_job_and_takes_no_other(bench, new_worker, tmp_path):
    worker = new_worker()
    running = worker.start_job(gated(tmp_path))
    bench.wait_for_log(running, "started")
    waiting = worker.start_job("true")
    worker.process.send_signal(signal.SIGUSR1)
    wait_for(lambda: "draining" in worker.output, "the worker to drain")
    (tmp_path / "go").touch()
    assert worker.process.wait(30) == 0
    assert [bench.attempts(run)[0].state for run in (running, waiting)] == ["passed", "queued"]


def test_a_worker_drained_by_the_service_resumes_when_told(bench, new_worker):
    worker = new_worker(local=True)
    wait_for(worker.cards, "its presence")

    def drain(draining):
        with bench.service.database.write() as session:
            row = workers.workers_of(session, worker.pools[0])[0]
            workers.set_draining(session, row, draining, "test")

    drain(True)
    run = worker.start_job("true")
    wait_for(lambda: "drained by the service" in worker.output, "it to hear")
    assert bench.attempts(run)[0].state == "queued"
    drain(False)
    assert bench.ended(run).outcome == "passed"


@pytest.mark.parametrize("restarted", [False, True])
def test_a_result_waits_out_the_services_absence(tmp_path, restarted):
    with Bench(tmp_path) as bench:
        worker = bench.worker()
        run = worker.start_job(gated(tmp_path), artifacts=["out"])
        bench.wait_for_log(run, "started")
        bench.http.close()
        (tmp_path / "go").touch()
        wait_for(lambda: list(worker.home.glob("outbox/*/result.json")), "the result on disk")
        if restarted:
            worker.close()
            worker.start()
        bench.serve()
        attempt = bench.ended(run)
        assert (attempt.outcome, bench.files(attempt)) == ("passed", {"out": b"done\n"})
        assert bench.log(attempt).splitlines()[1:] == ["started", "done"]
        wait_for(lambda: not list(worker.home.glob("outbox/*")), "the result to be delivered")


def test_a_revoked_token_stops_the_worker_and_its_job(bench, new_worker, tmp_path):
    worker, brood = new_worker(), Brood(tmp_path)
    bench.wait_for_log(worker.start_job(brood.run), "hatched")
    with bench.service.database.write() as session:
        pools.revoke_token(session, worker.token_id)
    assert worker.process.wait(30) == 2
    assert "revoked" in worker.output
    assert brood.alive() == []


def test_a_worker_stops_with_its_parent(new_worker):
    not_its_parent = str(os.getppid())
    assert new_worker(arguments=["--parent-pid", not_its_parent]).process.wait(30) == 0
