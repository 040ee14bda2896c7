"""Whatever a released version wrote, this one opens whole. See `releases/record.py`."""

import gzip
import json
import os
import shutil
import tarfile
from contextlib import ExitStack
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from cli.tests.releases import answers
from kernelgate_cli.main import main
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.expectations.read import read_entries
from kernelgate_conformance.report import Report
from kernelgate_conformance.timings import Timings
from kernelgate_service.core.database.base import Base
from kernelgate_service.operations.hosting.opening import opened
from kernelgate_service.repositories.tables import PullRequest
from service.tests.support import ScriptedWorker

RELEASES = sorted((Path(__file__).parent / "releases").glob("[0-9]*"))
WAYS = [
    "in place",
    "into postgres" if os.environ.get("KERNELGATE_TEST_POSTGRES") else "into sqlite",
]
PAGES = ["/", "/runs", "/branches", "/matrix", "/ops/exp", "/flaky", "/skips", "/expectations"]

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda r: r.name, scope="module")


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")


def succeed(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def differences(old, new, place):
    """A later version may add fields. It may not drop or change one."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "(gone)"), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif new != (pytest.approx(old) if isinstance(old, float) else old):
        yield f"{place}: {old!r:.200} became {new!r:.200}"


@pytest.fixture(scope="module", params=WAYS)
def upgraded(request, release, tmp_path_factory):
    """The service, an administrator's client, and what the release itself answered."""
    folder = tmp_path_factory.mktemp("release")
    home = folder / "home"
    unpack(release / "home.tar.xz", home)
    with ExitStack() as stack:
        if request.param != "in place":
            unpack(release / "backup.tar.xz", folder / "backup")
            configuration = (home / "kernelgate.toml").read_text()
            shutil.rmtree(home)
            home.mkdir()
            if request.param == "into postgres":
                url = request.getfixturevalue("postgres").new_database()
                configuration += f'\n[database]\nurl = "{url}"\n'
            (home / "kernelgate.toml").write_text(configuration)
            succeed("restore", folder / "backup", "--home", home)
        succeed("migrate", "--home", home)
        said = json.loads(gzip.decompress((release / "answers.json.gz").read_bytes()))
        service = stack.enter_context(opened(home, migrate=False))
        moment = datetime.fromisoformat(said["at"])
        client = stack.enter_context(answers.administrator_of(service, moment))
        yield service, client, said["answers"]


def test_the_api_still_gives_every_answer(upgraded):
    _, client, said = upgraded
    assert "\x1b[32mbuilt" in "".join(text for key, text in said.items() if key.endswith("/log"))
    changed = [
        line
        for address, old in said.items()
        for line in differences(old, answers.ask(client, address), address)
    ]
    assert changed == []


def test_every_row_loads_with_its_types(upgraded):
    with upgraded[0].database.read() as session:
        rows = [row for each in Base.registry.mappers for row in session.scalars(select(each))]
    pulls = [row for row in rows if isinstance(row, PullRequest)]
    still_current = {p.state: p.inputs.are_for(p.head, p.base) for p in pulls}
    assert still_current == {"open": True, "merged": False}


def test_the_dashboard_shows_it(upgraded):
    _, client, said = upgraded
    runs = said["runs"]["items"]
    failed = [job["id"] for run in runs for job in run["jobs"] if job["verdict"]]
    shown = [*PAGES, "/fleet", *(f"/runs/{run['id']}" for run in runs)]
    shown += [f"/jobs/{job}{tab}" for job in failed for tab in ("", "/tests")]
    assert [page for page in shown if client.get(page).status_code != 200] == []
    assert "运气不好 &lt;b&gt;" in client.get("/runs").text


def test_an_old_job_runs_again_with_its_source_and_its_build(upgraded):
    service, client, said = upgraded
    (run,) = (run for run in said["runs"]["items"] if run["title"] == "Innocent")
    client.post(f"/api/v1/runs/{run['id']}/rerun", params={"job": "unit"}).raise_for_status()
    claimed = ScriptedWorker(service, client, serves=["example"]).claim()
    assert "sh unit.sh" in claimed.assignment.run
    assert service.mirror(run["repository"]).read_file(run["sha"], "answer") == b"41\n"
    (tool,) = (file for file in claimed.assignment.inputs if file.path == "out/tool")
    assert "$GREETING" in claimed.request("GET", f"inputs/{tool.sha256}").text
    claimed.finish("failed").raise_for_status()


def test_the_suites_files_are_read_whole(release):
    stored = json.loads((release / "report.json").read_text())
    report = Report.read(release / "report.json")
    assert list(differences(stored, report.to_dict(), "report")) == []
    assert [find_case(case.id).id for case in report.cases] == [c["id"] for c in stored["cases"]]
    stored = json.loads((release / "timings.json").read_text())
    timings = Timings.parse(json.dumps(stored)).timings
    assert [each.seconds for each in timings] == [each["seconds"] for each in stored["timings"]]
    for name in ("report.json", "timings.json"):
        succeed("compare", release / name, release / name)
    listed = (release / "expectations.yml").read_text().count("- op:")
    assert len(read_entries([release / "expectations.yml"])) == listed > 0
    assert "lint (b) on cpu" in succeed("lint", release)


def test_this_version_has_a_set(release):
    assert (release.parent / version("kernelgate")).is_dir()
