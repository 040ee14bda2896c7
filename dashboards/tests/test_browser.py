"""The main journeys, in Chromium. Any console error fails the test that caused it."""

import re
import shutil
from urllib.parse import urlencode

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from dashboards.tests.world import ADMIN_TOKEN, BAD_CASE, FLAKY_TEST, MARKUP, PUBLIC

TIMEOUT_MS = 60_000
PHONE = {"width": 375, "height": 720}


@pytest.fixture(scope="module")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(chromium, world):
    """Opens a page in a new browser profile."""
    complaints, contexts = [], []

    def open_page(path, **options):
        contexts.append(chromium.new_context(base_url=world.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or complaints.append(r))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


def every_page(world):
    ops, ids = world.job("blamed", "ops").id, world.ids
    return [
        *("/", "/runs", "/branches", "/matrix", "/ops/remainder", "/flaky", "/skips"),
        *("/expectations", "/fleet", "/sign-in", f"/runs/{ids['blamed']}", f"/jobs/{ops}/tests"),
        f"/jobs/{ops}?start=690",
        f"/jobs/{ops}/case?{urlencode({'name': BAD_CASE})}",
        f"/history?{urlencode({'repository': PUBLIC, 'name': FLAKY_TEST})}",
        f"/compare?base={ids['green']}&head={ids['red']}",
    ]


@pytest.mark.parametrize(
    "profile",
    [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE, "locale": "zh-CN"}],
    ids=["light desktop in English", "dark phone in Chinese"],
)
def test_every_page_is_accessible_and_fits_its_screen(visit, world, profile):
    page, axe, findings = visit("/", **profile), Axe(), []
    page.context.add_init_script(axe.axe_script)
    for path in every_page(world):
        page.goto(path)
        findings += [
            (path, violation["id"], violation["nodes"][0]["html"], len(violation["nodes"]))
            for violation in page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            findings.append((path, "wider than the screen"))
        assert page.locator("#injected").count() == 0
    assert findings == []


def test_an_author_goes_from_a_red_check_to_a_reproducer(visit):
    page = visit(f"/pulls/{PUBLIC}/7", permissions=["clipboard-read", "clipboard-write"])
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Break remainder {MARKUP}")
    expect(page.locator("#answer")).to_contain_text("This change is at fault")
    page.get_by_role("link", name=BAD_CASE).click()
    expect(page.get_by_role("img", name="2 of 4 sampled elements lie beyond")).to_be_visible()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"kernelgate repro --run --job {page.url.partition('/case')[0]} {BAD_CASE}"


def test_a_log_is_searched_by_keyboard_and_its_lines_have_addresses(visit, world):
    page = visit(f"/jobs/{world.job('green', 'build').id}")
    page.get_by_role("link", name="First error").click()
    expect(page.locator(".chosen")).to_have_text(f"100kernels.cc:7: error: {MARKUP}")
    expect(page.locator(".chosen")).to_be_in_viewport()
    expect(page.locator(".chosen .c1")).to_have_css("color", "rgb(255, 139, 148)")
    page.keyboard.press("/")
    page.keyboard.type("unit 555\n")
    expect(page.locator(".line")).to_have_count(1)
    page.get_by_role("link", name="555", exact=True).press("Enter")
    expect(page).to_have_url(re.compile("line=555"))
    expect(page.locator("#L555.chosen")).to_be_in_viewport()


def test_a_running_job_updates_in_place(visit, world):
    run_id, worker = world.start("watched", "build")
    claimed, start = worker.claim(), b"starting\n" * 100
    claimed.log(start)
    page = visit(f"/jobs/{world.job(run_id, 'build').id}")
    search = page.get_by_role("searchbox", name="Search the log")
    search.fill("half typed")
    claimed.log(b"more\n" * 100 + b"the last word\n", len(start))
    claimed.finish()
    expect(page.get_by_text("the last word")).to_be_in_viewport()
    expect(page).to_have_title("passed: build · kernelgate")
    expect(search).to_have_value("half typed")
    expect(search).to_be_focused()


def test_a_live_log_stays_still_under_a_reader_who_has_scrolled_up(visit, world):
    run_id, worker = world.start("scrolled", "build")
    claimed, start = worker.claim(), b"starting\n" * 500
    claimed.log(start)
    page = visit(f"/jobs/{world.job(run_id, 'build').id}")
    line = page.locator("#L200")
    line.scroll_into_view_if_needed()
    place = line.bounding_box()
    claimed.log(b"more\n" * 300, len(start))
    expect(page.locator("#log")).to_contain_text("800 lines")
    assert line.bounding_box() == place
    claimed.finish()


def test_a_phone_shows_the_column_that_matters(visit, world):
    page = visit("/skips", viewport=PHONE)
    expect(page.get_by_role("columnheader", name="Broke").first).to_be_in_viewport(ratio=1)
    for path, cell in (("/branches", ".grid td .is-failed"), ("/matrix", ".matrix td.is-failed")):
        page.goto(f"{path}?repository={PUBLIC}&branch=main")
        box = page.locator(cell).first.bounding_box()
        assert 0 < box["x"] < PHONE["width"] - box["width"], path


def test_a_maintainer_signs_in_with_github_then_re_runs_and_cancels(visit, world):
    run_id, worker = world.start("tended", "build")
    worker.work(build="failed")
    world.github.browser_user = "maria"
    page = visit(f"/runs/{run_id}")
    page.get_by_role("link", name="Sign in to re-run").click()
    page.get_by_role("link", name="Sign in with GitHub").click()
    page.get_by_role("button", name="Re-run failed jobs").dblclick()
    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator("#answer")).to_contain_text("Cancelled by maria.")


def test_an_administrator_drains_a_worker(visit, world):
    _, worker = world.start("drained")
    page = visit("/sign-in?back=/fleet?pool=drained")
    page.get_by_label("Administrator's token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Drain").click()
    expect(page.locator("#workers")).to_contain_text("draining")
    assert worker.present()["draining"]


def test_filters_language_and_theme_are_kept(visit):
    page = visit("/matrix")
    ops = page.locator("#matrix tbody th a")
    page.get_by_label("Family").select_option("unary")
    expect(ops).to_have_text(["exp", "sin"])
    expect(page).to_have_url("/matrix?family=unary")
    page.get_by_role("link", name="Dark").click()
    page.get_by_role("link", name="中文").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("一致性")
    expect(ops).to_have_text(["exp", "sin"])
    page.goto("/fleet")
    expect(page.get_by_role("heading", level=1)).to_have_text("集群")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
