"""A worker's life: report for duty, keep a slot going for each card, and stop cleanly."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgate_workers.client import (
    Client,
    ServiceRejected,
    Unavailable,
    Untrusted,
    is_loopback,
    parse,
    retry_pause,
)
from kernelgate_workers.devices.discovery import find_cards, software_versions
from kernelgate_workers.devices.health import Health, check_set_up
from kernelgate_workers.errors import WorkerError
from kernelgate_workers.jobs import results
from kernelgate_workers.jobs.lease import Lease
from kernelgate_workers.jobs.log import LogSender
from kernelgate_workers.machine import Machine
from kernelgate_workers.protocol.messages import BrokerAccess, Orders, Presence
from kernelgate_workers.slot import Slot, WaitingRoom

if TYPE_CHECKING:
    from kernelgate_workers.notifications import Listener

log = logging.getLogger(__name__)

# Time for jobs to end and be handed back. What is not delivered by then waits on disk.
_STOP_SECONDS = 8


class Worker:
    def __init__(
        self,
        machine: Machine,
        client: Client,
        pools: Sequence[str] = (),
        ca_file: Path | None = None,
        allow_plaintext: bool = False,
    ) -> None:
        self._machine = machine
        self._client = client
        self._pools = list(pools)
        self._ca_file = ca_file
        self._allow_plaintext = allow_plaintext
        self._stopping = threading.Event()
        self._draining = threading.Event()
        self._news = threading.Event()
        self._ended = threading.Event()
        self._error: Exception | None = None
        self._orders: Orders | None = None
        self._listeners: dict[str, Listener] = {}
        self._room = WaitingRoom(self._is_listening)
        self._slots: list[Slot] = []

    def drain(self) -> None:
        """Running jobs finish, and then `run` returns."""
        self._take_no_more()
        self._news.set()
        log.info("draining: exiting once the running jobs are done")

    def stop(self) -> None:
        """Running jobs are ended and handed back, and then `run` returns."""
        self._stopping.set()
        self._ended.set()

    def run(self) -> None:
        with self._machine.occupied():
            self._spawn("main", self._serve)
            self._ended.wait()
            self._leave()
        if self._error:
            raise self._error

    def _take_no_more(self) -> None:
        self._draining.set()
        self._room.wake()

    def _spawn(self, name: str, work: Callable[[], object]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._error = self._error or error
                self.stop()

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def _serve(self) -> None:
        self._set_up_slots()
        self._report_for_duty()
        undelivered = list(results.left_behind(self._machine.undelivered))
        threads = [self._spawn("redelivery", partial(self._redeliver, p)) for p in undelivered]
        threads += [self._spawn(f"card {slot.health.card.id}", slot.run) for slot in self._slots]
        self._spawn("presence", self._stay_present)
        for thread in threads:
            thread.join()
        self.stop()

    def _set_up_slots(self) -> None:
        config = self._machine.config
        versions = software_versions(config)
        for card in find_cards(config.devices):
            health = Health(card, config, versions, self._news.set, self._machine.home / "probes")
            self._machine.rack.add(health)
            slot = Slot(
                self._machine, self._client, health, self._room, self._stopping, self._draining
            )
            self._slots.append(slot)
        for probe in [self._spawn("probe", slot.health.probe) for slot in self._slots]:
            probe.join()
        check_set_up([slot.health for slot in self._slots])

    def _report_for_duty(self) -> None:
        failures = 0
        while self._orders is None:
            try:
                self._orders = self._send_presence()
            except Untrusted as error:
                raise WorkerError(f"{error}; --ca-file names its authority") from None
            except ServiceRejected as refusal:
                raise WorkerError(f"{self._client.url} refused this worker: {refusal}") from None
            except Unavailable as error:
                if failures == 0:
                    log.warning("waiting for %s: %s", self._client.url, error)
                time.sleep(retry_pause(failures))
                failures += 1
        cards = "; ".join(f"{s.health.card.id} ({s.health.card.model})" for s in self._slots)
        log.info("%s serves %s with %s", self._machine.name, ", ".join(self._orders.pools), cards)
        for unknown in sorted(set(self._machine.config.pools) - set(self._orders.pools)):
            log.warning("the configuration has [pools.%s], which is not served here", unknown)

    def _stay_present(self) -> None:
        reachable = True
        while (orders := self._orders) and not self._stopping.is_set():
            self._tend_listeners(orders)
            self._news.wait(orders.presence_seconds if reachable else 1)
            self._news.clear()
            try:
                if not self._stopping.is_set():
                    self._orders = self._send_presence()
            except (Unavailable, ServiceRejected) as error:
                if reachable:
                    log.warning("lost touch with the service, and trying again: %s", error)
                reachable = False
                continue
            if not reachable:
                log.info("the service is back")
            reachable = True
            if self._orders and self._orders.draining and not orders.draining:
                log.info("drained by the service: no new job will come")
            if self._orders != orders:
                self._room.wake()

    def _send_presence(self, leaving: bool = False) -> Orders:
        config = self._machine.config
        pools = self._orders.pools if self._orders else self._pools
        # A claim may still be waiting, and it gets nothing once its card is not listed.
        offered = [s for s in self._slots if s.busy or not self._draining.is_set()]
        presence = Presence(
            worker=self._machine.name,
            pools=self._pools,
            devices=[] if leaving else [slot.health.report() for slot in offered],
            versions=self._slots[0].health.versions,
            sandboxed=all(config.for_pool(pool).wrapper for pool in pools or [""]),
            leaving=leaving,
            offer=config.offer(),
        )
        body = self._client.send("POST", "presence", presence, timeout=2 if leaving else 10)
        with suppress(OSError):
            self._machine.pulse.touch()
        return parse(Orders, body)

    def _is_listening(self) -> bool:
        # A drained worker would take notifications that are of use only to others.
        if self._orders is None or self._orders.draining:
            return False
        listeners = map(self._listeners.get, self._orders.pools)
        return all(each and each.connected for each in listeners)

    def _tend_listeners(self, orders: Orders) -> None:
        wanted = {pool: access for pool, access in orders.brokers.items() if self._may_use(access)}
        for pool, listener in list(self._listeners.items()):
            if wanted.get(pool) != listener.access:
                self._listeners.pop(pool).close()
        for pool in wanted.keys() - self._listeners.keys():
            # Imported only now: Celery loads slowly, and the first claim need not wait for it.
            from kernelgate_workers.notifications import Listener

            self._listeners[pool] = Listener(
                wanted[pool], pool, self._room.wake, self._room.wait_for_anyone, self._ca_file
            )

    def _may_use(self, access: BrokerAccess) -> bool:
        in_the_clear = access.url.startswith("redis:") and not is_loopback(access.url)
        return self._machine.config.use_broker and (self._allow_plaintext or not in_the_clear)

    def _redeliver(self, parcel: results.Parcel) -> None:
        log.info("attempt %d: delivering what an earlier run left", parcel.ticket.attempt_id)
        with Lease(self._client, parcel.ticket, self._stopping) as lease:
            parcel.deliver(lease, LogSender(lease, parcel.log), parcel.sealed_result())

    def _leave(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        self._take_no_more()
        if self._orders:
            with suppress(Unavailable, ServiceRejected, WorkerError):
                self._send_presence(leaving=True)
        # An idle slot may be in the middle of a long claim, which is not worth waiting for.
        while any(slot.busy for slot in self._slots) and time.monotonic() < deadline:
            time.sleep(0.02)
