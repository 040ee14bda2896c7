"""What the pages and the API say."""

import csv
import io
from urllib.parse import urljoin, urlsplit

import httpx
import pytest
from lxml import etree, html

from dashboards.tests.world import (
    BAD_CASE,
    FLAKY_TEST,
    FORMULA,
    HUSH,
    MARKUP,
    PRIVATE,
    PUBLIC,
    served,
)
from kernelgate_cli import following
from service.tests import support


def api(world, path, login=None, **query):
    return world.person(login).get(f"/api/v1/{path}", params=query).raise_for_status().json()


def text(world, path, element="main", login=None, **query):
    page = html.fromstring(world.person(login).get(path, params=query).raise_for_status().text)
    return " ".join(page.get_element_by_id(element).text_content().split())


def table(world, path, **query):
    content = world.person().get(path, params=query).raise_for_status().content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_every_link_leads_somewhere_and_markup_stays_text(world):
    """Follows a few links of each shape, starting from the home page."""
    client, todo, visits, shown_as_text = world.person("admin"), ["/"], {}, set()
    for address in todo:
        answer = client.get(address)
        assert answer.status_code == 200, address
        if not answer.headers["content-type"].startswith("text/html"):
            continue
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        page = html.fromstring(answer.text)
        assert not page.xpath("//*[@id='injected' or @style] | //script[not(@src)]"), address
        if MARKUP in page.text_content():
            shown_as_text.add(urlsplit(address).path.split("/")[1])
        for link in page.xpath("//a/@href | //@src | //link/@href"):
            link = urlsplit(urljoin(address, link))
            keys = tuple(pair.partition("=")[0] for pair in link.query.split("&"))
            shape = "".join(letter for letter in link.path if not letter.isdigit()), keys
            target = link._replace(fragment="").geturl()
            worth_it = not {"lang", "theme"} & {*keys} and visits.get(shape, 0) < 3
            if not link.netloc and worth_it and target not in todo:
                visits[shape] = visits.get(shape, 0) + 1
                todo.append(target)
    pages = {"", "runs", "pulls", "jobs", "branches", "flaky", "history", "fleet", "expectations"}
    assert shown_as_text >= pages


def test_home_says_which_vendor_is_red_and_what_needs_attention(each_world):
    overview = api(each_world, "overview")
    (health,) = overview["repositories"]
    on_main = {vendor: by["main"] for vendor, by in health["vendors"].items()}
    assert {vendor: each["state"] for vendor, each in on_main.items()} == {
        "Acme": "failed",
        "cpu": "passed",
        "Orion": "failed",
    }
    assert [commit["state"] for commit in on_main["Acme"]["history"]] == [*["failed"] * 2, "passed"]
    attention = text(each_world, "/", "attention")
    for line in ("Acme is red on main ops", "host/1 is out of service", "#9 is on hold"):
        assert line in attention


@pytest.mark.parametrize(
    ("run", "says"),
    [
        ("blamed", ["This cannot merge", "This change is at fault"]),
        ("skipped", ["This can merge", "Skipped by maria with skip-ci: ops"]),
        ("held", ["Not decided yet", "/ok-to-test"]),
        ("problem", ["This cannot merge", f"line 3: unknown key {MARKUP}"]),
        ("green", ["This run passed"]),
    ],
)
def test_a_run_says_whether_it_can_merge(world, run, says):
    answer = text(world, f"/runs/{world.ids[run]}", "answer")
    assert [phrase for phrase in says if phrase not in answer] == []


def test_a_branch_names_the_commit_that_broke_it(each_world):
    ids = each_world.ids
    broken = api(each_world, "branches", repository=PUBLIC.upper())["broken"]
    assert {(b["job"]["name"], b["first_red"]["id"], b["last_green"]["id"]) for b in broken} == {
        (job, ids["red"], ids["green"]) for job in ("ops", "partner")
    }
    culprits = {b["job"]["name"]: b["culprit"] and b["culprit"]["commit"] for b in broken}
    assert culprits == {"ops": each_world.culprit, "partner": None}
    assert each_world.culprit[:7] in text(each_world, "/branches", "broken", repository=PUBLIC)


def test_the_matrix_sorts_ops_into_four_states_and_filters_them(each_world):
    def states(**query):
        rows = api(each_world, "matrix", **query)["rows"]["items"]
        return {row["op"]: [cell["state"] for cell in row["cells"]] for row in rows}

    assert states() == {
        "add": ["missing", "conformant"],
        "remainder": ["failing", "conformant"],
        "exp": ["failing", "conformant"],
        "sin": ["fallback", "conformant"],
    }
    assert states(family="unary", dtype="float32") == {
        "exp": ["conformant", "conformant"],
        "sin": ["fallback", "conformant"],
    }
    assert list(states(state="missing")) == ["add"]
    assert states(kind="gradient") == states(variant="tf32") == {}
    assert states(run=each_world.ids["green"], q="REM") == {"remainder": ["conformant"] * 2}
    acme = api(each_world, "matrix")["columns"][0]
    assert [each["score"] for each in acme["scores"]] == [6 / 16, 6 / 16, 7 / 16]


def test_a_badge_gives_the_score_and_its_profile(world):
    badge = etree.fromstring(world.person().get("/badges/acme.svg").content)
    assert badge.get("aria-label") == "acme conformance: 37.5% of 16 cases, strict"


def test_two_runs_are_compared_case_by_case(world):
    def changes(base, head, login=None, **query):
        asked = {"base": world.ids[base], "head": world.ids[head], **query}
        return api(world, "compare", login, **asked)["differences"]

    (worse,) = changes("green", "red")["items"]
    assert [worse[key] for key in ("change", "job", "name")] == ["worse", "ops", BAD_CASE]
    assert [each["change"] for each in changes("red", "green")["items"]] == ["better"]
    whole = changes("green", "red", "oona")["items"]
    paged = [changes("green", "red", "oona", limit=2, cursor=start) for start in (0, 2)]
    assert (len(whole), [page["next"] for page in paged]) == (3, ["2", None])
    assert paged[0]["items"] + paged[1]["items"] == whole


def test_a_case_shows_got_against_wanted_and_other_vendors(world):
    address = f"/jobs/{world.job('blamed', 'ops').id}/case"
    failure = text(world, address, "failure", name=BAD_CASE)
    assert "remainder(x=-7, y=3) in float32 Got-1 Wanted2" in failure
    others = api(world, address[1:], name=BAD_CASE)["others"]
    assert [(other["vendor"], other["run_id"], other["status"]) for other in others] == [
        ("cpu", world.ids["blamed"], "passed"),
        ("Acme", world.ids["still red"], "failed"),
    ]


def test_a_flaky_test_is_listed_with_its_history(world):
    assert FLAKY_TEST in text(world, "/flaky", "flaky")
    (device,) = api(world, "history", repository=PUBLIC, name=FLAKY_TEST)["devices"]
    assert (device["pool"], device["failures"]) == ("xpu", 1)


def test_a_failing_tests_history_says_where_it_last_passed(world):
    (seen,) = api(world, "history", repository=PUBLIC, name=BAD_CASE, pool="xpu")["last_passed"]
    assert (seen["status"], seen["pr_number"]) == ("passed", None)
    page = text(world, "/history", repository=PUBLIC, name=BAD_CASE)
    assert f"On xpu it last passed at {seen['commit'][:7]}." in page
    assert "npu" not in page


def test_a_search_that_stopped_short_says_so(world, monkeypatch):
    note = "Older runs have not been searched."
    assert note not in text(world, "/runs", q="no such title")
    monkeypatch.setattr("kernelgate_service.web.api.run_search._SEARCHED", 2)
    assert note in text(world, "/runs", q="no such title")
    assert [row["title"] for row in table(world, "/runs.csv", q=FORMULA)] == [f"'{FORMULA}"]


def test_a_private_index_asks_its_client_to_sign_in(world):
    answer = world.person().get(f"/wheels/{PRIVATE}/simple/")
    assert (answer.status_code, answer.headers["WWW-Authenticate"][:5]) == (401, "Basic")


def test_submit_follows_a_run_past_a_log_that_it_may_not_read(world, monkeypatch, capsys):
    monkeypatch.setattr(following, "_OUTAGE_SECONDS", 0)
    with httpx.Client(base_url=f"{world.url}/api/v1/", trust_env=False) as stranger:
        assert following.Follower(stranger, world.ids["green"]).follow() == "passed"
    printed = capsys.readouterr().out
    assert ("configured" in printed, "partner-unit" in printed, HUSH in printed) == (
        True,
        True,
        False,
    )


def test_an_advisory_jobs_tile_says_that_it_does_not_block(world):
    jobs = support.job("must", "tiles"), support.job("may", "tiles", required=False)
    run_id = support.start(world.service, *jobs, event="manual", hold="Only to be looked at.")
    page = html.fromstring(world.person().get("/runs", params={"pool": "tiles"}).text)
    tiles = page.get_element_by_id(f"run-{run_id}").find_class("tile")
    assert [(tile.get("title"), "advisory" in tile.classes) for tile in tiles] == [
        ("must: waiting", False),
        ("may: waiting, advisory", True),
    ]


def test_an_empty_filter_is_no_filter(world):
    whole = api(world, "flaky", "admin")["items"]
    assert any(test["quarantine"] for test in whole)
    assert api(world, "flaky", "admin", repository="", pool="")["items"] == whole


def test_skips_show_what_broke_afterwards(each_world):
    skips = api(each_world, "skips")
    assert skips["labels"] == [{"name": "skip-ci: ops", "skipped": 1, "merged": 1, "broke": 1}]
    assert "maria broke the branch" in text(each_world, "/skips", "skips")
    assert api(each_world, "skips", by="nobody")["skips"]["items"] == []


def test_the_fleet_counts_cards_queues_and_waits(each_world):
    run_id, worker = each_world.start("counted", "a", "b", "c")
    running = worker.claim()
    fleet = api(each_world, "fleet", pool="counted")
    (pool,), (host,) = fleet["pools"], fleet["workers"]["items"]
    assert [pool[key] for key in ("cards", "running", "queued", "finished")] == [1, 1, 2, 0]
    assert host["cards"][0]["job_id"] == each_world.job(run_id, running.assignment.job).id
    worker.present(broken=["0"])
    assert "Jobs wait for counted, which has no usable card" in text(each_world, "/", "attention")
    worker.present()
    running.finish()
    worker.work()
    (pool,) = api(each_world, "fleet", pool="counted")["pools"]
    assert pool["finished"] == 3
    assert 0 < pool["median_wait_seconds"] <= pool["p95_wait_seconds"]


def test_runs_are_paged_and_searched(each_world):
    whole, paged, cursor = api(each_world, "runs", limit=500)["items"], [], {}
    while cursor is not None:
        page = api(each_world, "runs", limit=3, **cursor)
        paged, cursor = paged + page["items"], page["next"] and {"cursor": page["next"]}
    assert [run["id"] for run in paged] == sorted((run["id"] for run in whole), reverse=True)
    assert "control" not in {run["event"] for run in whole}
    old, new = (api(each_world, "runs", event=word)["items"] for word in ("control", "baseline"))
    assert (old, {run["event"] for run in new}) == (new, {"control"})
    for query in ({"q": "#7"}, {"q": "break REM"}, {"repository": PUBLIC.upper(), "pr": 7}):
        found = api(each_world, "runs", **query)["items"]
        assert [run["id"] for run in found] == [each_world.ids["blamed"]]
    for literal in ("%", "_", "\0"):
        assert api(each_world, "runs", q=literal)["items"] == []


def test_exports_keep_text_as_text(world):
    titles = {row["title"] for row in table(world, "/runs.csv", branch="main", event="push")}
    assert titles == {f"'{FORMULA}", f"Speed up remainder {MARKUP}", "Tidy"}
    tests = table(world, f"/jobs/{world.job('green', f'unit {MARKUP}').id}/tests.csv")
    assert [row["name"] for row in tests] == [f"'{FORMULA}", FLAKY_TEST]


def test_summary_tables_are_exported_too(world):
    def cells(path, *columns, **query):
        return [[row[column] for column in columns] for row in table(world, path, **query)]

    assert cells("/skips/totals.csv", "of", "name", "broke") == [
        ["label", "skip-ci: ops", "1"],
        ["person", "maria", "1"],
    ]
    devices = cells("/history/devices.csv", "pool", "failures", repository=PUBLIC, name=FLAKY_TEST)
    assert devices == [["xpu", "1"]]
    runs = {"base": world.ids["green"], "head": world.ids["red"]}
    assert ["ops", "1", "0"] in cells("/compare/jobs.csv", "job", "worse", "better", **runs)
    scores = [
        score for vendor, score in cells("/scores.csv", "vendor", "score") if vendor == "Acme"
    ]
    assert scores == ["0.375", "0.375", "0.4375"]


@pytest.mark.parametrize(
    ("met", "conclusion", "says"),
    [(False, "failure", "cannot merge"), (None, "pending", "Not decided")],
)
def test_a_listed_run_whose_jobs_passed_says_if_it_still_cannot_merge(world, met, conclusion, says):
    conditions = [{"name": "template", "met": met, "title": "Fill it in", "text": ""}]
    run_id, worker = world.start(f"unmet-{met}", "build", conditions=conditions)
    worker.work()
    (listed,) = api(world, "runs", pool=f"unmet-{met}")["items"]
    assert (listed["state"], listed["conclusion"]) == ("passed", conclusion)
    assert says in text(world, "/runs", f"run-{run_id}", pool=f"unmet-{met}")


def test_artifacts_are_attachments_and_the_latest_is_from_a_green_run(world):
    asked = {"repository": PUBLIC, "branch": "main", "job": "build"}
    answer = world.person().get("/api/v1/latest/dist/*.whl", params=asked)
    assert answer.content == MARKUP.encode()
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["content-disposition"].startswith(
        'attachment; filename="plugin-1.0-py3-none-any.whl"'
    )
    assert answer.headers["x-kernelgate-attempt"] == str(world.job("green", "build").attempts[0].id)
    assert world.person().get("/api/v1/latest/dist/x", params=asked).status_code == 404
    never_green = asked | {"branch": "develop"}
    assert world.person().get("/api/v1/latest/dist/*.whl", params=never_green).status_code == 404


def test_a_log_is_read_by_offset_line_search_or_first_error(world):
    path = f"attempts/{world.job('green', 'build').attempts[0].id}"

    def numbers(**query):
        return [line["number"] for line in api(world, f"{path}/lines", **query)["lines"]]

    whole = world.person().get(f"/api/v1/{path}/log.txt").content
    for offset in (0, 100, len(whole), len(whole) + 1):
        assert world.person().get(f"/api/v1/{path}/log?offset={offset}").content == whole[offset:]
    assert numbers() == list(range(302, 702))
    assert numbers(start=700) == [700, 701]
    assert 200 in numbers(line=200)
    assert numbers(search="KERNEL 9") == [9, *range(90, 100)]
    assert api(world, f"{path}/lines", search="linking")["next"] == 201
    assert api(world, f"{path}/lines", first_error=True)["line"] == 100


def test_an_unchanged_page_is_not_sent_again(world):
    run_id, worker = world.start("polled", "build", hold="Held.")
    first = world.person().get(f"/runs/{run_id}", headers={"HX-Request": "true"})
    assert "<html" not in first.text
    headers = {"HX-Request": "true", "X-Page-Version": first.headers["X-Page-Version"]}
    assert world.person().get(f"/runs/{run_id}", headers=headers).status_code == 204
    support.start(world.service, event="pull_request", pr_number=1000 + worker.token_id)
    assert "has replaced" in world.person().get(f"/runs/{run_id}", headers=headers).text


@pytest.mark.parametrize(
    ("path", "status", "says"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/runs/987654", 404, "no such run"),
        ("/runs/seven", 422, "run_id"),
        (f"/runs/{10**30}", 422, "run_id"),
        ("/runs?limit=100000", 422, "limit"),
    ],
)
def test_errors_are_pages_for_people_and_json_for_programs(world, path, status, says):
    page, answer = world.person().get(path), world.person().get(f"/api/v1{path}")
    assert page.status_code == answer.status_code == status
    assert says in html.fromstring(page.text).get_element_by_id("main").text_content()
    assert answer.json()["detail"]


def test_a_failure_of_our_own_is_a_page_that_reveals_nothing(world, monkeypatch):
    monkeypatch.setattr("kernelgate_service.web.api.skips.get_skips", lambda *_: 1 / 0)
    answer = world.browser().get("/skips")
    assert answer.status_code == 500
    assert "Its log has the cause" in answer.text
    assert "division" not in answer.text


def test_empty_pages_say_what_to_do_first(tmp_path):
    with served(tmp_path) as empty:
        for path, advice in {
            "/": "kernelgate submit",
            "/runs": "kernelgate submit",
            "/branches": "push a commit",
            "/matrix": "conform:",
            "/flaky": "junit or conform",
            "/skips": "skip-ci: NAME",
            "/expectations": "Name an expectations file",
            "/fleet": "kernelgate pool add",
        }.items():
            assert advice in text(empty, path), path
