"""A served dashboard with a history behind it, made through the real worker protocol.

Every text that only some may see holds a telltale word: VAULT in the private repository, and
HUSH in the private job. MARKUP stands wherever users supply text.
"""

import json
import re
from collections import Counter
from contextlib import ExitStack, contextmanager
from xml.sax.saxutils import quoteattr

import httpx

import kernelgate_dashboards
from github_standin import GitHub
from kernelgate_service.app import create_app
from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.settings import Settings
from kernelgate_service.core.tables import Repository
from kernelgate_service.gate.tables import SkipRecord
from kernelgate_service.operations.hosting import server
from kernelgate_service.runs import lifecycle
from kernelgate_service.tables import METADATA
from service.tests import support

PUBLIC, VAULT, HUSH = "acme/chip", "vaulted", "hushed"
PRIVATE = f"acme/{VAULT}"
MARKUP = '<img src=x id="injected">'
FORMULA = "=1+1"
ADMIN_TOKEN = "the-administrators-token"
BAD_CASE = "remainder/forward/float32/values=negative"
FLAKY_TEST = f"test_sampling[{MARKUP}]"
FAMILIES = {"add": "binary", "remainder": "binary", "exp": "unary", "sin": "unary"}
EXPECTATIONS = f"expectations:\n  - op: exp\n    dtype: [float16]\n    reason: '{MARKUP} %s'\n"
LOG = (
    "\x1b[1;32mconfigured\x1b[0m\n"
    + "".join(f"compiling kernel {number}\n" for number in range(2, 100))
    + f"kernels.cc:7: \x1b[31merror:\x1b[0m {MARKUP}\n"
    + "".join(f"linking unit {number}\n" for number in range(101, 701))
)


class World:
    """`ids` names the runs, and `job` finds their jobs."""

    def __init__(self, service, app, github, cleanup):
        self.service, self.app, self.github, self._cleanup = service, app, github, cleanup
        self.url = service.public_url
        self.workers, self.ids, self._people = {}, {}, {}
        self._broken, self._flaking, self._tries = set(), set(), Counter()

    def person(self, login=None):
        """A browser that tests share."""
        if login not in self._people:
            self._people[login] = self.browser(login)
        return self._people[login]

    def browser(self, login=None):
        """An HTTP client that has signed in as a browser would."""
        client = httpx.Client(base_url=self.url, follow_redirects=True, trust_env=False)
        self._cleanup.callback(client.close)
        if login == "admin":
            form = hidden_fields(client.get("/sign-in").text) | {"token": ADMIN_TOKEN}
            client.post("/sign-in", data=form).raise_for_status()
        elif login:
            self.github.browser_user = login
            client.get("/sign-in/github").raise_for_status()
        return client

    def job(self, run, name):
        jobs = support.load(self.service, self.ids.get(run, run)).jobs
        return next(job for job in jobs if job.name == name)

    def start(self, pool, *jobs, **fields):
        """A run on a new pool of its own, and that pool's worker."""
        worker = support.ScriptedWorker(self.service, self.person(), [pool], f"{pool}-host")
        planned = [support.job(name, pool) for name in jobs]
        number = 1000 + worker.token_id
        return support.start(self.service, *planned, **_pull(number, None) | fields), worker

    def fill(self):
        with self.service.database.write() as session:
            session.add(Repository(name=PUBLIC, private=False, default_branch="main"))
            session.add(Repository(name=PRIVATE, private=True, default_branch="main"))
        for pool, name in (("xpu", MARKUP), ("cpu", "host"), ("npu", HUSH), ("lab", VAULT)):
            worker = support.ScriptedWorker(self.service, self.person(), [pool], name, ("0", "1"))
            worker.present(broken=["1"], versions={"driver": f"{name} 5.0"})
            self.workers[pool] = worker
        green = self._commit(PUBLIC, "Add kernels")
        self.ids["green"] = self._run(_pipeline(), green, title=FORMULA)
        self._pull_requests(green)
        self.culprit = self._commit(PUBLIC, "Speed up remainder", broken=True)
        red = self._commit(PUBLIC, "Pushed with it", broken=True)
        self.ids["red"] = self._run(_pipeline(), red, title=f"Speed up remainder {MARKUP}")
        self.ids["still red"] = self._run(_pipeline(), self._commit(PUBLIC, "Tidy", broken=True))
        self.ids["branch"] = self._run(_pipeline()[:1], green, branch=MARKUP, title=MARKUP)
        secret = {"repository": PRIVATE, "title": VAULT, "author": VAULT}
        jobs = [_conform(f"ops-{VAULT}", "lab"), support.job("unit", "lab", junit=["out.xml"])]
        commit = self._commit(PRIVATE, VAULT, broken=True)
        self._flaking.add(commit)
        self.ids["vault"] = self._run(jobs, commit, **secret)
        self.ids["vault pull"] = self._run(jobs, commit, **_pull(1, commit) | secret)
        self._skip(PRIVATE, 1, self.ids["vault pull"], jobs[0], VAULT, self.ids["vault"])
        self._skip(PUBLIC, 8, self.ids["skipped"], _pipeline()[1], "maria", self.ids["red"])
        for repository, word, pool in ((PRIVATE, VAULT, "lab"), (PUBLIC, HUSH, "npu")):
            held = {"repository": repository, "test": FLAKY_TEST + word, "pool": pool}
            admin = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
            self.person().post(
                "/api/v1/quarantines", json=held | {"reason": MARKUP}, headers=admin
            ).raise_for_status()
        support.run_tasks(self.service, "flaky", "expectations")

    def _pull_requests(self, base):
        head = self._commit(PUBLIC, "Break remainder", broken=True, branch="fault")
        about = {"title": f"Break remainder {MARKUP}", "head_branch": MARKUP}
        self.ids["blamed"] = self._run(_pipeline(), head, **_pull(7, base) | about)
        head = self._commit(PUBLIC, "Upgrade the SDK", branch="sdk")
        self._flaking.add(head)
        run_id = self.ids["skipped"] = self._run(_pipeline(), head, **_pull(8, base))
        with self.service.database.write() as session:
            skip = lifecycle.Skip("maria", "skip-ci: ops")
            lifecycle.set_skips(session, lifecycle.lock_run(session, run_id), {"ops": skip})
        held = _pull(9, base) | {"hold": "Waiting for /ok-to-test."}
        self.ids["held"] = self._run(_pipeline(), head, **held)
        problem = _pull(10, base) | {"problem": f".kernelgate.yml, line 3: unknown key {MARKUP}"}
        self.ids["problem"] = self._run([], head, **problem)

    def _commit(self, name, message, broken=False, branch="main"):
        files = {
            ".kernelgate.yml": 'jobs: {ops: {pool: xpu, conform: {backend: "paddle:xpu"}}}',
            "kernels.cc": message,
            "ci/xpu.yml": EXPECTATIONS % "overflows",
            "ci/npu.yml": EXPECTATIONS % HUSH,
            "ci/lab.yml": EXPECTATIONS % VAULT,
        }
        repository = self.github.repositories[name]
        sha = repository.push("maria", files, branch=branch, message=message)
        self.service.mirror(name).fetch(repository.clone_url, ["refs/heads/*:refs/heads/*"])
        self._broken.update([sha] * broken)
        return sha

    def _run(self, jobs, sha, **fields):
        fields = {"author": "maria", "title": "Tidy", "sha": sha, "commit": sha} | fields
        run_id = support.start(self.service, *jobs, **fields | {"tree": sha, "config_sha": sha})
        while True:
            support.run_tasks(self.service, "verdicts", "bisection")
            claims = list(filter(None, (worker.claim() for worker in self.workers.values())))
            if not claims:
                return run_id
            for claimed in claims:
                self._work(claimed)

    def _work(self, claimed):
        asked = claimed.assignment
        word = {"npu": HUSH, "lab": VAULT}.get(asked.pool, "")
        claimed.log(f"{LOG}done {word}\n".encode())
        claimed.upload(
            "artifact", f"dist/plugin{word}-1.0-py3-none-any.whl", f"{MARKUP}{word}".encode()
        )
        self._tries[asked.commit, asked.job] += 1
        failed = False
        if asked.conform:
            failed = asked.commit in self._broken and asked.pool != "cpu"
            claimed.upload("conformance", "report.json", _report(asked, failed, word))
        elif asked.reports:
            failed = asked.commit in self._flaking and self._tries[asked.commit, asked.job] == 1
            claimed.upload("junit", "out.xml", _junit(failed, word))
        outcome = "failed" if failed else "passed"
        claimed.finish(outcome, message=word, versions={"sdk": f"2.1 {word}"}).raise_for_status()

    def _skip(self, repository, number, run_id, job, by, base_run_id):
        now = clock.now()
        record = SkipRecord(repository=repository, pr_number=number, run_id=run_id, by=by, at=now)
        record.job, record.pool, record.label = job.name, job.pool, f"skip-ci: {job.name}"
        record.merged_at, record.base_run_id = now, base_run_id
        with self.service.database.write() as session:
            session.add(record)


def hidden_fields(html):
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)">', html))


def _pull(number, base):
    return {"event": "pull_request", "pr_number": number, "base_sha": base, "author": "ana"}


def _conform(name, pool, **fields):
    conform = {"backend": f"paddle:{pool}", "expectations": f"ci/{pool}.yml"}
    return support.job(name, pool, run=None, conform=conform, **fields)


def _pipeline():
    return [
        support.job("build", "xpu", artifacts=["dist/*"]),
        _conform("ops", "xpu", needs=["build"]),
        support.job(f"unit {MARKUP}", "xpu", needs=["build"], junit=["out.xml"]),
        _conform("reference", "cpu"),
        _conform("partner", "npu", private=True),
        support.job("partner-unit", "npu", private=True, junit=["out.xml"]),
    ]


def _report(asked, broken, word):
    families = FAMILIES | ({word: word} if word else {})
    cases = {
        (name := f"{op}/forward/{dtype}/values={values}"): {
            "id": name,
            "op": op,
            "dtype": dtype,
            "kind": "forward",
            "status": "passed",
        }
        for op in families
        for dtype in ("float16", "float32")
        for values in ("ordinary", "negative")
    }
    if asked.pool == "xpu":
        for case in cases.values():
            case["status"] = {"sin": "fallback", "add": "unsupported"}.get(case["op"], "passed")
        cases["exp/forward/float16/values=ordinary"] |= {"status": "xfailed", "reason": MARKUP}
    for name in [BAD_CASE, f"{word}/forward/float32/values=negative"] if broken else ():
        cases.get(name, {}).update(
            status="failed",
            failure="value",
            error_ulps=2.5e7,
            reason=f"remainder(x=-7, y=3){word} in float32: got -1, wanted 2 "
            "(2.5e+07 ulps off, 0.5 allowed); 2 of 4 wrong, this at [0]",
            repro=f"kernelgate repro --backend paddle:xpu '{name}'",
            samples=[[-7, 2.5e7, 0.5], [-2.5, 1e6, 0.5], [1, 0, 0.5], [6, 0.2, 0.5]],
        )
    ran = [case for name, case in cases.items() if name in (asked.only_tests or cases)]
    report = {"format": 1, "backend": asked.conform.backend + word, "families": families}
    return json.dumps(report | {"cases": ran}).encode()


def _junit(failed, word):
    failure = f"<failure message={quoteattr(MARKUP + word)}/>" * failed
    flaky = f"<testcase name={quoteattr(FLAKY_TEST + word)}>{failure}</testcase>"
    return f'<testsuite>{flaky}<testcase name="{FORMULA}"/></testsuite>'.encode()


def _settings(github, database_url):
    vendors = [
        {"name": "Acme", "pools": ["xpu"], "members": ["acme/xpu-team"]},
        {"name": "Orion", "pools": ["npu"], "members": ["Oona"]},
    ]
    client = {"client_id": github.oauth_client_id, "client_secret": github.oauth_client_secret}
    return {
        "database": {"url": database_url},
        "github": github.credentials(),
        "repositories": [
            {"name": each.name, "clone_url": each.clone_url}
            for each in github.repositories.values()
        ],
        "local": {"pools": []},
        "fleet": {"lease_seconds": 3600},
        "access": {"admin_token": ADMIN_TOKEN, "vendors": vendors, **client},
    }


@contextmanager
def served(folder, database_url=None, **configured):
    """maria and max write to both repositories; xin and max are of Acme, oona of Orion."""
    with ExitStack() as stack:
        (folder / "github").mkdir()
        github = stack.enter_context(GitHub(folder / "github"))
        github.teams["acme/xpu-team"] = {"xin", "max"}
        for name in (PUBLIC, PRIVATE):
            github.create_repository(
                name, {"a": ""}, writers=["maria", "max"], private=name == PRIVATE
            )
        listener = stack.enter_context(server.bind("127.0.0.1", 0))
        settings = Settings.model_validate(_settings(github, database_url) | configured)
        service = Service(folder / "home", settings, server.local_url(listener))
        stack.callback(service.database.close)
        METADATA.create_all(service.database.engine)
        app = create_app(service)
        kernelgate_dashboards.mount(app)
        stack.enter_context(server.serving(app, listener))
        yield World(service, app, github, stack)
