"""What goes wrong. Each fault strikes while jobs are running, and mends what it broke."""

import random
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.gate.fault_run.fleet import REPOSITORY, SMALL_DISK_BYTES, Fleet
from benchmarks.gate.fault_run.workload import Workload
from benchmarks.gate.hosting import Process
from kernelgate_service.core.git.mirror import locked
from kernelgate_service.repositories import sources
from testservers import wait_for

wait_for = partial(wait_for, seconds=240)


class Faults:
    def __init__(self, fleet: Fleet, workload: Workload, chance: random.Random) -> None:
        self.finished_in_outage: set[int] = set()  # Attempts, which must be accepted as they are.
        self.fenced: set[int] = set()  # Attempts whose late results must be refused.
        self._fleet = fleet
        self._workload = workload
        self._chance = chance

    def every_kind(self) -> list[Callable[[], None]]:
        return [
            self.kill_a_worker,
            self.kill_a_service_process,
            self.kill_the_whole_service,
            self.crash_postgres,
            self.wipe_redis,
            self.pause_a_worker,
            self.fill_a_disk,
            self.kill_a_task_worker,
            self.take_the_locks_away,
            self.leave_locks_in_the_mirror,
            self.replace_a_branch_by_a_folder,
            self.break_reporting,
            self.break_judging,
            self.overrun_a_timeout,
        ]

    def kill_a_worker(self) -> None:
        worker = self._chance.choice(self._fleet.workers)
        self._in_mid_flight(worker)
        worker.kill()
        worker.start()

    def kill_a_service_process(self) -> None:
        process = self._chance.choice([*self._fleet.servers, *self._fleet.schedulers])
        self._in_mid_flight()
        process.kill()
        process.start()

    def kill_the_whole_service(self) -> None:
        fleet = self._fleet
        worker = self._chance.choice(fleet.workers[1:])  # The first one's outbox is out of sight.
        outbox = fleet.folder / worker.name / "outbox"
        with self._workload.held():
            self._keep_busy(worker)
            for process in (*fleet.schedulers, *fleet.task_workers, *fleet.servers):
                process.kill()
            running = self._held(worker)
        finished = wait_for(
            lambda: (
                running & {int(p.parent.name.split("-")[0]) for p in outbox.glob("*/result.json")}
            ),
            "a job to finish with the service down",
        )
        self.finished_in_outage |= finished
        for process in fleet.servers:
            process.start()
        fleet.wait_for_servers()
        for process in (*fleet.schedulers, *fleet.task_workers):
            process.start()
        self._wait_until_ended(finished)

    def crash_postgres(self) -> None:
        postgres = self._fleet.postgres
        self._in_mid_flight()
        postgres.process.send_signal(signal.SIGQUIT)  # No checkpoint: it must replay its log.
        postgres.process.wait()
        time.sleep(self._chance.uniform(0, 2))
        postgres.start()
        self._fleet.connect()

    def wipe_redis(self) -> None:
        redis = self._fleet.redis
        self._in_mid_flight()
        redis.process.kill()
        redis.process.wait()
        time.sleep(self._chance.uniform(0, 2))
        redis.start()

    def pause_a_worker(self) -> None:
        worker = self._chance.choice(self._fleet.workers)
        with self._workload.held():
            self._keep_busy(worker)
            worker.itself.suspend()
            held = self._held(worker)
            self._wait_until_ended(held)
        self.fenced |= held
        time.sleep(0.5)  # Its jobs finish, and their results are there to be sent late.
        worker.itself.resume()

    def fill_a_disk(self) -> None:
        fleet, worker = self._fleet, self._fleet.workers[0]
        with self._workload.held():
            self._keep_busy(worker)
            filler = Path(f"/proc/{worker.itself.pid}/root{fleet.small_disk}/filler")
            with suppress(OSError):
                filler.write_bytes(bytes(SMALL_DISK_BYTES))
        out = "SELECT 1 FROM workers WHERE name = %s AND devices::text LIKE %s"
        wait_for(lambda: fleet.query(out, worker.name, "%disk is full%"), "it to notice")
        filler.unlink()

    def kill_a_task_worker(self) -> None:
        process = self._chance.choice(self._fleet.task_workers)
        self._in_mid_flight()
        process.kill()
        process.start()

    def take_the_locks_away(self) -> None:
        self._workload.open_batch()
        cut = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'"
        for _ in range(5):
            wait_for(lambda: self._fleet.query(cut), "a lock to be held")
            time.sleep(self._chance.uniform(0, 0.3))

    def leave_locks_in_the_mirror(self) -> None:
        """As a git that is killed does, on the ref that the next fetch writes."""
        mirror, number = self._fleet.service.mirror(REPOSITORY), len(self._workload.pulls) + 1
        with locked(mirror.path):
            for name in (f"refs/pull/{number}/head.lock", "packed-refs.lock"):
                (mirror.path / name).parent.mkdir(parents=True, exist_ok=True)
                (mirror.path / name).touch()
        self._in_mid_flight()

    def replace_a_branch_by_a_folder(self) -> None:
        """The mirror has `fix` from before it was deleted, and the next base is `fix/matmul`."""
        fleet, old = self._fleet, f"fix-{len(self._workload.pulls)}"
        fleet.repository.git.point(f"refs/heads/{old}", fleet.repository.branches["main"])
        sources.fetch_branch(fleet.service, REPOSITORY, old)
        fleet.repository.git.delete(f"refs/heads/{old}")
        with fleet.github.webhooks.held():
            fleet.repository.push("author", {}, branch=f"{old}/matmul")
        self._workload.open_batch(base=f"{old}/matmul")

    def break_reporting(self) -> None:
        self._refuse_writes("github_outbox", "NEW.kind = 'comment'")

    def break_judging(self) -> None:
        """Of one attempt, while the others are judged."""
        self._refuse_writes("result_sets", "nextval('written') = 1")

    def overrun_a_timeout(self) -> None:
        """The worker goes on sending heartbeats, for a job that by the records began days ago."""
        worker = self._chance.choice(self._fleet.workers)
        with self._workload.held():
            self._keep_busy(worker)
            attempt = min(self._held(worker))
            self._fleet.query(
                "UPDATE attempts SET started_at = now() - interval '48 hours' WHERE id = %s",
                attempt,
            )
            self._wait_until_ended({attempt})
        self.fenced.add(attempt)

    def _refuse_writes(self, table: str, when: str) -> None:
        """The database raises an error that the service does not expect, until it has met one."""
        fleet = self._fleet
        fleet.query(f"""
            CREATE SEQUENCE written; CREATE SEQUENCE refused;
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN PERFORM nextval('refused'); RAISE 'a planted error'; END $$;
            CREATE TRIGGER refusal BEFORE INSERT ON {table} FOR EACH ROW WHEN ({when})
            EXECUTE FUNCTION refuse();
        """)
        self._workload.open_batch()
        wait_for(lambda: fleet.query("SELECT 1 FROM refused WHERE is_called"), "the error")
        fleet.query("DROP FUNCTION refuse CASCADE; DROP SEQUENCE written, refused")

    def _in_mid_flight(self, worker: Process | None = None) -> None:
        """Returns just as several jobs end, so that the fault meets their deliveries."""
        with self._workload.held():
            self._keep_busy(worker or self._chance.choice(self._fleet.workers))
        time.sleep(self._chance.uniform(0.05, 0.6))

    def _keep_busy(self, worker: Process) -> None:
        """Gives the fleet more work, and waits until the hold has caught a job on `worker`."""
        self._workload.open_batch()
        wait_for(lambda: self._held(worker), f"{worker.name} to run a job")

    def _held(self, worker: Process) -> set[int]:
        running = """
            SELECT attempts.id, concat_ws(' ', attempts.run_id, jobs.name, number, round)
            FROM attempts JOIN jobs ON jobs.id = job_id
            WHERE attempts.state = 'running' AND worker = %s
        """
        rows = self._fleet.query(running, worker.name)
        return {attempt for attempt, stamp in rows if self._workload.is_holding(stamp)}

    def _wait_until_ended(self, attempts: set[int]) -> None:
        still = "SELECT 1 FROM attempts WHERE state = 'running' AND id = ANY(%s)"
        wait_for(lambda: not self._fleet.query(still, list(attempts)), "attempts to end")
