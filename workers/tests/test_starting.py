"""What a vendor types, and what they are told when it is wrong."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main
from kernelgate_workers import disk
from kernelgate_workers.client import check_url
from kernelgate_workers.config import load_config, read_token
from kernelgate_workers.errors import WorkerError
from workers.tests.bench import Bench


@pytest.mark.parametrize("url", ["http://ci.invalid", "http://127.0.0.1.invalid"])
def test_plain_http_needs_loopback_or_a_flag(url):
    with pytest.raises(WorkerError, match="use https, or pass --allow-plaintext"):
        check_url(url, allow_plaintext=False)
    check_url(url, allow_plaintext=True)


@pytest.mark.parametrize("url", ["ci.invalid", "https://", "http://localhost:port", "ftp://x"])
def test_an_address_must_be_one(url):
    with pytest.raises(WorkerError, match="is not an address"):
        check_url(url, allow_plaintext=True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("wraper = []", "unknown key wraper; did you mean wrapper?"),
        ("[pools.xpu]\nenvv = {}", "unknown key pools.xpu.envv; did you mean env?"),
        ("wrapper = ['{foldr}']", "wrapper[0]: {foldr} is not one of folder,"),
        ("secrets.KEY = {}", "secrets.KEY: give either file or env"),
        ("devices.cpu_slots = 0", "devices.cpu_slots: Input should be greater"),
        ("min_free_mb =", "worker.toml: Invalid value"),
    ],
)
def test_a_bad_configuration_names_its_key(tmp_path, text, complaint):
    (tmp_path / "worker.toml").write_text(text)
    with pytest.raises(WorkerError) as raised:
        load_config(tmp_path / "worker.toml")
    assert complaint in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "token").write_bytes("kgw_abc\r\n".encode(encoding))
    (tmp_path / "worker.toml").write_bytes("secrets.KEY.file = 'key'\r\n".encode(encoding))
    assert read_token(tmp_path / "token") == "kgw_abc"
    assert load_config(tmp_path / "worker.toml").secrets["KEY"].file == tmp_path / "key"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(None, "No such file"), ("", "must hold one line"), ("a\nb", "one line")],
)
def test_a_bad_token_file(bench, tmp_path, monkeypatch, text, complaint):
    monkeypatch.setattr("kernelgate_cli.logs.configure", lambda *_: None)
    if text is not None:
        (tmp_path / "token").write_text(text)
    done = CliRunner().invoke(
        main, ["worker", "--url", bench.url, "--token-file", tmp_path / "token"]
    )
    assert done.exit_code == 2
    assert complaint in done.output


def test_another_pool_and_a_busy_home_are_refused(worker, new_worker):
    assert worker.run("true").outcome == "passed"
    foreign = new_worker(arguments=["--pool", worker.name])
    second = new_worker(arguments=["--home", worker.home])
    assert (foreign.process.wait(60), second.process.wait(60)) == (2, 2)
    assert f"not for {worker.name}" in foreign.output
    assert "another worker is using" in second.output


def test_tls_with_a_private_authority(tmp_path, authority):
    with Bench(tmp_path, tls=authority) as bench:
        doubting = bench.worker()
        assert bench.worker(arguments=["--ca-file", authority[0]]).run("true").outcome == "passed"
        assert doubting.process.wait(60) == 2
        assert "certificate that is not trusted; --ca-file" in doubting.output


def test_a_worker_loads_nothing_of_the_service():
    code = "import sys, kernelgate_workers.worker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"kernelgate_service", "sqlalchemy", "numpy", "celery"}.intersection(loaded)


def test_a_workspace_is_removed_however_deep_or_read_only(tmp_path):
    folder = tmp_path / "workspace"
    deep = folder.joinpath(*"d" * 1500)
    subprocess.run(["mkdir", "-p", deep], check=True)
    (deep / "file").touch()
    deep.chmod(0o500)
    (folder / "link").symlink_to(tmp_path)
    disk.remove(folder)
    assert list(tmp_path.iterdir()) == []
