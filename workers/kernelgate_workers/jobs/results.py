"""An attempt's results wait on disk until the service has them, across restarts of either."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from kernelgate_workers import disk
from kernelgate_workers.client import ServiceRejected
from kernelgate_workers.errors import Infrastructure, LeaseLost
from kernelgate_workers.jobs.lease import Lease, Ticket
from kernelgate_workers.jobs.log import LogSender
from kernelgate_workers.protocol.messages import Finish, Upload

log = logging.getLogger(__name__)

MAX_MESSAGE = 2000


class Result(BaseModel):
    finish: Finish
    uploads: list[Upload] = []


def infrastructure(message: str) -> Result:
    return Result(finish=Finish(outcome="infrastructure", message=message[:MAX_MESSAGE]))


def incomplete(finish: Finish, why: str) -> Finish:
    """A job that lost a file does not pass, since those that need it would go without."""
    if finish.outcome != "passed":
        return finish
    return finish.model_copy(update={"outcome": "failed", "message": why[:MAX_MESSAGE]})


class Parcel:
    """The folder of one attempt's ticket, log, files and result."""

    def __init__(self, root: Path, ticket: Ticket) -> None:
        self.ticket = ticket
        self.folder = root / f"{ticket.attempt_id}-{ticket.lease[:8]}"
        self.log = self.folder / "log"

    def create(self) -> None:
        self.folder.mkdir(parents=True)
        self._write("ticket.json", self.ticket)

    def add(self, source: Path, sha256: str) -> None:
        try:
            os.link(source, self.folder / sha256)
        except FileExistsError:
            pass
        except OSError:  # Not every file system has hard links.
            shutil.copyfile(source, self.folder / sha256)

    def seal(self, result: Result) -> None:
        with suppress(OSError):  # On a full disk it is still delivered from memory.
            self._write("result.json", result)

    def sealed_result(self) -> Result:
        try:
            return Result.model_validate_json((self.folder / "result.json").read_bytes())
        except (OSError, ValueError):
            return infrastructure("The worker died while the job ran.")

    def deliver(self, lease: Lease, sender: LogSender, result: Result) -> bool:
        """True once the service has the result; False if it will never take it."""
        delivered = False
        try:
            with suppress(ServiceRejected):
                lease.insist(sender.catch_up)
            try:
                self._send(lease, result)
            except (Infrastructure, ServiceRejected, OSError) as error:
                self._send(lease, infrastructure(f"Its results could not be delivered. {error}"))
            delivered = True
        except LeaseLost:
            log.info("attempt %d: no longer this worker's; dropped", self.ticket.attempt_id)
        except (Infrastructure, ServiceRejected) as error:
            log.error("attempt %d: left to expire: %s", self.ticket.attempt_id, error)
        disk.remove(self.folder)
        return delivered

    def _send(self, lease: Lease, result: Result) -> None:
        finish = result.finish
        for upload in result.uploads:
            try:
                lease.insist(partial(self._upload, lease, upload))
            except ServiceRejected as refusal:
                if refusal.status != 413:
                    raise
                finish = incomplete(finish, f"{upload.path} was refused: {refusal}")
        lease.insist(lambda: lease.send("POST", "finish", finish))

    def _upload(self, lease: Lease, upload: Upload) -> None:
        query = upload.model_dump(exclude_none=True)
        if upload.link is not None:
            lease.send("PUT", "files", params=query)
            return
        with (self.folder / upload.sha256).open("rb") as file:
            length = {"Content-Length": str(os.fstat(file.fileno()).st_size)}
            chunks = iter(partial(file.read, 2**20), b"")
            lease.send("PUT", "files", params=query, content=chunks, headers=length)

    def _write(self, name: str, record: BaseModel) -> None:
        draft = self.folder / "draft"
        draft.write_text(record.model_dump_json(), encoding="utf-8")
        draft.rename(self.folder / name)


def left_behind(root: Path) -> Iterator[Parcel]:
    for folder in sorted(root.glob("*")):
        try:
            yield Parcel(root, Ticket.model_validate_json((folder / "ticket.json").read_bytes()))
        except (OSError, ValueError):
            disk.remove(folder)
