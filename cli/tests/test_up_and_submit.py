import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest

from kernelgate_cli.connecting import api_client
from testservers import wait_for

KERNELGATE = [sys.executable, "-m", "kernelgate_cli"]
PIPELINE = """
parameters: {HOW: {default: well}}
jobs:
  build: {pool: cpu, run: "echo compiled $HOW > out.bin", artifacts: [out.bin]}
  test: {pool: cpu, needs: [build], run: "cat out.bin; printf 'no newline'; exit $(cat code)"}
"""


@contextmanager
def up(home):
    command = [*KERNELGATE, "up", "--home", home, "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[4]
            yield process
        finally:
            process.terminate()


def submit(*arguments, **options):
    command = [*KERNELGATE, "submit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with up(home) as process:
        yield home, process.url


def test_submit_follows_the_logs_and_exits_with_the_result(running, repo):
    home, url = running
    repo.commit({".kernelgate.yml": PIPELINE, "code": "0"})
    repo.commit({"code": "3"})

    failed = submit(repo.path, "--home", home)
    passed = submit(repo.path, "--home", home, "--ref", "HEAD~1", "-p", "HOW=as $(asked)")

    assert (failed.returncode, passed.returncode) == (1, 0), failed.stdout + failed.stderr
    assert "test  | compiled as $(asked)\n" in passed.stdout
    assert "no newline" in passed.stdout
    assert "test  > failed" in failed.stdout
    runs = httpx.get(f"{url}/api/v1/runs", params={"repository": "local/my-plugin"}).json()
    assert [run["state"] for run in runs["items"]] == ["passed", "failed"]
    assert httpx.get(f"{url}/runs/{runs['items'][0]['id']}").status_code == 200


def test_a_local_service_is_not_sought_through_the_proxy(running, monkeypatch):
    with socket.socket() as proxy:  # Bound and not listening, so it refuses everyone.
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with api_client(running[1], "wrong") as api:
            assert api.get("runs").status_code == 401


def test_a_broken_pipeline_or_a_wrong_token_starts_nothing(running, repo, tmp_path):
    home, url = running
    repo.commit({".kernelgate.yml": "jobs:\n  a:\n    pool: xpu\n    run: make\n"})
    (tmp_path / "token").write_text("wrong")

    broken = submit(repo.path, "--home", home)
    stranger = submit(repo.path, "--url", url, "--token-file", tmp_path / "token")

    assert (broken.returncode, stranger.returncode) == (2, 2)
    assert "line 3: no worker serves pool 'xpu'" in broken.stderr
    assert "token" in stranger.stderr


def test_a_second_up_in_one_home_or_on_one_port_is_refused(running, tmp_path):
    home, url = running
    for arguments, cause in [
        (["--home", home, "--port", "0"], "already running"),
        (["--home", tmp_path, "--port", url.rpartition(":")[2]], "cannot listen"),
    ]:
        refused = subprocess.run([*KERNELGATE, "up", *arguments], capture_output=True, text=True)
        assert (refused.returncode, cause in refused.stderr) == (2, True)
    assert httpx.get(f"{url}/healthz").status_code == 200


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_a_stop_leaves_no_process_and_loses_no_job(repo, tmp_path, stop):
    home, started = tmp_path / "home", tmp_path / "started"
    home.mkdir()
    (home / "kernelgate.toml").write_text("[fleet]\nlease_seconds = 6\n")
    command = f"test -e {started} || {{ touch {started}; sleep 300; }}"
    repo.commit({".kernelgate.yml": f'jobs:\n  slow: {{pool: cpu, run: "{command}"}}\n'})
    with up(home) as first:
        admin = {"Authorization": f"Bearer {(home / 'admin.token').read_text().strip()}"}
        run = {"repository": str(repo.path)}
        httpx.post(f"{first.url}/api/v1/runs", json=run, headers=admin).raise_for_status()
        wait_for(started.exists, "the job")
        family = psutil.Process(first.pid).children(recursive=True)
        first.send_signal(stop)
        assert first.wait(60) == (0 if stop == signal.SIGTERM else -stop)

    def alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(alive, family)), "its processes to end", ignoring=psutil.Error)

    with up(home) as second:
        address = f"{second.url}/api/v1/runs/1"
        wait_for(lambda: httpx.get(address).json()["state"] == "passed", "the retry")
        assert httpx.get(address).json()["jobs"][0]["attempt"] == 2
