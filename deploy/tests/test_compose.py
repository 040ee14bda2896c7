import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from deploy.tests.stack import Stack
from service.tests.support import Repo
from testservers import find_program, wait_for

ROOT = Path(__file__).parents[2]
PASSWORDS = {name: secrets.token_hex(12) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")}

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")


def config(env, *options):
    command = ["docker-compose", "--env-file", os.devnull, *options, "config", "--format", "json"]
    env = {"PATH": os.environ["PATH"], **env}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def services(env=PASSWORDS, *options):
    done = config(env, *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    done = config(PASSWORDS | {missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def test_workers_get_their_cards_and_nothing_of_the_services():
    every = services(PASSWORDS, "--profile", "xpu", "--profile", "metax")
    assert "/dev/xpuctrl" in json.dumps(every["xpu-worker"]["devices"])
    assert "/dev/mxcd" in json.dumps(every["metax-worker"]["devices"])
    for pool in ("cpu", "xpu", "metax"):
        worker = every[f"{pool}-worker"]
        assert not worker["networks"].keys() & every["postgres"]["networks"].keys()
        assert not any(word in json.dumps(worker) for word in [*PASSWORDS.values(), "service-home"])
    assert all("healthcheck" in each for each in every.values() if "restart" in each)


def test_each_image_that_is_built_drops_root():
    stages = re.split(r"^FROM .* AS (\w+)$", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    stages = dict(zip(stages[1::2], stages[2::2], strict=True))
    for target in {each["build"]["target"] for each in services().values() if "build" in each}:
        assert re.findall(r"^USER (.*)", stages[target], re.MULTILINE) == ["kernelgate"]


@pytest.mark.skipif(
    not (find_program("initdb") and find_program("redis-server")), reason="needs both servers"
)
def test_the_files_own_commands_run_a_pipeline(tmp_path):
    repo = Repo(tmp_path / "repo")
    pipeline = """
    jobs:
      build: {pool: cpu, run: echo built on $KERNELGATE_WORKER > out, artifacts: [out]}
      use: {pool: cpu, needs: [build], run: cat out}
    """
    repo.commit({".kernelgate.yml": pipeline})
    settings = (ROOT / "deploy/kernelgate.toml").read_text()
    settings += f'[[repositories]]\nname = "acme/chip"\nclone_url = "{repo.path}"\n'
    (tmp_path / "kernelgate.toml").write_text(settings)

    with Stack(services(PASSWORDS | {"KERNELGATE_CONFIG": f"{tmp_path}/kernelgate.toml"})) as stack:
        stack.up()
        wait_for(lambda: "listening to the broker" in stack.output("cpu-worker"), "its Redis user")
        submit = "kernelgate submit acme/chip --ref main --url http://127.0.0.1:8000"
        done = stack.execute("service", *submit.split())
        assert done.returncode == 0, done.stdout + done.stderr
        assert "built on cpu-1" in done.stdout
