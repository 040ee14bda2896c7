"""Every page's answer on one rich history, held to the reports that its workers uploaded."""

import hmac
import json
import re
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from lxml import etree, html
from sqlalchemy import select, union

from dashboards.tests.conftest import DATABASES
from dashboards.tests.rich_history import COLUMNS, EXPECTED_CASE, OPS, Project
from dashboards.tests.test_pages import api, table, text
from dashboards.tests.world import PUBLIC, hidden_fields, served
from kernelgate_dashboards.sentences import translate
from kernelgate_service.results.tables import Finding, Note
from kernelgate_service.runs.tables import Job
from service.tests import support

SECRET = "a-secret-of-the-vendors"
LATEST = "Tidy 9"
DIV = "div/forward/float32/values=wide"


@contextmanager
def receiver(received):
    """A vendor's server, which is down for the first delivery to each path."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            here = received.setdefault(self.path, [])
            here.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(here) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module", params=DATABASES[-1:])
def project(request, tmp_path_factory):
    """Telling it twice would be slow, so it runs on PostgreSQL where there is one."""
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    clock, received = support.Clock(), {}
    clock.ahead = timedelta(days=-3)
    with pytest.MonkeyPatch.context() as patch, receiver(received) as address:
        patch.setattr("kernelgate_service.core.clock.now", clock.now)
        webhooks = [
            {"vendor": "Acme", "url": f"{address}/nights", "secret": SECRET},
            {"vendor": "Acme", "url": f"{address}/pushes", "secret": SECRET, "events": ["push"]},
        ]
        with served(tmp_path_factory.mktemp("rich"), url, webhooks=webhooks) as world:
            project = Project(world, clock)
            project.received = received
            project.tell()
            world.ids = project.runs
            yield project


@pytest.fixture
def world(project):
    return project.world


def page(world, address, **query):
    return html.fromstring(
        world.person().get(address, params=query or None).raise_for_status().text
    )


def badge(world, address):
    return etree.fromstring(world.person().get(address).content).get("aria-label")


def share(statuses):
    return statuses["passed"] / statuses.total()


@pytest.mark.parametrize("run", ["Add kernels", "Unroll add", "Fix a typo", LATEST, None])
def test_each_column_is_one_configuration_and_each_cell_adds_up_its_reports(project, world, run):
    matrix, run = api(world, "matrix", **{"run": project.runs[run]} if run else {}), run or LATEST
    assert [column["job"] for column in matrix["columns"]] == COLUMNS
    assert [column["score"] for column in matrix["columns"]] == [
        share(project.statuses(run, column)) for column in COLUMNS
    ]
    assert {r["op"]: [c["counts"] for c in r["cells"]] for r in matrix["rows"]["items"]} == {
        op: [project.statuses(run, column, op) for column in COLUMNS] for op in OPS
    }


def test_an_op_that_a_vendor_never_selected_is_not_missing(world):
    matrix = api(world, "matrix")
    states = {row["op"]: [c["state"] for c in row["cells"]] for row in matrix["rows"]["items"]}
    assert states["sin"][3:] == ["missing", "not run"]
    assert matrix["columns"][-1]["ops"] == {"conformant": 2}
    exported = {(row["op"], row["job"]): row["state"] for row in table(world, "/matrix.csv")}
    assert exported == {
        (op, job): s for op in OPS for job, s in zip(COLUMNS, states[op], strict=True)
    }


def test_a_red_cell_opens_its_own_failures_and_keeps_the_filters(project, world):
    (link,) = page(world, "/matrix", dtype="float32").xpath("//td[@class='is-failed']/a/@href")
    op = page(world, link)
    assert op.xpath("//tbody/tr/th[@scope='row']/text()") == ["float32"]
    stored = project.stored(LATEST, "ops (p2)")
    failing = {name for name, case in stored.items() if case["status"] == "failed"}
    for address in op.xpath("//td[@class='is-failed']/a/@href | //a[.='All cases']/@href"):
        assert (
            set(page(world, address).xpath("//tbody//a[contains(@href, 'case')]/text()")) == failing
        )


def test_every_shards_cases_are_listed_together(project, world):
    job = world.job(LATEST, "ops (p2, 1/2)")
    pages = [
        api(world, f"jobs/{job.id}/tests", all_shards=True, limit=7, cursor=start)["items"]
        for start in (0, 7, 14)
    ]
    listed = [(test["name"], test["status"]) for items in pages for test in items]
    stored = project.stored(LATEST, "ops (p2)")
    assert sorted(listed) == sorted((name, case["status"]) for name, case in stored.items())
    assert [status for _, status in listed[:2]] == ["failed"] * 2


@pytest.mark.parametrize(
    ("base", "head", "changed"),
    [("Add kernels", "Reword the README", 0), ("Unroll add", "Revert add", 4)],
)
def test_a_rebalance_changes_nothing_in_a_comparison(project, world, base, head, changed):
    found = api(world, "compare", base=project.runs[base], head=project.runs[head])
    wanted = {
        (column, name, case["status"], after)
        for column in COLUMNS
        for name, case in project.stored(base, column).items()
        if (after := project.stored(head, column)[name]["status"]) != case["status"]
    }
    listed = found["differences"]["items"]
    assert {(d["job"], d["name"], d["before"], d["after"]) for d in listed} == wanted
    assert len(listed) == changed
    for each in listed:
        case = api(world, f"jobs/{each['head_job_id']}/case", name=each["name"])["case"]
        assert case["status"] == each["after"]


def test_each_column_is_offered_a_badge_with_the_score_on_its_card(project, world):
    matrix = page(world, "/matrix")
    cards = matrix.xpath("//*[@class='figure']/strong/text()")
    badges = [badge(world, address) for address in matrix.xpath("//*[@id='badges']//img/@src")]
    assert [re.search(r": (\S+) of (\d+) cases", each).groups() for each in badges] == [
        (score, str(project.statuses(LATEST, column).total()))
        for score, column in zip(cards, COLUMNS, strict=True)
    ]
    assert badge(world, "/badges/orion.svg").startswith("orion fast conformance: 100% of 8")
    assert badge(world, "/badges/cpu.svg").startswith("cpu on-torch conformance: 80.0% of 20")


def test_a_lost_shard_raises_no_score_and_mends_no_test(project, world):
    whole = share(project.statuses("Cut 1.0", "ops (p1)"))
    assert share(project.statuses("Lose a shard", "ops (p1)")) > whole
    column = api(world, "matrix", branch="release/1.0")["columns"][0]
    assert (column["score"], column["incomplete"]["run_id"]) == (
        whole,
        project.runs["Lose a shard"],
    )
    said = badge(world, "/badges/acme.svg?branch=release/1.0&job=ops (p1)")
    assert said.endswith(f"{whole:.1%} of 20 cases, strict; the latest run is incomplete")
    alone = api(world, "matrix", run=project.runs["Lose a shard"])
    assert alone["columns"][0]["score"] is None
    assert alone["rows"]["items"][OPS.index("sin")]["cells"][0]["state"] == "incomplete"
    compared = api(
        world, "compare", base=project.runs["Cut 1.0"], head=project.runs["Lose a shard"]
    )
    assert compared["differences"]["items"] == []
    assert [job["job"] for job in compared["jobs"] if job["incomplete"]] == ["ops (p1)"]


def test_home_and_the_branch_pages_agree_on_what_is_red(project, world):
    attention = api(world, "overview")["attention"]
    red = {a["branch"]: a["detail"] for a in attention if a["kind"] == "red_branch"}
    assert red == {
        "main": f"ops (p2, {project.shard_of('div')}/2), unit, soak",
        "release/1.0": "ops (p1, 2/2)",
    }
    for branch, jobs in red.items():
        broken = api(world, "branches", repository=PUBLIC, branch=branch)["broken"]
        assert ", ".join(each["job"]["name"] for each in broken) == jobs
    gone = api(world, "branches", repository=PUBLIC, branch="release/gone")
    assert (gone["deleted"], gone["broken"], "release/gone" in gone["branches"]) == (
        True,
        [],
        False,
    )


def test_the_culprit_is_the_commit_whose_failure_remains(project, world):
    ops = api(world, "branches", repository=PUBLIC)["broken"][0]
    assert (ops["first_red"]["id"], ops["failures"]) == (project.runs["Fix a typo"], 2)
    culprit = project.commits["Vectorise div (#41)"]
    for language, words in (("en", "broken by"), ("zh", "引入者")):
        address = f"/branches?repository={PUBLIC}&lang={language}"
        shown = html.fromstring(world.browser().get(address).text)
        said = " ".join(shown.get_element_by_id("broken").text_content().split())
        assert f"{words} {culprit[:7]} Vectorise div (#41) max #41" in said
        assert ("Unroll add" in said, "Fix a typo" in said) == (False, False)
    ringed = shown.xpath("//tr[.//*[contains(@class, 'broke')]]//*[@class='sha']/text()")
    blamed = ("From max", "Revert add", "Vectorise div (#41)")
    assert ringed == [project.commits[title][:7] for title in blamed]


def test_every_stored_sentence_is_shown_in_the_readers_language(project, world):
    with world.service.database.read() as session:
        judged = select(Job.detail).where(Job.state.in_(("passed", "failed")))
        stored = {*session.scalars(union(judged, select(Finding.evidence), select(Note.text)))}
    assert len(stored) > 10
    # What is left is the name of a test, with its own message.
    shown = (
        re.sub(r"(\w+/forward/|test_).*?(allowed\)\.|:(?= [^a-z]))", "", translate("zh", s))
        for s in stored
    )
    assert [each for each in shown if re.search("[A-Za-z]{2,} [a-z]{2,}", each)] == []
    run = world.browser().get(f"/runs/{project.runs[LATEST]}?lang=zh").text
    assert ("以同样的方式失败" in run, "in the same way" in run) == (True, False)


def test_of_two_skipped_merges_only_the_guilty_one_broke_the_branch(world):
    skips = api(world, "skips")
    blame = {skip["by"]: skip["blame"] for skip in skips["skips"]["items"]}
    assert blame == {"max": "this", "maria": "another"}
    assert {person["name"]: person["broke"] for person in skips["people"]} == {"max": 1, "maria": 0}


def test_a_history_lists_every_stored_result_of_the_test(project, world):
    stored = {
        attempt: case["status"]
        for attempt, report in project.reports.items()
        for case in report["cases"]
        if case["id"] == DIV
    }
    listed, cursor = [], 0
    while cursor is not None:
        found = api(world, "history", repository=PUBLIC, name=DIV, limit=45, cursor=cursor)
        listed, cursor = listed + found["sightings"]["items"], found["sightings"]["next"]
    assert {each["attempt_id"]: each["status"] for each in listed} == stored
    assert len(table(world, "/history.csv", repository=PUBLIC, name=DIV)) == len(stored) > 100
    assert [each["job"] for each in found["devices"] if each["failures"]] == ["ops (p2)"]
    (passed,) = found["last_passed"]
    assert (passed["job"][:7], passed["commit"]) == ("ops (p2", project.commits["Unroll add"])


def test_an_entry_of_an_expectations_file_is_shown_whole(world):
    shown = text(world, "/expectations", "expectations")
    for said in ("float16 forward values=wide sometimes", "2099-01-31", "kp-on not run", "expired"):
        assert said in shown
    assert [row["classes"] for row in table(world, "/expectations.csv")] == ["values=wide", ""]


def test_an_expected_failure_has_its_plot_and_a_job_its_commands(project, world):
    job = world.job(LATEST, f"ops (p1, {project.shard_of('exp')}/2)")
    case = page(world, f"/jobs/{job.id}/case", name=EXPECTED_CASE)
    assert "1 of 2 sampled elements lie beyond" in html.tostring(case, encoding="unicode")
    unit = world.job(LATEST, "unit")
    commands = page(world, f"/jobs/{unit.id}").xpath("//*[@id='commands']//pre/text()")
    assert commands == ["source env.sh", "pytest --junitxml=out.xml"]
    found = api(world, f"attempts/{unit.attempts[0].id}/lines", search="error: expected")
    assert [line["number"] for line in found["lines"]] == [1]


def test_a_second_break_is_news_and_a_failure_that_moved_to_another_shard_is_not(project):
    told = [json.loads(body) for _, body in project.received["/pushes"][1:]]
    assert [news["run"]["id"] for news in told if news["branch"] == "main"] == [
        project.runs[title] for title in ("Unroll add", "Fix a typo", "two merges")
    ]


def test_a_vendor_is_told_once_that_its_nightly_run_broke_and_then_that_it_is_fixed(project, world):
    project.push("Mend the soak test", {"faults/soak": ""})
    project.night("mended night")
    refused, broken, fixed = project.received["/nights"]
    assert refused[1] == broken[1]
    for headers, body in (broken, fixed):
        signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        assert headers["X-Kernelgate-Signature-256"] == f"sha256={signature}"
    for (_, body), action, run in (
        (broken, "broken", "red night"),
        (fixed, "fixed", "mended night"),
    ):
        news = json.loads(body)
        assert (news["action"], news["run"]["id"]) == (action, project.runs[run])
        assert [job["url"] for job in news[action]] == [
            f"{world.url}/jobs/{world.job(run, 'soak').id}"
        ]


def test_the_form_starts_the_commit_that_it_showed_once_with_its_newlines(project, world):
    maria = world.browser("maria")
    form = maria.get("/start", params={"repository": PUBLIC}).text
    shown = project.repository.branches["main"]
    project.push("Slip in", {"README.md": "Later."})
    notes = html.fromstring(form).get_element_by_id("parameter.NOTES").text.removeprefix("\n")
    fields = hidden_fields(form) | {"parameter.NOTES": notes.replace("\n", "\r\n")}
    first, second = (maria.post("/start", data=fields).url.path for _ in range(2))
    run = api(world, first[1:])
    assert (second, run["sha"], run["parameters"]) == (first, shown, {"NOTES": "one\ntwo"})
