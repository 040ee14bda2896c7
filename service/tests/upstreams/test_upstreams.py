"""Upstream inputs: pins, verdicts, bisection, Depends-on, and what is refused."""

import functools
import http.server
import shutil
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_service.gate.dependencies import named_in
from kernelgate_service.operations.pruning import prune
from kernelgate_service.verdicts.flaky.tables import Flake
from service.tests import support
from service.tests.gate.scenario import NAME, as_app, check, summary, summary_comment
from service.tests.upstreams.two_repositories import (
    BUILD,
    FRAMEWORK,
    SOURCE,
    WHEEL,
    Pair,
    plugin_pipeline,
)


def taking(framework, **options):
    return pytest.mark.parametrize("pipeline", [plugin_pipeline(framework, **options)], ids=[""])


@pytest.fixture
def pipeline():
    return plugin_pipeline(SOURCE)


@pytest.fixture
def files(pipeline):
    return {".kernelgate.yml": pipeline}


@pytest.fixture
def framework(github):
    return github.create_repository(FRAMEWORK, {".kernelgate.yml": WHEEL}, writers=["wei"])


@pytest.fixture
def index(tmp_path):
    """Its address, and a function that lists files in it."""
    page = tmp_path / "index/simple/frame-work/index.html"
    page.parent.mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://ci:hunter2@127.0.0.1:{server.server_port}/simple", page.write_text
        server.shutdown()


@pytest.fixture
def shared_with():
    return []


@pytest.fixture
def settings(settings, framework, index, shared_with):
    listed = {"name": FRAMEWORK, "clone_url": framework.clone_url, "shared_with": shared_with}
    more = {"indexes": {"nightly": {"url": index[0]}}, "verdicts": {"repeats": 3}}
    return settings | more | {"repositories": [*settings["repositories"], listed]}


@pytest.fixture
def gate(framework, service, client, github, repository, clock):
    return Pair(framework, service, client, github, repository, clock)


def wheels(*versions):
    return "".join(f'<a href="x">frame_work-{v}-py3-none-any.whl</a>' for v in versions)


@as_app
def test_a_run_pins_its_input_once_for_every_job_and_re_run_and_shows_it(gate):
    (pinned,) = gate.upstream("fine")
    pull = gate.open()
    gate.upstream("newer")
    gate.work()
    gate.say(pull, "maria", "/re-run build")
    gate.work()
    taken = [(a.job, a.upstreams[0].commit) for a in gate.assigned if a.repository == NAME]
    assert taken == [("build", pinned), ("unit", pinned)] * 2 + [("build", pinned)]  # And the base.
    assert gate.assigned[-1].upstreams[0].path == "upstream/framework"
    assert f"{FRAMEWORK} at {pinned}" in check(pull, "unit").text
    assert pinned in summary_comment(pull)
    assert [(i["name"], i["commit"]) for i in gate.api(gate.run_of(pull))["inputs"]] == [
        ("framework", pinned)
    ]


@pytest.mark.parametrize(("breaks", "job"), [("test", 1), ("build", 0)])
def test_when_only_the_upstream_moved_its_commit_is_named_and_pull_requests_are_not_blamed(
    gate, breaks, job
):
    assert gate.night().state == "passed"
    commits = gate.upstream("fine", "still fine", breaks, f"{breaks} still")
    failed = gate.night().jobs[job]
    assert (failed.state, failed.verdict) == ("failed", "upstream")
    assert failed.detail.startswith("Only upstream has moved since run ")
    culprit = f"The first bad commit is {commits[2][:7]} of {FRAMEWORK}, from its pull request 7."
    assert gate.notes(failed) == [culprit]

    gate.upstream(f"{breaks}, and no run of the base has seen this one")
    pull = gate.open()
    gate.work()
    innocent = gate.run_of(pull).jobs[job]
    assert (innocent.verdict, innocent.excused) == ("pre-existing", breaks == "test")
    assert culprit in innocent.detail


def test_a_failure_on_the_base_with_other_pins_excuses_nothing(gate):
    gate.upstream("test")
    gate.night()
    gate.upstream("fine")
    pull = gate.open({"state": "test"})
    gate.work()
    assert (gate.run_of(pull).jobs[1].verdict, summary(pull)) == ("new", "failure")


@pytest.mark.parametrize("guilty", ["upstream", "plugin"])
def test_when_both_moved_bisection_says_which_it_was(gate, guilty):
    gate.night()
    theirs = gate.upstream("fine", "test" if guilty == "upstream" else "fine too")[1]
    ours = gate.repository.push("wei", {"state": "test" if guilty == "plugin" else "fine"})
    gate.work()
    unit = next(run for run in gate.runs(event="push") if run.sha == ours).jobs[1]
    assert unit.verdict == {"upstream": "upstream", "plugin": "new"}[guilty]
    assert (theirs if guilty == "upstream" else ours)[:7] in gate.notes(unit)[0]


def test_a_test_that_an_upstream_made_unsteady_is_not_called_flaky(gate):
    gate.night()
    gate.upstream("test")
    turns = iter(["boom", None] * 100)
    gate.outcome = lambda _, broken: next(turns) if "test" in broken else None
    assert gate.night().jobs[1].verdict == "upstream"
    assert gate.rows(Flake) == []


@taking(BUILD)
def test_bisection_builds_the_upstream_commits_that_have_no_wheel(gate):
    gate.upstream("fine")
    gate.work()
    gate.night()
    assert [file.path for file in gate.assigned[-1].inputs] == [
        "upstream/framework/dist/framework.whl"
    ]
    with gate.github.webhooks.held():
        unbuilt = gate.upstream("also fine", "test")
    gate.upstream("test still")
    gate.work()
    unit = gate.night().jobs[1]
    assert (unit.verdict, unbuilt[1][:7] in gate.notes(unit)[0]) == ("upstream", True)
    built = [each.commit for each in gate.assigned if each.job == "wheel"]
    assert sorted(built[2:]) == sorted(unbuilt)


@taking("{package: Frame.Work, index: nightly, version: '<9'}")
def test_a_package_is_pinned_to_its_newest_version_and_bisected_by_version(gate, index):
    index[1](wheels("1.9", "1.10", "9.0", "2.0rc1") + '<a data-yanked="">frame_work-3.tar.gz</a>')
    assert gate.api(gate.night())["inputs"][0]["version"] == "1.10"
    assert gate.assigned[-1].constraints == ["Frame.Work==1.10"]
    assert "hunter2" not in gate.assigned[-1].model_dump_json()
    index[1](wheels("1.10", "2.0", "2.1", "2.2", "2.3"))
    gate.outcome = lambda _, version: "boom" if version in ("2.2", "2.3") else None
    assert gate.notes(gate.night().jobs[1]) == ["The first bad version is 2.2 of Frame.Work."]


@pytest.mark.parametrize(
    ("pipeline", "why"),
    [
        (plugin_pipeline(SOURCE), "(acme/framework) cannot be fetched"),
        (plugin_pipeline(BUILD.replace("}", ", ref: main}")), "has no green run on main"),
        (plugin_pipeline("{package: absent, index: nightly}"), "is not in the index nightly"),
    ],
    ids=["source", "build", "package"],
)
def test_an_upstream_that_cannot_be_fetched_is_infrastructure_with_its_name(gate, why):
    shutil.move(gate.framework.git.path, gate.github.folder / "away")
    pull = gate.open()
    gate.settle()
    build, unit = gate.run_of(pull).jobs
    assert (build.state, build.verdict, unit.cause) == ("errored", "infrastructure", "blocked")
    assert build.detail.startswith("The input framework (")
    assert (why in build.detail, summary(pull)) == (True, "failure")
    if "fetched" in why:
        shutil.move(gate.github.folder / "away", gate.framework.git.path)
        gate.say(pull, "maria", "/re-run all-failed")
        gate.work()
        assert summary(pull) == "success"


def test_an_input_from_an_unlisted_repository_or_index_is_refused(gate):
    for declared, cause in [
        ("{repository: other/thing}", "other/thing, which kernelgate.toml does not list"),
        ("{package: x, index: pypi}", "the index 'pypi', which kernelgate.toml does not list"),
    ]:
        run = gate.run_of(gate.open({".kernelgate.yml": plugin_pipeline(declared)}))
        assert run.problem == f".kernelgate.yml, line 2: input 'framework' is from {cause}"


@taking(BUILD)
def test_a_cycle_of_builds_is_refused_and_shown_but_testing_each_others_source_is_none(gate):
    def framework_takes(plugin):
        pipeline = f"inputs: {{plugin: {plugin}}}\n" + WHEEL.replace("}", ", inputs: plugin}")
        gate.framework.push("wei", {".kernelgate.yml": pipeline})
        gate.work()
        pull = gate.open()
        gate.work()
        return gate.run_of(pull)

    assert framework_takes(f"{{repository: {NAME}}}").state == "passed"
    build = framework_takes(f"{{repository: {NAME}, job: build}}").jobs[0]
    cycle = f"build of {NAME} -> wheel of {FRAMEWORK} -> build of {NAME}"
    assert (build.state, build.detail.endswith(f"a cycle of inputs: {cycle}.")) == ("errored", True)


@pytest.mark.parametrize(
    ("shared_with", "pipeline", "by", "refusal"),
    [
        ([], plugin_pipeline(SOURCE, "private: true"), "maria", "in its shared_with"),
        ([NAME], plugin_pipeline(SOURCE), "maria", "so this job must be private"),
        ([NAME], plugin_pipeline(SOURCE, "private: true"), "olga", "untrusted code gets nothing"),
        ([NAME], plugin_pipeline(SOURCE, "private: true"), "maria", None),
    ],
    ids=["not shared", "a public job", "an outsider", "allowed"],
)
def test_a_private_upstream_reaches_only_trusted_private_jobs_that_it_is_shared_with(
    gate, by, refusal
):
    gate.framework.set_private("wei", True)
    pull = gate.open(by=by)
    gate.say(pull, "wei", "/ok-to-test")
    gate.work()
    gate.say(pull, "wei", "/re-run all-failed")
    gate.work()
    run = gate.run_of(pull)
    if refusal:
        assert (refusal in run.jobs[0].detail, gate.assigned) == (True, [])
    else:
        assert (run.state, gate.assigned[0].upstreams[0].private) == ("passed", True)
    assert gate.api(run)["inputs"] == [] or not run.jobs[0].private
    assert gate.framework.branches["main"] not in summary_comment(pull) + str(gate.api(run))


@taking(BUILD)
def test_a_private_jobs_artifacts_stay_with_its_pools_private_jobs(gate):
    gate.framework.push("wei", {".kernelgate.yml": WHEEL.replace("}", ", private: true}")})
    gate.work()
    detail = gate.run_of(gate.open()).jobs[0].detail
    assert detail.endswith("so only private jobs of cpu may take it.")


@pytest.mark.parametrize(
    "pipeline", [plugin_pipeline(SOURCE), plugin_pipeline(BUILD)], ids=["", "job"]
)
def test_depends_on_tests_two_pull_requests_together_and_they_merge_in_order(gate):
    gate.upstream("test")
    gate.work()
    fix = gate.framework.open_pull_request("wei", "Fix", {"state": "test, still"})
    pull = gate.open(body=f"Adapts.\r\n\r\nDepends-on: {FRAMEWORK}#{fix.number}\r\n")
    gate.work()
    assert gate.run_of(pull).jobs[1].state == "failed"

    fix.push({"state": "fine"})
    gate.work()
    run = gate.run_of(pull)
    assert (run.state, gate.api(run)["inputs"][0]["pulls"]) == ("passed", [fix.number])
    assert summary(pull) == "pending"
    assert check(pull, "depends-on").title == f"{FRAMEWORK}#1 must merge first."
    fix.merge("wei")
    assert (gate.run_of(pull).id, summary(pull)) == (run.id, "success")


@taking(SOURCE, build="secrets: KEY")
def test_an_outsiders_pull_request_is_untrusted_code_wherever_it_is_depended_on(gate):
    theirs = gate.framework.open_pull_request("olga", "Faster", {"state": "fine"})
    pull = gate.open(body=f"Depends-on: {FRAMEWORK}#1")
    gate.work()
    assert (gate.assigned, gate.run_of(pull).hold.endswith(f"{FRAMEWORK}#1.")) == ([], True)
    gate.say(theirs, "wei", "/ok-to-test")
    gate.work()
    assert [each.secrets for each in gate.assigned if each.repository == NAME] == [[]] * 4
    theirs.push({"state": "unseen"})
    assert "/ok-to-test" in gate.run_of(pull).hold


def test_depends_on_within_one_repository_and_on_one_that_was_never_delivered(gate):
    with gate.github.webhooks.held():
        first = gate.repository.open_pull_request("wei", "First", {"first.c": "1"})
    run = gate.run_of(gate.open({"second.c": "2"}, body=f"depends-on: #{first.number}"))
    files = gate.service.mirror(NAME).list_files(run.commit, ".")
    assert ({"first.c", "second.c"} <= set(files), run.hold) == (True, None)


def test_what_depends_on_refuses(gate):
    theirs = gate.framework.open_pull_request("wei", "A", {"a": ""}, body=f"Depends-on: {NAME}#1")
    pull = gate.open(body=f"Depends-on: {FRAMEWORK}#1")
    assert f"a cycle: {NAME}#1 -> {FRAMEWORK}#1 -> {NAME}#1." in gate.run_of(pull).problem
    assert "a cycle" in gate.run_of(theirs).problem
    theirs.close("wei")
    for line, problem in [
        (f"{FRAMEWORK}#1", "was closed without being merged"),
        (f"{FRAMEWORK}#99", f"there is no pull request {FRAMEWORK}#99"),
        ("other/thing#1", "other/thing is not in kernelgate.toml"),
        ("the other one", "write owner/name#N"),
    ]:
        pull.edit(body=f"Depends-on: {line}")
        assert problem in gate.run_of(pull).problem
    pull.edit(body="")
    gate.work()
    assert summary(pull) == "success"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("Depends-On: a/b#1, c/d.e#22", [("a/b", 1), ("c/d.e", 22)]),
        ("- **Depends on**：\u3000https://github.com/a/b/pull/3/files", [("a/b", 3)]),
        ("x\rdepends-on:\t#4\r", [(NAME, 4)]),
        ("Depends on: the new SDK", []),
        ("Depends-on:\nDepends-on: N/A", []),
        ("<!--\nDepends-on: a/b#1\n-->\n```\nDepends-on: a/b#2\n```\n> Depends-on: a/b#3", []),
    ],
)
def test_depends_on_as_people_type_it(body, named):
    assert named_in(body, NAME) == named


@given(
    st.lists(st.sampled_from(["Depends-on:", " ", "\n", "a/b", "#", "7", "`", "-", "٣"])).map(
        "".join
    )
)
def test_no_line_in_a_comment_or_a_fence_counts(text):
    assert named_in(f"<!--\n{text}\n-->\n~~~\n{text}\n~~~", NAME) == []


def test_an_administrator_may_choose_another_commit_by_hand(gate):
    older, _ = gate.upstream("fine", "newer")
    headers = {"Authorization": f"Bearer {gate.service.admin_token}"}
    asked = {"repository": NAME, "inputs": {"framework": older}}
    gate.client.post("/api/v1/runs", json=asked, headers=headers).raise_for_status()
    support.run_tasks(gate.service, "inputs")
    assert gate.worker.claim().assignment.upstreams[0].commit == older


@taking(BUILD)
def test_pruning_spares_the_build_and_the_commit_that_a_job_has_pinned(gate):
    (pinned,) = gate.upstream("fine")
    gate.work()
    gate.open()
    waiting = gate.worker.claim()
    gate.upstream("newer")
    gate.work()
    gate.clock.advance(days=100)
    prune(gate.service)
    (wheel,) = waiting.assignment.inputs
    assert waiting.request("GET", f"inputs/{wheel.sha256}").text == pinned

    waiting.finish("failed")
    gate.work()
    gate.clock.advance(days=15)
    prune(gate.service)
    assert pinned not in [run.sha for run in gate.runs(event="push")]
    assert (gate.service.mirror(FRAMEWORK).path / "pinned" / pinned).exists()


def test_a_worker_gets_only_its_own_jobs_upstream(gate):
    gate.open()
    claimed = gate.worker.claim()
    assert claimed.request("POST", "upstreams/framework", json={}).content.startswith(b"PACK")
    assert claimed.request("POST", "upstreams/other", json={}).status_code == 404
