"""What goes wrong. Each fault strikes while jobs are running, and mends what it broke."""

import random
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.gate.fault_run.fleet import SMALL_DISK_BYTES, Fleet
from benchmarks.gate.fault_run.workload import Workload
from benchmarks.gate.hosting import Process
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
            for process in (*fleet.schedulers, *fleet.servers):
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
        for process in fleet.schedulers:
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
