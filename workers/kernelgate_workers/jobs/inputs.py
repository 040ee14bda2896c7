"""Placing the artifacts of a job's needs in its workspace."""

import hashlib
import os
import time
from functools import partial
from pathlib import Path

from kernelgate_workers import disk
from kernelgate_workers.errors import Infrastructure
from kernelgate_workers.jobs import trees
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.jobs.lease import Lease
from kernelgate_workers.protocol.messages import TREES, Assignment, Upload


def place_trees(lease: Lease, job: Assignment, folder: JobFolder) -> set[str]:
    """Returns the paths at which the workspace was when they were made."""
    archive, paths = folder.root / "trees.tar.gz", set()
    for file in job.inputs:
        if file.path.startswith(TREES):
            lease.insist(partial(_download, lease, file, archive), lease.check)
            paths.add(trees.unpack(job, archive, folder.workspace, lease.check))
            archive.unlink()
    return paths


def place_inputs(lease: Lease, inputs: list[Upload], workspace: Path) -> None:
    # One time for all, later than the checkout's, so that `make` finds nothing out of date.
    now = time.time()
    for file in inputs:
        if file.path.startswith(TREES):
            continue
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
