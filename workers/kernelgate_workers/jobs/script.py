"""The scripts that start a job.

A job's variables are set by a script *inside* its wrapper. Set outside, one such as
`LD_LIBRARY_PATH=build` would load the pull request's code into the sandbox tool itself. Paths are
relative to the workspace, so a wrapper may mount the job's folder anywhere.
"""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelgate_workers.config import VARIABLE_NAME, JobSettings
from kernelgate_workers.errors import JobFailure
from kernelgate_workers.jobs.caches import REFERENCES
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.protocol.messages import Assignment, Conform, CTest

START = ["/bin/sh", "../control/start.sh"]
# Appears in the control folder once the wrapper has let the job begin, with the workspace's path.
STARTED = "started"
NO_SUITE = 78
CONFORMANCE_REPORT = "conformance.json"
CTEST_REPORT = "ctest/report.xml"

_CONTROL = '"$KERNELGATE_WORKSPACE"/../control'
_PREAMBLE = f"""\
printf %s "$PWD" > ../control/{STARTED}
kernelgate_shell=$(command -v bash || echo /bin/sh)
export KERNELGATE_WORKSPACE="$PWD" HOME="${{PWD%/*}}/home"
# A socket's path is limited to about 100 bytes, and programs put sockets in TMPDIR.
[ ${{#PWD}} -gt 70 ] || export TMPDIR="${{PWD%/*}}/tmp"
"""


def write_scripts(
    job: Assignment,
    folder: JobFolder,
    settings: JobSettings,
    variables: dict[str, str],
    required_path: str = "",
) -> None:
    """With a `required_path`, the job ends at once unless its workspace is there."""
    start = []
    if required_path:
        start.append(f'[ "$PWD" = {shlex.quote(required_path)} ] || exit 1')
    if job.constraints:
        _write(folder.control / "constraints.txt", job.constraints)
        for tool in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
            start.append(f'export {tool}="${{{tool}:+${tool} }}"{_CONTROL}/constraints.txt')
    start += _test_selection(job, folder)
    if job.conform:
        start.append(f'export KERNELGATE_CACHE="$KERNELGATE_WORKSPACE"/../home/{REFERENCES}')
    if not settings.suite_command:  # For an image that has none.
        start.append(f'export PATH="$PATH":{_CONTROL}/bin')
    start.append('exec "$kernelgate_shell" -e ../control/job.sh')
    (folder.control / "bin").mkdir()
    _write(folder.control / "bin/kernelgate", ["#!/bin/sh", f'exec {_kernelgate(settings)} "$@"'])
    (folder.control / "bin/kernelgate").chmod(0o755)
    checks = []
    if job.conform and settings.wrapper:
        checks = [f"{_kernelgate(settings)} --version >/dev/null || exit {NO_SUITE}"]
    write_start(folder, variables, start, checks)
    command = _suite_command(job, job.conform, folder, settings) if job.conform else job.run
    if job.ctest:
        command = _ctest_command(job.ctest, folder.control / "ctest")
    # macOS drops these each time that one of its own shells starts.
    again = [_export(name, text) for name, text in variables.items() if name.startswith("DYLD_")]
    _write(folder.control / "job.sh", [*again, job.setup or "", command or ""])


def write_start(
    folder: JobFolder, variables: dict[str, str], lines: list[str], checks: Sequence[str] = ()
) -> None:
    """`checks` come before the job counts as started, so their failure is the machine's."""
    exports = (_export(name, value) for name, value in variables.items())
    _write(folder.control / "start.sh", [*checks, _PREAMBLE, *exports, *lines])


def _kernelgate(settings: JobSettings) -> str:
    # With either option, a `kernelgate_cli` folder in the pull request does not become the judge.
    # An image's PYTHONPATH is for another Python, so -I ignores that too.
    own = [sys.executable, "-I" if settings.images else "-P", "-m", "kernelgate_cli"]
    return shlex.join(settings.suite_command or own)


def _write(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", "surrogateescape")


def _export(name: str, value: str) -> str:
    if not re.fullmatch(VARIABLE_NAME, name):
        raise JobFailure(f"{name!r} cannot name an environment variable.")
    return f"export {name}={shlex.quote(value.replace(chr(0), ''))}"


def _test_selection(job: Assignment, folder: JobFolder) -> list[str]:
    lines = []
    for name, tests in (("only", job.only_tests), ("excluded", job.excluded_tests or None)):
        if tests is not None:
            _write(folder.control / f"{name}-tests", tests)
            lines.append(f"export KERNELGATE_{name.upper()}_TESTS={_CONTROL}/{name}-tests")
    if lines and not (job.conform or job.ctest):
        plugin = Path(__file__).with_name("pytest_selection.py")
        _install_pytest_plugin(folder.control / "python", plugin, "kernelgate_selection")
        lines.append(f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{_CONTROL}/python')
    return lines


def _install_pytest_plugin(site: Path, source: Path, name: str) -> None:
    """As an entry point: a job that resets PYTHONPATH then runs every test and does not break."""
    about = site / f"{name}-1.dist-info"
    about.mkdir(parents=True)
    _write(about / "METADATA", ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1"])
    _write(about / "entry_points.txt", ["[pytest11]", f"{name}={name}"])
    shutil.copyfile(source, site / f"{name}.py")


def _ctest_command(ctest: CTest, folder: Path) -> str:
    programs = Path(__file__).with_name("ctest")
    _install_pytest_plugin(folder / "site", programs / "inner.py", "kernelgate_ctest")
    shutil.copyfile(programs / "inner.py", folder / "site" / "sitecustomize.py")
    for name in ("driver.py", "launcher.py"):
        shutil.copyfile(programs / name, folder / name)
    _write(folder / "options.json", [json.dumps(ctest.model_dump())])
    return f'cd "$KERNELGATE_WORKSPACE"; python3 -I -S {_CONTROL}/ctest/driver.py'


def _suite_command(
    job: Assignment, conform: Conform, folder: JobFolder, settings: JobSettings
) -> str:
    if settings.images and not (conform.python or settings.suite_command):
        conform = conform.model_copy(update={"python": "python3"})  # The image's has the framework.
    words = [f"{_kernelgate(settings)} conform", f"--json={_CONTROL}/{CONFORMANCE_REPORT}"]
    for option, value in conform.model_dump(exclude={"expectations"}).items():
        text = ",".join(value) if isinstance(value, list) else value
        if text not in (None, ""):
            words.append(shlex.quote(f"--{option}={text}"))
    if job.only_tests is not None:
        words.append('--cases-from="$KERNELGATE_ONLY_TESTS"')
    if job.excluded_tests:
        words.append('--exclude-from="$KERNELGATE_EXCLUDED_TESTS"')
    if conform.expectations:
        words += _expectations(conform.expectations, job, folder)
    return " ".join(words)


def _expectations(path: str, job: Assignment, folder: JobFolder) -> list[str]:
    trusted = job.expectations_folder
    if job.expectations is not None:
        trusted = {f"{Path(path).stem}.yml": job.expectations}
    if not trusted:
        return ["--expectations=shipped"] if path == "shipped" else []
    (folder.control / "expectations").mkdir()
    for name, text in trusted.items():
        (folder.control / "expectations" / name).write_text(text, "utf-8")
    return [
        f"--expectations={_CONTROL}/expectations",
        f'--tightened-by="$KERNELGATE_WORKSPACE"/{shlex.quote(path)}',
    ]
