"""A real service on loopback, real worker processes, and a repository to run jobs from."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack

import psutil
from sqlalchemy import select

from kernelgate_service import background_tasks
from kernelgate_service.app import create_app
from kernelgate_service.context import Service
from kernelgate_service.core.settings import Settings
from kernelgate_service.core.storage import blobs
from kernelgate_service.operations.hosting import server
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_service.runs.tables import Attempt, StoredFile
from kernelgate_service.tables import METADATA
from kernelgate_service.verdicts.tables import Unjudged
from service.tests import support
from testservers import wait_for

REPOSITORY = "acme/chip"


class Bench(ExitStack):
    """Only notifications and judging go by themselves, so a lease expires when a test says so."""

    def __init__(self, folder, tls=None, **settings):
        super().__init__()
        self.folder, self.tls = folder, tls
        self.repo = support.Repo(folder / "repo")
        self.repo.commit({"README": "a chip\n"})
        defaults = {
            "repositories": [{"name": REPOSITORY, "clone_url": str(self.repo.path)}],
            "fleet": {"lease_seconds": 2},
            "verdicts": {"confirmations": 0},
        }
        self.service = Service(folder / "service", Settings.model_validate(defaults | settings))
        self.callback(self.service.database.close)
        METADATA.create_all(self.service.database.engine)
        due = support.tasks_of(self.service, "notifications", "redis-users")
        self._run(due, lambda task: task.name == "verdicts")
        self.port = 0
        self.http = self.enter_context(ExitStack())
        self.serve()

    def run_all_tasks(self):
        """But for schedules, which a test fires when it has moved the clock."""
        service = self.service
        loops = background_tasks.server_tasks(service) + background_tasks.scheduler_tasks(service)
        self._tasks.close()
        self._run(loops, lambda t: t.name != "schedules")

    def _run(self, loops, wanted):
        tasks = list(filter(wanted, background_tasks.celery_tasks(self.service)))
        queues = {task.queue for task in tasks}
        self._tasks = self.enter_context(ExitStack())
        self._tasks.enter_context(
            background_tasks.running(self.service, loops, queues=queues, tasks=tasks)
        )

    def serve(self):
        listener = self.http.enter_context(server.bind("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"
        self.http.enter_context(server.serving(create_app(self.service), listener, self.tls))

    def worker(self, config="", **options):
        """A started worker, on a pool of its own unless `pools` names some."""
        worker = self.enter_context(BenchWorker(self, config, **options))
        worker.start()
        return worker

    def start(self, *jobs, **fields):
        mirror = self.service.mirror(REPOSITORY)
        mirror.path.parent.mkdir(exist_ok=True)
        mirror.fetch(str(self.repo.path), ["main:refs/heads/main", "refs/tags/*:refs/tags/*"])
        sha = mirror.resolve("main")
        return support.start(self.service, *jobs, sha=sha, commit=sha, **fields)

    def attempts(self, run_id, job=-1):
        return support.load(self.service, run_id).jobs[job].attempts

    def ended(self, run_id, job=-1, number=1):
        def look():
            found = self.attempts(run_id, job)[number - 1 :]
            if not (found and found[0].finished_at):
                return None
            with self.service.database.read() as session:
                return None if session.get(Unjudged, found[0].id) else found[0]

        return wait_for(look, f"attempt {number} to end", 120)

    def log(self, attempt):
        return self.service.logs.read(attempt.id, 0, 2**24).decode(errors="replace")

    def wait_for_log(self, run_id, text):
        wait_for(lambda: text in self.log(self.attempts(run_id)[-1]), f"{text!r} in the log")

    def files(self, attempt):
        """Each stored file's bytes, or its link's target."""
        with self.service.database.read() as session:
            stored = session.scalars(select(StoredFile).filter_by(attempt_id=attempt.id)).all()
        return {
            file.path: file.link or b"".join(blobs.chunks(self.service.blobs, file.sha256))
            for file in stored
        }

    def cancel(self, run_id):
        with self.service.database.write() as session:
            lifecycle.cancel(session, lifecycle.lock_run(session, run_id), "By the test.")

    def change_attempt(self, attempt, **fields):
        with self.service.database.write() as session:
            for name, value in fields.items():
                setattr(session.get_one(Attempt, attempt.id), name, value)


class BenchWorker(ExitStack):
    def __init__(self, bench, config, serves=(), env=None, local=False, arguments=(), prefix=()):
        super().__init__()
        self.bench, self.env, self.prefix = bench, env or {}, prefix
        self.name = f"w{secrets.token_hex(4)}"
        self.pools = list(serves) or [self.name]
        self.folder = bench.folder / self.name
        self.home = self.folder / "home"
        self.folder.mkdir()
        with bench.service.database.write() as session:
            for pool in self.pools:
                pools.add_pool(session, pool)
            token, self.secret = pools.create_token(session, self.name, self.pools)
            token.local, self.token_id = local, token.id
        (self.folder / "token").write_text(self.secret)
        if "devices" not in config:
            config = f'devices.discover = "none"\n{config}'
        (self.folder / "worker.toml").write_text(config)
        self.arguments = ["--url", bench.url, "--name", self.name, "--home", self.home]
        self.arguments += ["--token-file", self.folder / "token"]
        self.arguments += ["--config", self.folder / "worker.toml", *arguments]

    def start(self):
        command = [*self.prefix, sys.executable, "-m", "kernelgate_cli", "worker", *self.arguments]
        with (self.folder / "output").open("ab") as output:
            self.process = subprocess.Popen(
                command, env=os.environ | self.env, stdout=output, stderr=output
            )
        self.callback(self.process.wait)
        self.callback(self.process.kill)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def cards(self):
        """As the service last heard of them."""
        with self.bench.service.database.read() as session:
            known = [w for w in workers.workers_of(session, self.pools[0]) if w.name == self.name]
        return {card["id"]: card for worker in known for card in worker.devices}

    def job(self, run, name="job", **fields):
        return support.job(name, self.pools[0], run=run, **fields)

    def start_job(self, run, **fields):
        return self.bench.start(self.job(run, **fields))

    def run(self, run, context=None, **fields):
        """The job's first attempt, once it has ended, with its `log` and `files`."""
        return self._outcome(self.job(run, **fields), context)

    def run_as_written(self, **keys):
        """The same, for a job as a pipeline file has it."""
        text = json.dumps({"jobs": {"job": {"pool": self.pools[0], **keys}}})
        return self._outcome(*read_pipeline(lambda _: text.encode()).planned)

    def _outcome(self, job, context=None):
        attempt = self.bench.ended(self.bench.start(job, **context or {}))
        attempt.log, attempt.files = self.bench.log(attempt), self.bench.files(attempt)
        return attempt


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
