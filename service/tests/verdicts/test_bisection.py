import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from kernelgate_service.github.tables import OutboxEntry
from kernelgate_service.runs.tables import Run
from kernelgate_service.verdicts.bisection import rates
from kernelgate_service.verdicts.bisection.queries import culprits
from kernelgate_service.verdicts.bisection.search import Found, step
from service.tests.verdicts.world import BUILD, fails, passes

PIPELINE = """\
jobs:
  build: {pool: cpu, run: "true", artifacts: [lib.so]}
  unit: {pool: cpu, run: "true", needs: [build], junit: [out.xml]}
"""


def search(length, probe, streak=2):
    commits = [str(number) for number in range(length)]
    probes = {commits[-1]: "ff"}
    for count in range(200):
        outcome = step(commits, probes, streak)
        if isinstance(outcome, Found):
            return outcome, count
        probes[outcome.commit] = probes.get(outcome.commit, "") + probe(int(outcome.commit), count)
    raise AssertionError("the search never ends")


@given(st.integers(1, 200), st.integers(0, 200), st.integers(0, 30))
def test_two_flakes_in_a_row_do_not_mislead_it(culprit, after, flaky_from):
    def probe(commit, count):
        return "f" if commit >= culprit or count in (flaky_from, flaky_from + 1) else "p"

    found, probes = search(culprit + after + 1, probe)
    assert found.suspects == [str(culprit)]
    assert probes <= 45


@given(st.integers(2, 30), st.text("pfu", min_size=1, max_size=30))
def test_it_ends_whatever_the_probes_say(length, answers):
    assert isinstance(search(length, lambda _, count: answers[count % len(answers)])[0], Found)


ENDINGS = {
    "commits that do not build": ("ppuuff", Found(["2", "3", "4"])),
    "the last good commit fails too": ("ffff", Found([])),
}


@pytest.mark.parametrize(("truth", "wanted"), ENDINGS.values(), ids=ENDINGS)
def test_endings_without_one_culprit(truth, wanted):
    assert search(len(truth), lambda commit, _: truth[commit])[0] == wanted


@pytest.fixture
def verdict_settings():
    return {"bisect": True}


def branch(world, repo, tests):
    shas = [
        world.commit(repo.commit({".kernelgate.yml": PIPELINE}, f"Change (#{number})"), add=test)
        for number, test in enumerate(tests)
    ]
    world.service.mirror("acme/chip").fetch(str(repo.path), ["main:main"])
    return shas


def found(world, run):
    with world.service.database.read() as session:
        return culprits(session, [world.job(run).id])[world.job(run).id]


def test_the_first_bad_commit_is_found_on_idle_workers_and_its_pull_request_told(world, repo):
    shas = branch(world, repo, [passes, passes, fails("other"), fails(), fails(), fails()])
    world.push(shas[0])
    run = world.push(shas[-1], event="schedule")
    assert (found(world, run).commit, found(world, run).pr_number) == (shas[3], 3)
    assert world.notes(run) == [f"The first bad commit is {shas[3][:7]}, from pull request 3."]
    with world.service.database.read() as session:
        assert set(session.scalars(select(Run.priority).filter_by(parent_id=run))) == {0}
        comment = session.scalars(select(OutboxEntry)).one().wanted
    assert comment["number"] == 3
    assert "`add` in `unit`" in comment["body"]


def test_a_broken_build_is_bisected_too(world, repo):
    shas = branch(world, repo, [passes] * 4)
    world.intercept = lambda lease: lease.assignment.commit in shas[2:] and lease.finish("failed")
    world.push(shas[0], [BUILD])
    assert found(world, world.push(shas[-1], [BUILD])).commit == shas[2]


@pytest.mark.parametrize("later", [0, 2])
def test_where_only_the_driver_changed_it_says_so(world, repo, later):
    upgraded = []
    shas = branch(world, repo, [fails(when=lambda _: upgraded)] * 3)
    world.present(driver="1.0")
    world.push(shas[0])
    upgraded.append(world.present(driver="2.0"))
    culprit = found(world, world.push(shas[later], event="schedule"))
    assert (culprit.state, world.ran(shas[1])) == ("outside", [])
    assert "driver went from 1.0 to 2.0" in culprit.text


def test_the_commit_that_made_a_test_flaky_is_found_by_repeats(world, repo):
    flaky = fails(when=lambda execution: execution.count % 2 == 0)
    shas = branch(world, repo, [passes, passes, flaky, flaky])
    world.push(shas[0])
    run = world.push(shas[-1])
    assert (found(world, run).commit, found(world, run).pr_number) == (shas[2], 2)
    with world.service.database.read() as session:
        assert "fails more often since" in session.scalars(select(OutboxEntry)).one().wanted["body"]


def test_a_flake_that_was_always_there_blames_no_commit():
    commits, probes, dice = [*"abcdef"], {}, random.Random(0)
    while not isinstance(outcome := rates.step(commits, probes), Found):
        probes[outcome.commit] = probes.get(outcome.commit, "") + dice.choice("ppf")
    assert outcome.suspects == []
