"""Running a job's builds and then the job, with the scripts that a worker would write."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import click

from kernelgate_cli import checkouts
from kernelgate_cli.errors import CannotRun
from kernelgate_cli.reproducing import sources
from kernelgate_cli.reproducing.remote import RemoteJob
from kernelgate_service.web.api.reproduction_format import Reproduction
from kernelgate_workers import disk
from kernelgate_workers.config import JobSettings
from kernelgate_workers.environment import base_environment
from kernelgate_workers.errors import EndedEarly
from kernelgate_workers.jobs import script
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.protocol.messages import Assignment

Options = Mapping[str, str | float | None]  # Those of `kernelgate repro` that the case takes.

_SETTINGS = JobSettings(pass_env=["*"])
_CONTROL = '"$KERNELGATE_WORKSPACE"/../control'
_STDERR = 2


def reproduce(
    remote: RemoteJob, case: str | None, options: Options, *, run: bool, working_tree: bool
) -> int:
    """The exit code: 1 where the failure showed."""
    found = remote.reproduction(case)
    if not (run or found.scripted):
        raise CannotRun("there is no script for this, so it needs --run")
    given = [name for name, value in options.items() if value not in (None, 0)]
    if given and not found.scripted:
        raise CannotRun(f"--{given[0].replace('_', '-')} is only for a case that has a script")
    with tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as scratch:
        folder = JobFolder(Path(scratch, "job").resolve())
        folder.create()
        try:
            _fill(remote, found, folder.workspace, Path(scratch), working_tree)
            for build in found.builds:
                # One with tests may have failed them, been excused, and still made its files.
                if (code := _run(build, folder, _STDERR)) and not (build.reports or build.ctest):
                    raise CannotRun(
                        f"{build.job} exited with {code}, so {found.job.job} was not run"
                    )
            if found.scripted and case:
                return _run_case(found.job, folder, case, options, run)
            return _run_job(found.job, folder)
        except EndedEarly as error:
            raise CannotRun(str(error)) from None


def _fill(
    remote: RemoteJob, found: Reproduction, workspace: Path, scratch: Path, working_tree: bool
) -> None:
    own, *upstreams = found.sources
    checkout = checkouts.top_of(Path.cwd())
    if working_tree:
        if checkout is None:
            raise CannotRun("--working-tree needs a git checkout")
        own = own.model_copy(update={"commit": checkouts.working_tree(checkout), "merges": []})
    _say(f"{own.repository} at {'your working tree' if working_tree else own.commit[:12]}")
    sources.check_out(own, workspace, scratch, checkout)
    for source in upstreams:
        _say(f"{source.repository} at {source.commit[:12]}, in {source.path}")
        target = disk.make_parents(workspace, source.path)
        disk.remove(target)
        sources.check_out(source, target, scratch, None)
    for file in found.downloads:
        remote.download(file, workspace)


def _run_case(job: Assignment, folder: JobFolder, case: str, options: Options, run: bool) -> int:
    assert job.conform
    chosen = job.conform.model_dump(include={"backend", "python", "calls", "variant"})
    chosen |= {name: value for name, value in options.items() if value is not None}
    words = [
        f"--{key.replace('_', '-')}={value}" for key, value in chosen.items() if value is not None
    ]
    program = [sys.executable, "-P", "-m", "kernelgate_cli", "repro", *["--run"] * run]
    command = shlex.join([*program, *words, "--", case]) + ("" if run else f" >{_CONTROL}/repro.py")
    # The mark tells a defect from a set-up that failed with the same exit code.
    alone = job.model_copy(update={"conform": None, "run": f": >{_CONTROL}/reached\n{command}"})
    code = _run(alone, folder, None if run else _STDERR)
    if not (folder.control / "reached").exists():
        raise CannotRun(f"the set-up of {job.job} exited with {code}, so the case was not run")
    if not (run or code):
        click.echo((folder.control / "repro.py").read_bytes(), nl=False)
    return code if code in (0, 1) else 2


def _run_job(job: Assignment, folder: JobFolder) -> int:
    code = _run(job, folder, None)
    _say(f"{job.job} exited with {code}")
    return 2 if job.conform and code not in (0, 1) else int(code != 0)


def _run(job: Assignment, folder: JobFolder, output: int | None) -> int:
    _say(f"running {job.job}, a job of the pool {job.pool}")
    if job.image:
        _say(f"there it runs in the image {job.image}, and here it does not")
    if unset := [name for name in job.secrets if name not in os.environ]:
        _say(f"secrets stay on the worker; if it needs them, set {', '.join(unset)} yourself")
    disk.remove(folder.control)
    folder.control.mkdir()
    variables = {"CI": "true", "PYTHONUNBUFFERED": "1", **job.env}
    script.write_scripts(job, folder, _SETTINGS, variables)
    return subprocess.run(
        script.START,
        cwd=folder.workspace,
        env=base_environment(_SETTINGS),
        stdin=subprocess.DEVNULL,
        stdout=output,
        check=False,
    ).returncode


def _say(text: str) -> None:
    click.secho(f"kernelgate: {text}", err=True, bold=True)
