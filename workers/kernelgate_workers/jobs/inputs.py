"""Placing the artifacts of a job's needs in its workspace."""

import hashlib
import os
import time
from functools import partial
from pathlib import Path

from kernelgate_workers import disk
from kernelgate_workers.errors import Infrastructure
from kernelgate_workers.jobs.lease import Lease
from kernelgate_workers.protocol.messages import Upload


def place_inputs(lease: Lease, inputs: list[Upload], workspace: Path) -> None:
    # One time for all, later than the checkout's, so that `make` finds nothing out of date.
    now = time.time()
    for file in inputs:
        target = disk.make_parents(workspace, file.path)
        disk.remove(target)
        if file.link is not None:
            target.symlink_to(file.link)
            continue
        lease.insist(partial(_download, lease, file, target), lease.check)
        target.chmod(0o755 if file.executable else 0o644)
        os.utime(target, (now, now))


def _download(lease: Lease, file: Upload, target: Path) -> None:
    digest = hashlib.sha256()
    with lease.stream("GET", f"inputs/{file.sha256}") as response, target.open("wb") as out:
        for chunk in lease.watched(response.iter_bytes()):
            digest.update(chunk)
            out.write(chunk)
    if digest.hexdigest() != file.sha256:
        raise Infrastructure(f"The artifact {file.path} does not match its checksum.")
