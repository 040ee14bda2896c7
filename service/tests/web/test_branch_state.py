"""A vendor's colour on a branch."""

from types import SimpleNamespace

import pytest

from kernelgate_service.web.api.branches import latest_jobs, worst_state

WORDS = {"flaked": ("failed", "flaky", True), "known": ("failed", "pre-existing", True)}


def run(event="push", **states):
    jobs = []
    for name, word in states.items():
        state, verdict, excused = WORDS.get(word, (word, None, False))
        facts = {"state": state, "verdict": verdict, "excused": excused}
        jobs.append(SimpleNamespace(name=name, required=name != "advisory", **facts))
    return SimpleNamespace(event=event, jobs=jobs)


SCENARIOS = {
    "a commit in progress hides no red": ([run(a="running"), run(a="failed")], "failed"),
    "nor does one that filters the job out": ([run(a="skipped"), run(a="failed")], "failed"),
    "nor one with a broken pipeline": ([run(), run(a="failed")], "failed"),
    "a fix clears it": ([run(a="passed"), run(a="failed")], "passed"),
    "a removed job is forgotten": ([run(a="passed"), run(a="passed", b="failed")], "passed"),
    "a nightly job counts": ([run(a="passed"), run("schedule", b="failed")], "failed"),
    "a flake is green": ([run(a="flaked")], "passed"),
    "an old break is still red": ([run(a="known")], "failed"),
    "advisory jobs yield": ([run(a="passed", advisory="failed")], "passed"),
    "unless they are all there is": ([run(advisory="failed")], "failed"),
}


@pytest.mark.parametrize(("newest_first", "state"), SCENARIOS.values(), ids=SCENARIOS)
def test_branch_state(newest_first, state):
    assert worst_state(latest_jobs(newest_first)) == state
