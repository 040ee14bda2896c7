"""The Paddle, Metax and MPS examples' pipelines and worker files, on small repositories.

Only the backend's name and the placeholder addresses are changed, and the suite is kept to one op
for time. The device is the example plugin, on the CPU.
Docker is bubblewrap, and the vendors' listing tools print a fixed table.
"""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from demo.stage import EXAMPLES, files_of
from examples.tests.test_upstream_scenario import Scenario
from github_standin import GitHub
from github_standin.git import Submodule
from service.tests import support
from testservers import wait_for
from workers.tests import test_devices as tables
from workers.tests.bench import Bench, BenchWorker

HERE = Path(__file__).with_name("small_paddle")
MAKE_WHEEL = Path(__file__).with_name("two_repositories") / "make_wheel.py"
PADDLE, PLUGIN, MPS = "PaddlePaddle/Paddle", "PaddlePaddle/PaddleCustomDevice", "fork/Paddle-MPS"
SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/alternatives", "/etc/passwd"]

pytestmark = [
    pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap"),
    pytest.mark.timeout(1500),
]


def on_the_example_device(text):
    return re.sub(r"paddle:(xpu|metax_gpu|mps)\b", "paddle:example", text)


def with_one_op(pipeline):
    """Timing `contiguous` once ended `bench` as a whole."""
    pipeline = re.sub(r"( +)kinds:", r"\1ops: [add]\n\g<0>", pipeline)
    return re.sub("kernelgate (bench|coverage)", r"\g<0> --ops add,contiguous", pipeline)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


@pytest.fixture(scope="module")
def machine(tmp_path_factory, old_tools):
    """What a vendor's machine has: `bin` for its PATH, and `opt`."""
    root = tmp_path_factory.mktemp("machine")
    probe, framework = root / "opt/paddle-probe", old_tools / "framework"
    python, seed = old_tools / "bin/python", root / "image/seed"
    subprocess.run([python, "-m", "venv", seed], check=True)
    script = (HERE / "python3").read_text().replace("@PYTHON@", str(python))
    script = script.replace("@SEED@", str(seed))
    write(root / "image/bin", {"python3": script, "python3.10": script})
    subprocess.run([root / "image/bin/python3", "-m", "venv", probe], check=True)
    site = probe / "lib/python3.10/site-packages"
    write(site, {"a.pth": str(framework), "b.pth": (HERE / "shared/device.pth").read_text()})
    sources, paddle = EXAMPLES / "vendor_plugin/src", framework / "paddle"
    kernels, plugin = root / "opt/prebuilt/kernels.o", site / "device/libpaddle_example.so"
    compiler = ["g++", "-std=c++17", "-fwrapv", "-fPIC", "-isystem", paddle / "include"]
    for made, *arguments in (
        (kernels, "-c", sources / "kernels.cc"),
        (plugin, "-shared", sources / "runtime.cc", kernels, paddle / "libs/libphi_core.so"),
    ):
        made.parent.mkdir()
        subprocess.run([*compiler, *arguments, "-o", made], check=True)

    metax = tables.MX_2_1.replace("2.5.0", "3.0.1")  # The pipeline asks for that driver.
    listings = {"xpu-smi": tables.XPU, "mx-smi": metax, "system_profiler": tables.MAC}
    write(root / "bin", {k: f"#!/bin/sh\ncat <<'.'\n{v}\n.\n" for k, v in listings.items()})
    docker = (HERE / "docker").read_text().replace("/usr/bin/env python3", f"{sys.executable} -S")
    write(root, {"bin/docker": docker, "opt/maca/env.sh": "export MACA_PATH=/opt/maca\n"})
    (root / "SystemVersion.plist").write_bytes(plistlib.dumps({"ProductVersion": "15.1"}))
    pip = {"PIP_FIND_LINKS": f"{old_tools}/wheels", "PIP_INDEX_URL": f"file://{old_tools}/wheels"}
    described = {
        "image": {path: path for path in [*SYSTEM, str(old_tools), f"{root}/image"]}
        | {f"/opt/{name}": f"{root}/opt/{name}" for name in ("maca", "prebuilt")}
        | {"/opt/framework": str(framework)},
        "env": {"PATH": f"{root}/image/bin:{old_tools}/bin:/usr/bin:/bin"}
        | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        | pip,
        "folders": {"/opt/paddle-probe": str(probe)},
        "devices": dict.fromkeys(["/dev/xpuctrl", "/dev/xpu0", "/dev/xpu1", "/dev/dri"])
        | {"/dev/mxcd": "video"},  # With the group that may open it.
    }
    write(root, {"bin/machine.json": json.dumps(described)})
    write(root, {"pip.conf": f"[global]\nno-index = true\nfind-links = {old_tools}/wheels\n"})
    return root


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """A package index with a released framework."""
    root = tmp_path_factory.mktemp("index")
    write(root, {"framework.pth": "/opt/framework\n"})
    making = [sys.executable, MAKE_WHEEL, "paddlepaddle", "3.3.1", "framework.pth"]
    subprocess.run(making, cwd=root, check=True)
    (root / "dist").rename(root / "paddlepaddle")
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with GitHub(tmp_path_factory.mktemp("github")) as github:
        github.install_app()
        library = github.create_repository("third/library", {"VERSION": "0.0.3\n"})
        library.tag("third", "v0.0.3")
        pinned = library.push("third", {"VERSION": "0.0.2\n"})
        shared = {k.removesuffix(".in"): v for k, v in files_of(HERE / "shared").items()} | {
            **{f"src/{k}": v for k, v in files_of(EXAMPLES / "vendor_plugin/src").items()},
            "make_wheel.py": MAKE_WHEEL.read_text(),
            ".gitmodules": '[submodule "l"]\npath = third_party/library\n'
            "url = ../../third/library.git\n",
            "third_party/library": Submodule(pinned),
        }
        for name, example, shape in (
            (PADDLE, "paddle", "framework"),
            (PLUGIN, "metax", "plugin"),
            (MPS, "mps", "framework"),
        ):
            pipeline = {
                path: with_one_op(on_the_example_device(text))
                for path, text in files_of(EXAMPLES / example).items()
                if path.endswith(".yml")
            }
            files = shared | files_of(HERE / shape) | pipeline
            github.create_repository(name, files, writers=["maria"], default_branch="develop")
        secret = "import os\ndef test_secret(): assert os.environ['MODEL_STORE_TOKEN'] == 'a-token'"
        github.create_repository(
            "example/metax-private-tests", {"test_it.py": secret}, private=True
        )
        yield github


@pytest.fixture(scope="module")
def scenario(tmp_path_factory, github, index):
    settings = tomllib.loads((EXAMPLES / "paddle/kernelgate.toml").read_text())
    settings |= {"server": {}, "github": github.credentials(), "fleet": {"lease_seconds": 600}}
    settings["indexes"]["releases"]["url"] = index
    settings["repositories"].append({"name": MPS})
    for listed in settings["repositories"]:
        listed["clone_url"] = github.repositories[listed["name"].lower()].clone_url
    with Bench(tmp_path_factory.mktemp("bench"), **settings) as bench:
        support.run_tasks(bench.service, "github-reconcile")
        bench.run_all_tasks()
        github.webhooks.send_to(f"{bench.url}/webhooks/github")
        scenario = Scenario(bench, github, None)
        scenario.http.headers["Authorization"] = f"Bearer {bench.service.admin_token}"
        yield scenario


@pytest.fixture
def attach(scenario, machine):
    """Starts a worker from one of the shipped files, until the test ends."""
    started = []

    def start(file, pool, edit=str, beside=None, prefix=()):
        text = edit(on_the_example_device((EXAMPLES / file).read_text()))
        env = {"PATH": f"{machine}/bin:{os.environ['PATH']}"}
        worker = BenchWorker(scenario.bench, "devices", serves=[pool], env=env, prefix=prefix)
        started.append(worker)
        write(worker.folder, {"worker.toml": text, **(beside or {})})
        worker.start()
        wait_for(lambda: worker.cards() or worker.process.poll(), f"{file} to report", 300)
        assert [card["problem"] for card in worker.cards().values()][:1] == [""], worker.output

    yield start
    for worker in started:
        worker.close()


def passed(scenario, repository, **query):
    """The names of the newest run's jobs that ran. All must have passed."""
    run, jobs = scenario.finished(repository, **query)
    ran = [job for job in support.load(scenario.bench.service, run["id"]).jobs if job.attempts]
    for job in ran:
        log = scenario.bench.log(job.attempts[-1])
        assert job.state == "passed", f"{job.name}: {job.detail}\n{log}"
        assert not job.plan.conform or re.search(r"paddle:example: \d{2,} passed", log), log
    assert {job["state"] for job in jobs.values()} <= {"passed", "skipped"}, jobs
    assert run["state"] == "passed", run
    return {job.name for job in ran}


def test_paddle_and_then_metax(scenario, github, attach, s3_server):
    s3_server.client.create_bucket(Bucket="wheels")
    s3_server.client.create_bucket(Bucket="paddle-metax")
    keys = {"id": s3_server.access_key, "key": s3_server.secret_key}
    attach("../deploy/worker-docker.toml", "cpu", lambda text: f'devices.discover = "none"\n{text}')
    attach("paddle/workers/xpu-build.toml", "xpu-build")
    attach("paddle/workers/xpu.toml", "xpu")
    attach("paddle/workers/xpu.toml", "xpu", lambda text: text.replace('"xpu3"', '"xpu2"'))
    attach("metax/workers/metax.toml", "metax", beside={"model-store.token": "a-token"})
    attach(
        "metax/workers/metax-publish.toml",
        "metax-publish",
        lambda text: re.sub(r"https://s3\.example\.\w+", s3_server.url, text),
        {f"{store}.{k}": v for store in ("public", "mirror") for k, v in keys.items()},
    )
    paddle, plugin = (github.repositories[name.lower()] for name in (PADDLE, PLUGIN))

    paddle.push("maria", {"paddle/phi/kernels/xpu/add.cc": ""})
    builds = ("ON", "OFF")
    assert passed(scenario, paddle, event="push") == {
        *("style", "wheel", "api-benchmark", "metax-ops"),
        *(f"xpu-{job} ({build})" for job in ("build", "unit", "cards") for build in builds),
        *(f"xpu-ops ({build}, {chip})" for build in builds for chip in ("xpu2", "xpu3")),
    }

    scenario.http.post("runs", json={"repository": PLUGIN, "ref": "develop"}).raise_for_status()
    nightly = {"build", "unit", "ops", "private", "publish-nightly"}
    assert passed(scenario, plugin, event="manual") == nightly
    plugin.tag("maria", "v3.3.1")
    assert passed(scenario, plugin, event="tag") == {"release", "publish-release"}
    published = s3_server.client.list_objects_v2(Bucket="paddle-metax")["Contents"]
    assert [each["Key"].partition("/")[0] for each in published] == ["nightly", "v3.3.1"]


def test_mps(scenario, github, attach, machine, old_tools):
    """A Mac has no wrapper, so here the whole worker is inside bubblewrap."""
    own = {"/opt", "/proc"}
    mac = ["bwrap", "--die-with-parent", "--proc", "/proc"]
    for outside, inside in (
        *((path, path) for path in Path("/").iterdir() if str(path) not in own),
        *((path, path) for path in Path("/opt").glob("*")),
        (old_tools / "framework", "/opt/framework"),
        (machine / "opt/paddle-probe", "/opt/paddle-probe"),
        (machine / "opt/prebuilt", "/opt/prebuilt"),
        (machine / "SystemVersion.plist", "/System/Library/CoreServices/SystemVersion.plist"),
    ):
        mac += ["--dev-bind-try", outside, inside]
    mac += ["--setenv", "PATH", f"{machine}/bin:{machine}/image/bin:{old_tools}/bin:/usr/bin:/bin"]
    offline = f'env.PIP_CONFIG_FILE = "{machine}/pip.conf"\n'
    attach("mps/workers/mps.toml", "mps", lambda text: offline + text, prefix=mac)

    fork = github.repositories[MPS.lower()]
    kernel, body = (
        "paddle/phi/kernels/mps/add_kernel.mm",
        "# Description\nA\n# Precision change\nno",
    )
    pull = fork.open_pull_request("maria", "Add add", {kernel: ""}, body=body)
    assert passed(scenario, fork, pr=pull.number) == {"build", "unit", "ops", "registry"}
    wait_for(lambda: pull.checks()["kernelgate"].state == "success", "a green check")
