"""A git repository, a clock and a worker that tests can script."""

import hashlib
import os
import secrets
import subprocess
from datetime import UTC, datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import selectinload

from kernelgate_service.background_tasks import celery_tasks, scheduler_tasks, server_tasks
from kernelgate_service.core import background, tasks
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet import pools
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts import judging_task
from kernelgate_service.verdicts.tables import Unjudged
from kernelgate_workers.protocol.messages import LEASE_HEADER, PREFIX, Assignment


class Clock:
    def __init__(self):
        self.ahead = timedelta()

    def now(self):
        return datetime.now(UTC) + self.ahead

    def advance(self, **span):
        self.ahead += timedelta(**span)


class Repo:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
        env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(command, cwd=self.path, text=True, env=env).strip()

    def commit(self, files, message="Change files"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


def _as_loop(database, task):
    """A Celery task, run here and now for each key that is due."""

    def work():
        return True in [tasks.perform(database, task, key) for key in task.due()]

    return background.BackgroundTask(task.name, task.seconds, work, exclusive=False)


def judge_ended(service):
    """Only that: a baseline run starts when the test runs "verdicts"."""
    for (run_id,) in service.database.execute(select(Unjudged.run_id).distinct(), {}):
        judging_task.judge_ended(service, run_id)


def tasks_of(service, *names):
    """The named background tasks, or all. A service keeps its own, since they hold state."""
    if not hasattr(service, "tasks"):
        eager = [_as_loop(service.database, task) for task in celery_tasks(service)]
        loops = server_tasks(service) + scheduler_tasks(service) + eager
        service.tasks = {loop.name: loop for loop in loops}
    return [service.tasks[name] for name in names or service.tasks]


def run_tasks(service, *names):
    """Until none has more to do."""
    due = tasks_of(service, *names)
    while True in [background.run_once(service.database, task) for task in due]:
        pass


def job(name, pool="cpu", **fields):
    return PlannedJob(name=name, pool=pool, **{"run": "true", **fields})


def start(service, *planned, **fields):
    """Starts a run with no git behind it unless `fields` pin one, and returns its id."""
    sha = secrets.token_hex(20)
    defaults = {"repository": "acme/chip", "event": "push", "branch": "main", "trusted": True}
    run = Run(**{**defaults, "sha": sha, "commit": sha, "tree": sha, **fields})
    with service.database.write() as session:
        return lifecycle.start_run(session, run, planned).id


def load(service, run_id):
    whole = selectinload(Run.jobs).selectinload(Job.attempts)
    with service.database.read() as session:
        return session.scalars(select(Run).where(Run.id == run_id).options(whole)).one()


def states(service, run_id):
    return {job.name: job.state for job in load(service, run_id).jobs}


class ScriptedWorker:
    """Speaks the real protocol, and runs nothing: the test says how each job went."""

    def __init__(self, service, client, serves=("cpu", "xpu"), name="bench", cards=("0",)):
        self.service, self.client, self.name, self.cards = service, client, name, cards
        with service.database.write() as session:
            for pool in serves:
                pools.add_pool(session, pool)
            token, self.secret = pools.create_token(session, name, serves)
            self.token_id = token.id
        self.present()

    def request(self, method, path, lease="", **options):
        headers = {"Authorization": f"Bearer {self.secret}", LEASE_HEADER: lease}
        return self.client.request(method, f"{PREFIX}/{path}", headers=headers, **options)

    def present(self, broken=(), **fields):
        devices = [
            {"id": card, "model": "CPU", "healthy": card not in broken} for card in self.cards
        ]
        body = {"worker": self.name, "devices": devices, "offer": {}, **fields}
        return self.request("POST", "presence", json=body).raise_for_status().json()

    def claim(self, card=None, lease=None, **fields):
        """A `Claimed`, or None when there is no work."""
        lease = lease or secrets.token_hex(20)
        body = {"worker": self.name, "device": card or self.cards[0], "lease": lease, **fields}
        answer = self.request("POST", "claim", json=body).raise_for_status()
        return None if answer.status_code == 204 else Claimed(self, lease, answer.json())

    def work(self, **outcomes):
        """Finishes every job on offer: passed, unless named. Returns their names, in order."""
        done = []
        while claimed := self.claim():
            done.append(claimed.assignment.job)
            claimed.finish(outcomes.get(done[-1], "passed")).raise_for_status()
        return done


class Claimed:
    def __init__(self, worker, lease, assignment):
        self.worker, self.lease = worker, lease
        self.assignment = Assignment.model_validate(assignment)

    def request(self, method, path, **options):
        address = f"attempts/{self.assignment.attempt_id}/{path}"
        return self.worker.request(method, address, self.lease, **options)

    def heartbeat(self):
        return self.request("POST", "heartbeat")

    def log(self, chunk, offset=0):
        return self.request("PUT", "log", params={"offset": offset}, content=chunk)

    def upload(self, kind, path, content, **fields):
        query = {
            "kind": kind,
            "path": path,
            "sha256": hashlib.sha256(content).hexdigest(),
            **fields,
        }
        return self.request("PUT", "files", params=query, content=content)

    def finish(self, outcome="passed", **fields):
        exit_code = {"passed": 0, "failed": 1}.get(outcome)
        body = {"outcome": outcome, "exit_code": exit_code, **fields}
        answer = self.request("POST", "finish", json=body)
        judge_ended(self.worker.service)
        return answer
