"""Private PostgreSQL, Redis and S3 servers on loopback, for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import cached_property
from pathlib import Path

import httpx
import psycopg
import redis


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_program(name):
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin")))]
    return shutil.which(name, path=os.pathsep.join(folders))


def wait_for(check, what, seconds=90, ignoring=()):
    """Returns the first true result of `check`. A costly one is asked less often."""
    deadline = time.monotonic() + seconds
    while (asked_at := time.monotonic()) < deadline:
        try:
            if result := check():
                return result
        except ignoring:
            pass
        time.sleep(min(max(15 * (time.monotonic() - asked_at), 0.02), 0.5))
    raise TimeoutError(f"gave up waiting for {what}")


class _Server:
    """A context manager. `stop` and `start` restart it on the same port."""

    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="kernelgate-test-"))
        self.port = free_port()
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def spawn(self, command, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **options
            )

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)


class Postgres(_Server):
    stop_signal = signal.SIGINT  # Does not wait for clients to leave.

    def __init__(self, durable=False, settings=None):
        self.settings = {"fsync": "on" if durable else "off", **(settings or {})}
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = [
            "-D",
            "data",
            "-U",
            "kernelgate",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        self.spawn([find_program("initdb"), *options], user=self.user)
        assert self.process.wait() == 0, (self.folder / "log").read_text()

    def start(self):
        options = ["-D", "data", "-p", self.port, "-h", "127.0.0.1", "-k", self.folder, "-N", 300]
        options += [f"--{name}={value}" for name, value in self.settings.items()]
        self.spawn([find_program("postgres"), *options], user=self.user)
        wait_for(lambda: self.execute("SELECT 1"), "PostgreSQL", ignoring=psycopg.OperationalError)

    def url(self, database="postgres"):
        return f"postgresql://kernelgate@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)
        return True

    def new_database(self, template="template1"):
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


class S3(_Server):
    """SeaweedFS's S3 gateway, which checks signatures."""

    stop_signal = signal.SIGKILL
    access_key, secret_key = "kernelgate", secrets.token_hex(12)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @cached_property
    def client(self):
        import boto3

        keys = {"aws_access_key_id": self.access_key, "aws_secret_access_key": self.secret_key}
        return boto3.client("s3", endpoint_url=self.url, **keys)

    def start(self):
        ports = {"s3": self.port, **{part: free_port() for part in ("master", "volume", "filer")}}
        options = ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        options += ["-s3", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=100", "-volume.max=20"]
        for part, port in ports.items():
            options += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
        keys = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        self.spawn([find_program("weed"), "server", *options], env={**os.environ, **keys})
        wait_for(lambda: httpx.get(self.url).status_code, "S3", ignoring=httpx.TransportError)


class Redis(_Server):
    """Keeps nothing on disk, so a restart wipes its keys and users."""

    def __init__(self):
        self.password = secrets.token_hex(8)

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--port", self.port, "--bind", "127.0.0.1", "--requirepass", self.password]
        self.spawn([find_program("redis-server"), *options, "--save", ""])
        with redis.Redis.from_url(self.url) as client:
            wait_for(client.ping, "Redis", ignoring=redis.ConnectionError)
