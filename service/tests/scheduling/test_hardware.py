"""Jobs that ask for several cards, for labels or for an image."""

import pytest

from kernelgate_service.runs import lifecycle
from kernelgate_service.scheduling.hardware import value_matches
from service.tests.support import ScriptedWorker, job, load, run_tasks, start


@pytest.fixture
def pair(service, client):
    worker = ScriptedWorker(service, client, cards=("0", "1"))
    offer = {"labels": {"generation": "XPU2"}, "images": {"xpu": ["sdk:1"]}}
    worker.present(offer=offer, versions={"driver": "5.0.21.26"})
    return worker


@pytest.mark.parametrize(
    ("value", "wanted", "matches"),
    [
        ("XPU2", "xpu2", True),
        ("XPU2", "xpu", False),
        ("Kunlun P800 OAM", "*P800*", True),
        ("5.10.1", ">=5.9,<6", True),
        ("v5.0.21-beta", ">=5.1", False),
        ("unknown", ">=1", False),
    ],
)
def test_label_values(value, wanted, matches):
    assert value_matches(value, wanted) == matches


def test_a_two_card_job_is_not_starved_and_holds_both_cards(service, pair):
    start(service, job("first"))
    first = pair.claim("0")
    start(service, job("wide", cards=2))
    start(service, job("behind"))
    start(service, job("far behind"))
    assert pair.claim("1") is None  # Taking `behind` would put the two-card job off again.
    first.finish()
    wide = pair.claim("1")
    assert (wide.assignment.job, wide.assignment.cards) == ("wide", ["1", "0"])
    pair.present()
    assert pair.claim("0") is None
    wide.finish()
    assert [pair.claim(card).assignment.job for card in "01"] == ["behind", "far behind"]


def test_nor_is_one_that_must_run_on_a_given_card(service, pair):
    start(service, job("first"))
    first = pair.claim("0")
    run = start(service, job("wide", cards=2))
    start(service, job("behind"))
    with service.database.write() as session:
        lifecycle.lock_run(session, run).jobs[0].attempts[0].require_device = "bench/0"
    assert pair.claim("1") is None
    first.finish()
    assert (pair.claim("1"), pair.claim("0").assignment.cards) == (None, ["0", "1"])


def test_a_worker_that_could_never_run_it_goes_on_with_the_rest(service, client, pair):
    small = ScriptedWorker(service, client, name="small")
    asked = {"labels": {"generation": ["xpu3", "xpu2"], "Driver": [">=5"]}, "image": "sdk:1"}
    start(service, job("wide", cards=2), job("picky", "xpu", **asked), job("plain"))
    run_tasks(service, "demands")
    assert (small.work(), sorted(pair.work())) == (["plain"], ["picky", "wide"])


@pytest.mark.parametrize(
    ("asked", "has", "have"),
    [
        ({"cards": 4}, "4 cards", "2 cards"),
        ({"labels": {"generation": ["xpu3"]}}, "generation xpu3", "2 cards, generation XPU2"),
        ({"labels": {"sdk": ["1"]}}, "sdk 1", "2 cards, no sdk"),
        ({"image": "evil"}, "the image evil", "2 cards, the images sdk:1"),
    ],
)
def test_what_no_worker_has_is_said_before_its_build_has_run(service, pair, asked, has, have):
    run = start(service, job("build"), job("test", "xpu", needs=["build"], **asked))
    run_tasks(service, "demands")
    build, test = load(service, run).jobs
    assert (build.state, test.state, test.verdict) == ("queued", "errored", "infrastructure")
    assert test.detail == f"No worker of pool xpu has {has}. Its workers have: ({have})."


def test_a_job_waits_for_a_worker_that_is_only_away(service, client, pair):
    ScriptedWorker(service, client, name="small")
    pair.request(
        "POST", "presence", json={"worker": "bench", "devices": [], "leaving": True, "offer": {}}
    )
    run = start(service, job("wide", cards=2))
    run_tasks(service, "demands", "unserved")
    assert load(service, run).jobs[0].detail == "Pool cpu has no live worker with 2 cards."
    pair.present()
    assert pair.work() == ["wide"]


def test_a_retry_stays_on_the_only_machine_that_will_do(service, client, pair):
    ScriptedWorker(service, client, name="small")
    start(service, job("wide", cards=2))
    pair.claim().finish("infrastructure")
    run_tasks(service, "unserved")
    assert pair.work() == ["wide"]


def test_an_older_worker_gets_no_job_that_it_would_run_wrongly(service, client):
    old = ScriptedWorker(service, client)
    old.present(offer=None)
    run = start(service, job("ctest", run=None, ctest={}), job("plain"))
    assert old.work() == ["plain"]
    run_tasks(service, "demands")
    assert "(an older kernelgate)" in load(service, run).jobs[0].detail
