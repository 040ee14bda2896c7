"""`kernelgate compare`, `coverage` and `bench`."""

import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_cli.main import main
from kernelgate_conformance.commands.compare import compare_reports
from kernelgate_conformance.output.terminal import summary
from kernelgate_conformance.report import CaseResult, Report
from kernelgate_conformance.timings import Timing, Timings, TimingsError, changes


def kernelgate(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


def saved(conform, name, *options, fault=""):
    conform("--ops", "add,multiply", *options, fault=fault)
    Path("report.json").rename(name)


def test_an_upgrade_that_moves_the_last_bit_shows_as_drift(conform):
    for name, flushes in (("a.json", ""), ("same.json", ""), ("b.json", "flush")):
        saved(conform, name, "--profile", "relaxed", fault=flushes)
    assert "Precision changed in 0 of the 2" in kernelgate("compare a.json same.json").output
    ran = kernelgate("compare a.json b.json --json out.json")
    assert ran.exit_code == 1
    assert "Newly in need of a relaxation" in ran.output
    assert "Numbers changed while still passing (1):\n  multiply forward float32" in ran.output
    assert (
        json.loads(Path("out.json").read_text())["numbers_changed"][0]["after"]["op"] == "multiply"
    )


def test_a_new_failure_exits_1_and_its_repair_exits_0(conform):
    saved(conform, "good.json")
    saved(conform, "bad.json", fault="tail")
    broken, mended = (
        kernelgate("compare good.json bad.json"),
        kernelgate("compare bad.json good.json"),
    )
    assert (broken.exit_code, mended.exit_code) == (1, 0)
    assert "Newly failing" in broken.output
    assert "got 77" in broken.output
    assert "Newly passing" in mended.output
    assert "Precision changed in 0 of the 1" in broken.output


@pytest.mark.parametrize(
    ("before", "after", "heading"),
    [
        ("passed", "crashed", "newly_failing"),
        ("passed", "xfailed", "newly_failing"),
        ("xfailed", "failed", "newly_failing"),
        (None, "failed", "newly_failing"),
        ("passed", "fallback", "no_longer_covered"),
        ("passed", None, "no_longer_covered"),
        ("xfailed", "xpassed", "newly_passing"),
        ("fallback", "passed", "newly_covered"),
        (None, "passed", "newly_covered"),
        ("failed", "failed", None),
        ("failed", "xfailed", None),
        ("unsupported", "xfailed", None),
    ],
)
def test_where_a_change_of_status_is_listed(before, after, heading):
    base, head = (
        Report("toy:card", [CaseResult("id", "add", "int8", "forward", status)] if status else [])
        for status in (before, after)
    )
    listed = [name for name, found in vars(compare_reports(base, head)).items() if found]
    assert listed == ([heading] if heading else [])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{", "b.json: not JSON"),
        ("[]", "b.json: not a conformance report"),
        ('{"format": 1, "backend": "x", "cases": [], "seed": 4}', "the seeds differ"),
        ('{"format": 1, "backend": "x", "timings": []}', "the other holds timings"),
        ('{"format": 1, "backend": "x", "timings": [{}]}', '"id" must be a str'),
    ],
)
def test_files_that_cannot_be_compared_exit_2(tmp_path, monkeypatch, text, problem):
    monkeypatch.chdir(tmp_path)
    Report("x").write(Path("a.json"))
    Path("b.json").write_text(text)
    ran = kernelgate("compare a.json b.json")
    assert ran.exit_code == 2
    assert problem in ran.output


def test_coverage_has_a_column_for_each_variant(conform):
    options = "--ops add,sin --dtypes float32,int8 --kinds forward --depth quick"
    ran = kernelgate(f"coverage --backend toy:card {options} --variant default,TOY_FAULT=tail")
    rows = [[cell.split() for cell in line.split("|")] for line in ran.output.splitlines()]
    assert [[], ["toy:card"], ["toy:card", "TOY_FAULT=tail"]] in rows
    assert [["add", "forward"], ["-", "ok"], ["-", "FAIL"]] in rows
    assert [["sin", "forward"], ["-"], ["-"]] in rows


def test_coverage_reads_reports(conform):
    saved(conform, "bad.json", fault="tail")
    assert "1 conformant, 1 failing, 0 fallback" in kernelgate("coverage bad.json").output
    assert kernelgate("coverage").exit_code == 2
    assert "none of the reports" in kernelgate("coverage bad.json --backend toy:cpu").output


def test_coverage_joins_the_shards_of_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, dtype in ((1, "int8"), (2, "int16")):
        case = CaseResult(dtype, "add", dtype, "forward", "passed")
        Report("toy:card", [case], shard=f"{index}/2").write(Path(f"{index}.json"))
    both = kernelgate("coverage 1.json 2.json").output
    assert "2 conformant, 0 failing, 0 fallback, 0 missing (standard depth)" in both
    assert "incomplete" in kernelgate("coverage 1.json").output


def test_the_summary_counts_fallbacks_and_fusions_and_names_the_variant():
    def case(op, status, **notes):
        return CaseResult("id", op, "float32", "forward", status, variant="kp-on", notes=notes)

    cases = [case("add", "passed"), case("add", "fallback"), case("sin", "passed")]
    cases += [case("mlp", "passed", fused="yes: 3 ops became 1"), case("mlp", "passed", fused="no")]
    fallen, fused, totals = summary(Report("toy:card", cases), 1).splitlines()
    assert fallen == "Cases that fell back to the CPU: add 1/2"
    assert fused == "Cases in which a fusion fired: mlp 1/2"
    assert totals.startswith("toy:card kp-on: 4 passed, 1 fallback")


def test_bench_times_what_runs_and_names_what_does_not(conform):
    ran = kernelgate("bench --backend toy:card --ops add,sin --rounds 2 --json out/times.json")
    assert ran.exit_code == 0, ran.output
    timings = Timings.parse(Path("out/times.json").read_text())
    assert [(each.op, len(each.seconds)) for each in timings.timings] == [("add", 6)]
    assert "no call for sin" in next(iter(timings.untimed.values()))
    assert "1 within the noise" in kernelgate("compare out/times.json out/times.json").output
    assert kernelgate("bench --backend toy:card --ops sin").exit_code == 2


def measured(seed, factor=1.0, noise=0.02, machine=1.0):
    rng = random.Random(seed)

    def samples(median):
        return [median * machine * rng.lognormvariate(0, noise) for _ in range(21)]

    return Timings("x", [Timing("id", "add", "float32", samples(factor))], samples(1))


@pytest.mark.parametrize(
    ("head", "verdict"),
    [
        ({"factor": 1.3}, "slower"),
        ({"factor": 0.7}, "faster"),
        ({"factor": 1.05}, "same"),
        ({"factor": 1.3, "noise": 0.5}, "same"),
        ({"machine": 1.5}, "same"),
        ({"machine": 1.5, "factor": 1.5}, "slower"),
    ],
)
def test_a_slowdown_counts_only_beyond_the_noise(head, verdict):
    assert [change.verdict for change in changes(measured(0), measured(1, **head))] == [verdict]


@pytest.mark.parametrize("noise", [0.05, 0.2, 0.5])
def test_noise_alone_is_seldom_a_slowdown(noise):
    runs = ((measured(2 * n, noise=noise), measured(2 * n + 1, noise=noise)) for n in range(300))
    assert sum(changes(*pair)[0].verdict == "slower" for pair in runs) <= 1


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "x"]),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.just("key"), inner),
    max_leaves=8,
)


@given(st.sampled_from(["timings", "control", "untimed", "versions", "variant", "seconds"]), JSON)
def test_any_file_is_either_refused_or_safe_to_compare(key, value):
    timing = {"id": "id", "op": "add", "dtype": "float32", "seconds": [1] * 5, key: value}
    try:
        found = Timings.parse(
            json.dumps({"format": 1, "backend": "x", "timings": [timing], key: value})
        )
    except TimingsError:
        return
    assert all(change.verdict == "same" for change in changes(found, found))
