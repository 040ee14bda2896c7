"""Runs this version, and keeps what it wrote for later versions' tests. It needs MLX.

PYTHONPATH=examples python -m cli.tests.releases.record [NAME]

The set is named for the version, unless NAME tells it from an earlier set of that version.
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from cli.tests.releases import answers
from demo.stage import AUTHOR, MAINTAINER, files_of, staged
from kernelgate_service.core import clock
from kernelgate_service.operations.backup import back_up
from kernelgate_service.operations.hosting.opening import opened

HERE = Path(__file__).parent
_KEPT_OF_A_HOME = ["kernelgate.toml", "kernelgate.db", "blobs", "logs", "mirrors"]
_CONFIGURATION = """\
[local]
pools = ["example", "cpu"]

[[repositories]]
name = "example/frameworks"
clone_url = "frameworks.git"

[[access.vendors]]
name = "Example"
pools = ["example"]
"""


def main(name=None):
    target = HERE / (name or version("kernelgate"))
    if target.exists():
        sys.exit(f"{target} exists. A set is never made again: raise the version first.")
    with tempfile.TemporaryDirectory(prefix="kernelgate-") as scratch:
        folder, kept = Path(scratch), Path(scratch) / "kept"
        with staged(folder) as stage:
            _make_history(stage)
        _keep_home(stage.home, kept)
        _keep_suite_files(kept)
        _forget_origins(kept)
        _refuse_private_text(kept, scratch, stage.plugin.github)
        for whole in ("home", "backup"):
            _pack(kept / whole)
        shutil.copytree(kept, target)
    print(f"Wrote {target}.")


def _make_history(stage):
    repository = stage.frameworks
    stage.watch(repository, repository.push(MAINTAINER, files_of(HERE / "project")))
    stage.watch(repository, repository.push(MAINTAINER, {"NEWS.md": "1"}, branch="release/1"))

    flaky = repository.open_pull_request(AUTHOR, "运气不好 <b>", {"unlucky": "", "NOTE.md": ""})
    stage.watch(repository, flaky.head)
    flaky.comment(MAINTAINER, "/quarantine unit::timing It depends on the load")
    stage.until("the quarantine", lambda: stage.api("quarantines")["items"])

    wrong = repository.open_pull_request(AUTHOR, "Change the answer", {"answer": "41\n"})
    stage.watch(repository, wrong.head)
    wrong.comment(AUTHOR, "/re-run all-failed")
    stage.watch(repository, wrong.head, lambda run: any(j["attempt"] > 1 for j in run["jobs"]))
    wrong.label(MAINTAINER, "skip-ci: unit")
    stage.watch(repository, wrong.head, lambda run: any(j["skipped_by"] for j in run["jobs"]))
    # A commit with no run of its own gives bisection something to search.
    unrun = ("refs/heads/main", repository.branches["main"], {"c": ""}, MAINTAINER, "Tidy")
    repository.branches["main"] = repository.git.commit(*unrun)
    stage.watch(repository, wrong.merge(MAINTAINER))
    stage.until("the culprit", lambda: any(b["culprit"] for b in stage.api("branches")["broken"]))
    stage.watch(repository, repository.open_pull_request(AUTHOR, "Innocent", {"a": ""}).head)

    held = repository.open_pull_request("stranger", "From outside", {"b": ""})
    stage.until("the held run", lambda: stage.run_of(repository, held.head))
    stage.until("the expectations' ages", lambda: stage.api("expectations")["items"])
    stage.until("idle pools", lambda: not any(map(_is_busy, stage.api("overview")["queues"])))


def _is_busy(queue):
    return queue["running"] or queue["queued"]


def _keep_home(source, kept):
    (source / "kernelgate.toml").write_text(_CONFIGURATION)
    with closing(sqlite3.connect(source / "kernelgate.db", isolation_level=None)) as database:
        database.execute("UPDATE pools SET broker_password = 'removed'")
        database.execute("VACUUM")
    moment = clock.now()
    with opened(source, migrate=False) as service:
        back_up(service, kept / "backup")
        with answers.administrator_of(service, moment) as client:
            said = {"at": moment.isoformat(), "answers": answers.everything(client)}
    (kept / "answers.json.gz").write_bytes(gzip.compress(json.dumps(said, indent=1).encode()))
    for name in _KEPT_OF_A_HOME:
        (kept / "home").mkdir(exist_ok=True)
        shutil.move(source / name, kept / "home")


def _keep_suite_files(kept):
    for name in (".kernelgate.yml", "expectations.yml"):
        shutil.copy(HERE / "project" / name, kept)
    selection = ["--backend", "mlx:cpu", "--ops", "abs,exp,leaky_relu", "--dtypes", "float32"]
    updating = ["--expectations", "expectations.yml", "--update-expectations"]
    for arguments in (
        ["conform", "--depth", "quick", "--jobs", "1", *updating, "--json", "report.json"],
        ["bench", "--rounds", "2", "--json", "timings.json"],
    ):
        command = [sys.executable, "-m", "kernelgate_cli", *arguments, *selection]
        subprocess.run(command, cwd=kept, check=True)


def _forget_origins(kept):
    for mirror in kept.glob("*/mirrors/*.git"):
        (mirror / "FETCH_HEAD").unlink(missing_ok=True)
        shutil.rmtree(mirror / "hooks", ignore_errors=True)
        forget = ["git", "config", "--file", mirror / "config", "--remove-section", "remote.origin"]
        subprocess.run(forget, capture_output=True, check=False)


def _refuse_private_text(kept, scratch, github):
    private = [scratch, str(Path.home()), sys.prefix, str(HERE.parents[2]), "PRIVATE KEY", "kgw_"]
    private += [github.webhooks.secret, *github.tokens]
    for file in filter(Path.is_file, kept.rglob("*")):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        if found := [text for text in private if text.encode() in content]:
            sys.exit(f"{file.relative_to(kept)} holds {found}")


def _pack(folder):
    def ownerless(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(folder.with_suffix(".tar.xz"), "w:xz") as archive:
        archive.add(folder, ".", filter=ownerless)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
