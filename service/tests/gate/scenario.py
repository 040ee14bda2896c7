"""The words that the gate's scenarios are told in."""

import pytest
from sqlalchemy import select

from kernelgate_service.github.tables import Delivery, OutboxEntry
from kernelgate_service.runs.tables import Run
from service.tests import support

NAME = "acme/plugin"
PIPELINE = """\
jobs:
  build: {pool: xpu, run: make}
  unit: {pool: xpu, needs: [build], run: pytest, group: tests}
  api-benchmark: {pool: cpu, run: bench}
"""
JOBS = ["build", "unit", "api-benchmark"]

as_app = pytest.mark.parametrize("github", ["app"], indirect=True)
either_way = pytest.mark.parametrize("github", ["token", "app"], indirect=True)


class Gate:
    def __init__(self, service, client, github, repository, clock):
        self.service, self.client, self.clock = service, client, clock
        self.github, self.repository = github, repository
        self.worker = support.ScriptedWorker(service, client)
        github.webhooks.send_to(lambda *request: self.post(*request).status_code)

    def post(self, headers, body):
        return self.client.post("/webhooks/github", headers=headers, content=body)

    def open(self, files=None, *, by="maria", title="Fix remainder", **options):
        files = files or {"kernel.c": f"changed by #{len(self.repository.issues) + 1}\n"}
        pull = self.repository.open_pull_request(by, title, files, **options)
        self.settle()
        return pull

    def settle(self):
        """Lets the service do all that is due, and checks that nothing went wrong unseen."""
        while True:
            delivered = len(self.github.webhooks.sent)
            support.run_tasks(
                self.service,
                "github-spool",
                "github-inbox",
                "github-fetch",
                "github-report",
                "github-outbox",
            )
            if delivered == len(self.github.webhooks.sent):
                break
        assert not [d.outcome for d in self.rows(Delivery) if "Error(" in d.outcome[:40]]

    def work(self, **outcomes):
        """Runs every job on offer, and returns their names."""
        self.settle()
        self.worker.present()
        done = self.worker.work(**{k.replace("_", "-"): v for k, v in outcomes.items()})
        self.settle()
        return sorted(done)

    def say(self, pull, user, text):
        """Comments, and returns the bot's reply or else its reaction."""
        before = len(pull.bot_comments())
        comment = pull.comment(user, text)
        self.settle()
        replies = [c.body for c in pull.bot_comments()[before:] if "**kernelgate**" not in c.body]
        return "\n".join(replies or comment.reactions)

    def wait(self, **span):
        before = self.clock.ahead
        self.clock.advance(**span)
        self.github.advance((self.clock.ahead - before).total_seconds())
        self.settle()

    def reconcile(self):
        support.run_tasks(self.service, "github-reconcile")
        self.wait(minutes=6)
        support.run_tasks(self.service, "github-reconcile")
        self.settle()

    def rows(self, table):
        with self.service.database.read() as session:
            return session.scalars(select(table).order_by(*table.__table__.primary_key)).all()

    def runs(self, pull=None, event="pull_request"):
        rows = [r for r in self.rows(Run) if r.event == event]
        ids = [r.id for r in rows if pull is None or r.pr_number == pull.number]
        return [support.load(self.service, run_id) for run_id in ids]

    def states(self, pull):
        return {job.name: job.state for job in self.runs(pull)[-1].jobs}

    def unsent(self):
        return [entry.key for entry in self.rows(OutboxEntry) if entry.due_at or entry.error]


def summary(pull):
    """pending, success or failure, whichever kind of check it is."""
    check = pull.checks()["kernelgate"]
    return "pending" if check.pending else check.state


def check(pull, name):
    return pull.checks()[f"kernelgate / {name}"]


def summary_comment(pull):
    (comment,) = [c for c in pull.bot_comments() if c.body.startswith("**kernelgate**")]
    return comment.body
