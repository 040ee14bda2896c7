"""The service on git 2.25, as Ubuntu 20.04 has it."""

import os
import shutil

import pytest

from kernelgate_service.core.git import diffs, upkeep
from service.tests.gate.scenario import NAME, summary


@pytest.fixture
def configured(github, repository):
    """It is private, and is fetched over HTTP with the service's credential."""
    repository.private = True
    return {"clone_url": f"{github.url}/{NAME}.git"}


def test_a_private_repositorys_pull_request_is_merged_and_judged(
    gate, old_tools, tmp_path, monkeypatch
):
    """The stand-in names its repository with an option, and so keeps the machine's own git."""
    git, noted = tmp_path / "bin/git", tmp_path / "calls"
    git.parent.mkdir()
    git.write_text(f"""#!/bin/sh
        case $1 in --git-dir=*|http-backend) exec {shutil.which("git")} "$@";; esac
        echo $1 >> {noted}; exec {old_tools}/bin/git "$@"
    """)
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{git.parent}:{os.environ['PATH']}")
    gate.repository.tag("wei", "v1")
    with gate.github.webhooks.held() as held:
        pull = gate.open()
        base = gate.repository.push("wei", {"other.c": "moved on\n"})
    gate.github.webhooks.deliver(held[0])
    gate.settle()
    claimed = gate.worker.claim()
    assert claimed.assignment.refs.keys() == {"refs/remotes/origin/develop", "refs/tags/v1"}
    claimed.finish()
    gate.work()
    assert summary(pull) == "success"

    mirror, merge = gate.service.mirror(NAME), claimed.assignment.commit
    upkeep.collect_garbage(mirror.path, force=True)
    assert diffs.added_lines(mirror, base, merge) == {"kernel.c": {1: "changed by #1"}}
    assert mirror.read_file(merge, "other.c") == b"moved on\n"
    assert "fetch" in noted.read_text().split()
