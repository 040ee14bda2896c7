"""A framework breaks its plugin overnight.

Git, the service, a worker process, the compiler, Paddle, the suite, S3 and pip are real. GitHub is
the stand-in, and the nights pass by moving the service's clock.
"""

import importlib.util
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from demo.stage import EXAMPLES, files_of
from github_standin import GitHub
from kernelgate_service.gate import schedules
from service.tests import support
from testservers import wait_for
from workers.tests.bench import Bench

HERE = Path(__file__).with_name("two_repositories")
HEADER = "framework/arithmetic.h"
SOUND = (HERE / "framework" / HEADER).read_text()
BROKEN = SOUND.replace("rest + divisor", "rest")
WORKER = """
devices.discover = "none"
env.OBJECTS = "{objects}"
[stores]
wheels = {{bucket = "wheels", {store}}}
mirror = {{bucket = "wheels", prefix = "mirror/", {store}}}
"""

pytestmark = [
    pytest.mark.skipif(not importlib.util.find_spec("paddle"), reason="Paddle is not installed"),
    pytest.mark.timeout(1200),
]


class Scenario:
    def __init__(self, bench, github, clock):
        self.bench, self.github, self.clock = bench, github, clock
        self.http = bench.enter_context(httpx.Client(base_url=f"{bench.url}/api/v1/"))

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def runs(self, repository, **query):
        return self.get("runs", repository=repository.name, **query)["items"]

    def finished(self, repository, count=1, **query):
        """The newest run, once there are `count`, and its jobs by name."""

        def ended():
            runs = self.runs(repository, **query)
            return len(runs) >= count and runs[0]["finished_at"] and runs[0]

        run = self.get(f"runs/{wait_for(ended, f'{repository.name} {query}', 600)['id']}")
        return run, {job["name"]: job for job in run["jobs"]}

    def notes(self, run, job):
        jobs = self.get(f"runs/{run['id']}/failures")["items"]
        return next(each["notes"] for each in jobs if each["job"] == job)

    def night(self, *repositories):
        """Each one's schedule fires once the one before has finished."""
        self.clock.advance(days=1)
        self.github.advance(86400)
        for repository in repositories:
            count = len(self.runs(repository, event="schedule")) + 1
            schedules.Schedules(self.bench.service).fire_due_of(repository.name)
            ended = self.finished(repository, count, event="schedule")
        return ended


@pytest.fixture
def s3(s3_server):
    s3_server.client.create_bucket(Bucket="wheels")
    return s3_server


@pytest.fixture
def github(tmp_path):
    shared = {"make_wheel.py": (HERE / "make_wheel.py").read_text()}
    plugin = files_of(EXAMPLES / "vendor_plugin") | files_of(HERE / "plugin") | shared
    own = "return (rest < 0) != (y < 0) ? rest + y : rest;"
    kernels = plugin["src/kernels.cc"].replace(own, "return framework::WithSignOf(y, rest);")
    plugin["src/kernels.cc"] = (
        "namespace framework { template <class T> T WithSignOf(T, T); }\n" + kernels
    )
    with GitHub(tmp_path / "github") as github:
        github.install_app()
        framework = files_of(HERE / "framework") | shared
        github.create_repository("example/framework", framework, writers=["wei"])
        github.create_repository("example/plugin", plugin, writers=["maria"])
        yield github


@pytest.fixture
def scenario(tmp_path, github, s3, monkeypatch):
    clock = support.Clock()
    monkeypatch.setattr("kernelgate_service.core.clock.now", clock.now)
    listed = [{"name": r.name, "clone_url": r.clone_url} for r in github.repositories.values()]
    settings = {"github": github.credentials(), "repositories": listed}
    with Bench(tmp_path, fleet={"lease_seconds": 10**6}, **settings) as bench:
        store = f'endpoint_url = "{s3.url}", tags = ["v*"], '
        store += 'access_key.env = "ACCESS", secret_key.env = "SECRET"'
        keys = {"ACCESS": s3.access_key, "SECRET": s3.secret_key}
        config = WORKER.format(store=store, objects=tmp_path / "objects")
        worker = bench.worker(config, serves=["cpu", "example"], env=keys)
        wait_for(worker.cards, "the worker")
        support.run_tasks(bench.service, "schedules", "github-reconcile")
        bench.run_all_tasks()
        github.webhooks.send_to(f"{bench.url}/webhooks/github")
        yield Scenario(bench, github, clock)


def test_an_upstream_commit_breaks_the_plugin_overnight(scenario, github, s3, tmp_path):
    framework, plugin = github.repositories.values()
    run, jobs = scenario.night(framework, plugin)
    assert run["state"] == "passed", jobs

    # The framework gets two commits, and the first is wrong. Only the second gets a wheel.
    culprit = framework.push("wei", {HEADER: BROKEN}, message="Simplify WithSignOf")
    tip = framework.push("wei", {"README.md": "A framework.\n"})
    run, jobs = scenario.night(framework, plugin)
    assert (jobs["ops"]["state"], jobs["ops"]["verdict"]) == ("failed", "upstream"), jobs
    assert run["inputs"][0]["commit"] == tip
    named = f"The first bad commit is {culprit[:7]} of example/framework."
    assert wait_for(lambda: scenario.notes(run, "ops"), "bisection", 600) == [named]
    wait_for(lambda: named in plugin.checks(run["sha"])["kernelgate / ops"].text, "the check")

    innocent = plugin.open_pull_request("maria", "Say more", {"README.md": "A plugin.\n"})
    run, jobs = scenario.finished(plugin, pr=innocent.number)
    assert (jobs["ops"]["verdict"], jobs["ops"]["excused"]) == ("pre-existing", True), jobs
    assert named in jobs["ops"]["detail"]
    assert jobs["publish"]["state"] == "skipped"
    wait_for(lambda: innocent.checks()["kernelgate"].state == "success", "a green check")

    # The fix builds the plugin before it merges.
    fix = framework.open_pull_request("wei", "Restore the sign", {HEADER: SOUND})
    run, jobs = scenario.finished(framework, pr=fix.number)
    assert jobs["plugin"]["state"] == "passed", jobs
    fixed = fix.merge("wei")
    scenario.night(framework)

    plugin.tag("maria", "v1.0")
    run, jobs = scenario.finished(plugin, event="tag")
    assert (run["state"], run["inputs"][0]["commit"]) == ("passed", fixed), jobs
    index = f"{scenario.bench.url}/wheels/example/plugin/simple/"
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--disable-pip-version-check"]
    pip += ["--no-cache-dir", "--target", tmp_path / "site", "--index-url", index, "example-plugin"]
    subprocess.run(pip, check=True, env=os.environ | {"PIP_CONFIG_FILE": os.devnull})
    installed = (tmp_path / "site/libpaddle_example.so").read_bytes()
    for store in ("", "mirror/"):
        key = f"{store}v1.0/example_plugin-1.0-py3-none-any.whl"
        s3.client.download_file("wheels", key, tmp_path / "published.whl")
        assert zipfile.ZipFile(tmp_path / "published.whl").read("libpaddle_example.so") == installed
    assert b"InitPlugin" in installed
