import subprocess

import pytest

from workers.tests.bench import Bench


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("bench")) as bench:
        yield bench


@pytest.fixture(scope="session")
def worker(bench):
    """For tests that leave it as they found it."""
    config = """
        pass_env = ["SDK_*"]
        env.SITE = "lab"
        secrets.UPLOAD_KEY.env = "VAULT"
        secrets.THEIRS = {env = "VAULT", repositories = ["other/chip"]}
    """
    env = {"VAULT": "s3cr3t-value-42", "SDK_ROOT": "/opt/sdk", "KERNELGATE_SECRET_SPARE": "spare-1"}
    return bench.worker(config, env=env, local=True)


@pytest.fixture
def new_worker(bench):
    """Starts workers that end with the test."""
    started = []

    def start(config="", **options):
        started.append(bench.worker(config, **options))
        return started[-1]

    yield start
    for worker in started:
        worker.close()


@pytest.fixture
def authority(tmp_path):
    """A self-signed certificate for loopback, and its key."""
    certificate, key = str(tmp_path / "ca.pem"), str(tmp_path / "key.pem")
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True)
    return certificate, key
