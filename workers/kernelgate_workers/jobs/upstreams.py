"""Checking out other repositories' commits inside a job's workspace."""

import os
from dataclasses import replace

from kernelgate_workers import disk
from kernelgate_workers.jobs import git
from kernelgate_workers.jobs.checkout import Checkout
from kernelgate_workers.jobs.folder import JobFolder


def place_upstreams(own: Checkout, folder: JobFolder) -> None:
    for upstream in own.assignment.upstreams:
        own.say(f"input {upstream.name}: {upstream.repository} at {upstream.commit[:12]}")
        target = disk.make_parents(folder.workspace, upstream.path)
        disk.remove(target)
        target.mkdir()
        # Every job of the repository can read its mirrors, so a private one's go with the job.
        mirrors = folder.root if upstream.private else own.mirrors
        theirs = upstream.model_dump(include={"repository", "clone_url", "commit", "refs"})
        replace(
            own,
            assignment=own.assignment.model_copy(update=theirs),
            mirrors=mirrors / "upstreams" / git.folder_name(upstream.repository),
            route=f"upstreams/{upstream.name}",
            kept=None,
        ).into(target)
        if upstream.private:  # A wrapper mounts the job's folder at another path.
            alternates = target / ".git/objects/info/alternates"
            objects = alternates.read_text().strip()
            alternates.write_text(f"{os.path.relpath(objects, alternates.parents[1])}\n")
