"""A framework and a plugin, and a worker whose results follow from the code that it is given."""

from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.results import queries
from service.tests import support
from service.tests.gate.scenario import Gate
from service.tests.verdicts.world import junit

FRAMEWORK = "acme/framework"
WHEEL = "jobs:\n  wheel: {pool: cpu, run: make, artifacts: dist/*.whl}\n"
SOURCE = f"{{repository: {FRAMEWORK}}}"
BUILD = f"{{repository: {FRAMEWORK}, job: wheel}}"
_TASKS = (
    "github-spool",
    "github-inbox",
    "github-fetch",
    "inputs",
    "depends-on",
    "verdicts",
    "bisection",
)


def plugin_pipeline(framework, build="", more=""):
    return f"""\
inputs:
  framework: {framework}
schedules: {{nightly: {{cron: "0 2 * * *"}}}}
jobs:
  build: {{pool: xpu, run: make, inputs: framework, {build}}}
  unit: {{pool: xpu, run: pytest, needs: build, junit: out.xml, {build}}}
{more}"""


class Pair(Gate):
    """A file `state`, in either repository, breaks the plugin's `build` or its `test`."""

    def __init__(self, framework, *others):
        super().__init__(*others)
        self.framework, self.assigned = framework, []
        self.outcome = lambda assignment, broken: "boom" if "test" in broken else None
        self._tasks = support.tasks_of(self.service, *_TASKS)
        support.run_tasks(self.service, "schedules", "github-reconcile")

    def _think(self):
        while any(task.work() for task in self._tasks):
            pass

    def settle(self):
        self._think()
        super().settle()
        self._think()
        super().settle()

    def work(self):
        self.worker.present()
        while True:
            self._think()
            if not (claimed := self.worker.claim()):
                self.settle()
                if not (claimed := self.worker.claim()):
                    return
            self.assigned.append(claimed.assignment)
            self._run(claimed, claimed.assignment)

    def _run(self, claimed, asked):
        pin = asked.env.get("KERNELGATE_INPUT_FRAMEWORK", "")
        broken = self._state(asked.repository, asked.commit)
        broken += self._state(FRAMEWORK, pin) if len(pin) == 40 else pin
        failure = asked.job == "build" and "build" in broken
        if asked.job == "wheel":
            claimed.upload("artifact", "dist/framework.whl", asked.commit.encode())
        elif asked.job == "unit":
            failure = self.outcome(asked, broken)
            claimed.upload("junit", "out.xml", junit({"add": failure, "sin": None}))
        claimed.finish("failed" if failure else "passed").raise_for_status()

    def _state(self, repository, commit):
        return (self.service.mirror(repository).read_file(commit, "state") or b"").decode()

    def upstream(self, *states):
        return [self.framework.push("wei", {"state": s}, message=f"Be {s} (#7)") for s in states]

    def night(self):
        self.clock.advance(days=1)
        self.github.advance(86400)
        support.run_tasks(self.service, "schedules")
        self.work()
        return self.runs(event="schedule")[-1]

    def run_of(self, pull):
        self.settle()
        with self.service.database.read() as session:
            run_id = session.get_one(PullRequest, (pull.repository.name, pull.number)).run_id
        return support.load(self.service, run_id)

    def notes(self, job):
        with self.service.database.read() as session:
            return queries.notes_of(session, [job.id])[job.id]

    def api(self, run):
        return self.client.get(f"/api/v1/runs/{run.id}").raise_for_status().json()
