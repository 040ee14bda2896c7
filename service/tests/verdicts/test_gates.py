import io
import json
import shutil

import pytest

from kernelgate_service.core.git.diffs import added_lines
from kernelgate_service.results.measurements.coverage import Tally, Unreadable
from kernelgate_service.verdicts.lost_coverage import drift
from service.tests import support
from service.tests.verdicts.world import OPS, conformance

BENCH = support.job("bench", benchmark="times.json")
COVER = support.job("cover", coverage={"report": "lcov.info", "minimum": 80})


def timing(world, **seconds_by_commit):
    """Each commit's op takes its listed times in turn, and then the last."""

    def run(lease):
        times = seconds_by_commit[lease.assignment.commit[0]]
        seconds = times.pop(0) if len(times) > 1 else times[0]
        timings = [{"id": "add", "op": "add", "dtype": "float32", "seconds": [seconds] * 5}]
        report = {"format": 1, "backend": "paddle:xpu", "timings": timings}
        lease.upload("benchmark", "times.json", json.dumps(report).encode())
        return lease.finish()

    world.intercept = run
    return "b" * 40, "a" * 40


TIMES = {
    "the same": ([1], [1.05], "success", 2),
    "faster": ([1], [0.5], "success", 2),
    "slower, twice, against the base run again": ([1], [1.5], "failure", 4),
    "slow once": ([1], [1.5, 1], "success", 4),
    "the machine has slowed": ([1, 1.5], [1.5], "success", 4),
    "not a time": ([1], [-1], "failure", 2),
}


@pytest.mark.parametrize(("before", "after", "wanted", "attempts"), TIMES.values(), ids=TIMES)
def test_benchmark_gate(world, before, after, wanted, attempts):
    base, head = timing(world, b=list(before), a=list(after))
    world.push(base, [BENCH])
    assert world.outcome(world.pull(base, head, [BENCH]))[1] == wanted
    assert len(world.log) == attempts


def test_one_lucky_run_does_not_clear_a_slowdown(world):
    base, head = timing(world, b=[1], a=[2, 2, 1, 2, 1, 2])
    run = world.pull(base, head, [BENCH], pr_number=1)
    world.rerun(run)
    assert world.outcome(run) == ("new", "failure")
    assert world.outcome(world.pull(base, head, [BENCH], pr_number=1)) == ("new", "failure")


def test_a_base_with_no_timings_is_measured(world):
    run = world.pull(*timing(world, b=[1], a=[2]), [BENCH])
    assert world.outcome(run) == ("new", "failure")
    assert world.job(run).detail.startswith("Slower than on the base (bbbbbbb): add: ")


@pytest.mark.parametrize(
    ("hits", "wanted", "said"),
    [
        (1, "success", "2 of 2 changed lines ran (100.0%)."),
        (0, "failure", "1 of 2 changed lines ran (50.0%); 80% must. Not run: src/加 法.c:3."),
        ("x", "failure", "no number or count"),
    ],
)
def test_coverage_gate(world, repo, hits, wanted, said):
    base = repo.commit({"src/加 法.c": "old\n"})
    head = repo.commit({"src/加 法.c": "old\nnew\nnew\n// comment\n", "README": "x\n"})
    world.service.mirror("acme/chip").fetch(str(repo.path), ["main:main"])
    report = f"SF:/build/7/src/加 法.c\nDA:1,0\nDA:2,5\nDA:3,{hits}\nend_of_record\n"
    world.intercept = lambda lease: lease.upload("coverage", "x", report.encode()) or lease.finish()
    run = world.pull(base, head, [COVER])
    assert world.outcome(run)[1] == wanted
    assert said in " ".join([world.job(run).detail, *world.notes(run)])


def cobertura(source, filename):
    lines = '<lines><line number="1" hits="3"/><line number="2" hits="0"/></lines>'
    return (
        '<?xml version="1.0"?><!DOCTYPE coverage SYSTEM "coverage.dtd">'
        f"<coverage><sources><source>{source}</source></sources>"
        f'<class filename="{filename}">{lines}</class></coverage>'
    )


def tally(report):
    counted = Tally({"a/util.py": {1, 2}, "new.py": {1}}, ["a/util.py", "b/util.py", "util.py"])
    counted.read(io.BytesIO(report))
    return counted.result()


REPORTS = {
    "Cobertura, relative to a source folder": cobertura("/work/a", "util.py").encode(),
    "Cobertura from Windows": cobertura("C:", "work\\a\\util.py").encode("utf-16"),
    "lcov from Windows": b"\xef\xbb\xbfSF:a/util.py\r\nDA:1,3,sum\r\nDA:2,0\r\nend_of_record\r\n",
    "lcov with a file twice": b"SF:./a/util.py\nDA:1,1\nDA:2,0\nend_of_record\n"
    b"SF:a/util.py\nDA:1,0\nend_of_record\nSF:b/util.py\nDA:2,1\nend_of_record",
}


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_coverage_reports(report):
    wanted = {"covered": 1, "total": 2, "missed": ["a/util.py:2"], "unreported": ["new.py"]}
    assert tally(report) == wanted


@pytest.mark.parametrize(
    "report", [b"", b"{}", b"SF:a/util.py\nDA:1,1\n", cobertura("", "a/util.py")[:-9].encode()]
)
def test_a_report_that_is_empty_or_cut_short_is_refused(report):
    with pytest.raises(Unreadable):
        tally(report)


def test_added_lines_have_their_real_paths_and_numbers(service, repo):
    odd = 'say "加\\法".c'
    base = repo.commit({"a": "1\n2\n3\n4\n", "shorter": "1\n2\n"})
    head = repo.commit({"a": "++ b\n1\n2\n@@ -1 +9 @@\n>\n4\n", "shorter": "1\n", odd: "x"})
    mirror = service.mirror("acme/chip")
    mirror.fetch(str(repo.path), ["main:main"])
    wanted = {"a": {1: "++ b", 4: "@@ -1 +9 @@", 5: ">"}, odd: {1: "x"}}
    assert added_lines(mirror, base, head) == wanted


@pytest.mark.parametrize(("kind", "job"), [("benchmark", BENCH), ("coverage", COVER)])
def test_a_report_that_storage_has_lost_fails_the_job_and_says_so(world, repo, kind, job):
    base, head = repo.commit({"a.c": "old\n"}), repo.commit({"a.c": "new\n"})
    world.service.mirror("acme/chip").fetch(str(repo.path), ["main:main"])

    def run(lease):
        lease.upload(kind, "report", b"{}")
        shutil.rmtree(world.service.home / "blobs")
        return lease.finish()

    world.intercept = run
    assert "report is no longer in storage." in world.job(world.pull(base, head, [job])).detail


def test_drift_leaves_out_an_op_whose_passing_cases_differ(world):
    def run(lease):
        first = not lease.assignment.env["KERNELGATE_PR"]
        report = json.loads(conformance({"add_1": None, "exp_1": None, f"add_{first}": None}))
        fixed = {"kind": "forward", "dtype": "float32", "mean_ulps": 0, "digest": str(first)}
        report["ops"] = [
            {"op": op, "worst_ulps": 1 if first else 4, **fixed} for op in ("add", "exp")
        ]
        lease.upload("conformance", "x", json.dumps(report).encode())
        return lease.finish()

    world.intercept = run
    base = world.commit()
    world.push(base, [OPS])
    notes = world.notes(world.pull(base, world.commit(), [OPS]))
    assert notes[-1] == "Precision fell: exp forward float32 (1 to 4 ulps)."


def test_drift():
    def summaries(**ops):
        fixed = {"kind": "forward", "dtype": "float32", "variant": None}
        return [{"op": op, "worst_ulps": u, "digest": d, **fixed} for op, (u, d) in ops.items()]

    before = summaries(add=(0.5, "a"), exp=(1, "a"), log=(3, "a"), sin=(1, "a"))
    after = summaries(add=(0.5, "a"), exp=(3, "b"), log=(1, "b"), sin=(1.1, "b"))
    assert drift(before, after) == [
        "Precision fell: exp forward float32 (1 to 3 ulps).",
        "Precision rose: log forward float32 (3 to 1 ulps).",
        "Results changed, at the same precision: sin forward float32.",
    ]
