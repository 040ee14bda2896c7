"""A file that `--update-expectations` wrote excuses its defects, and nothing else."""

import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate_cli.main import main
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.entries import WrongCap
from kernelgate_conformance.expectations.read import read_entries

KNOWN = ("--expectations", "known.yml")


def start_green(conform, fault, *options):
    assert conform(*KNOWN, *options, "--update-expectations", fault=fault).code == 0
    return read_entries([Path("known.yml")])


def test_two_defects_of_one_op_do_not_excuse_a_third(conform):
    entries = start_green(conform, "ulps30+tail")
    assert not any(entry.excuses_everything for entry in entries)
    assert len(entries) <= 5
    for seed in "0123":
        assert conform(*KNOWN, "--seed", seed, fault="ulps30+tail").code == 0
    assert conform(*KNOWN, fault="ulps30+tail+halve").code == 1

    written = Path("known.yml").read_text()
    start_green(conform, "ulps30+tail")
    assert Path("known.yml").read_text() == written


def test_a_case_that_passed_is_never_excused(conform):
    start_green(conform, "tail")
    passed = {case["id"] for case in conform(*KNOWN, fault="tail").having("passed")}
    ran = conform(*KNOWN, fault="tail+head")
    assert passed & {case["id"] for case in ran.having("failed")}
    assert not passed & {case["id"] for case in ran.having("xfailed")}


def test_more_wrong_elements_are_not_excused_and_the_script_shows_that(conform, monkeypatch):
    start_green(conform, "tail")
    known = {case["id"]: case for case in conform(*KNOWN, fault="tail").having("xfailed")}
    worse = next(
        case
        for case in conform(*KNOWN, fault="tail+halve").having("failed")
        if case["id"] in known and "more wrong elements" in case["reason"]
    )
    assert known[worse["id"]]["failures"][0]["wrong"] == 1
    assert worse["failures"][0]["wrong"] > 16

    words = [*shlex.split(worse["repro"])[1:], "--run"]
    assert CliRunner().invoke(main, words).exit_code == 1
    monkeypatch.setenv("TOY_FAULT", "tail")
    assert CliRunner().invoke(main, words).exit_code == 0


def test_a_case_that_needs_a_relaxation_says_so_and_compare_counts_it_as_worse(conform, tmp_path):
    options = ("--ops", "multiply", "--profile", "relaxed")
    assert not any("relaxed" in case for case in conform(*options).report["cases"])
    (tmp_path / "report.json").rename("before.json")
    ran = conform(*options, fault="flush")
    assert ran.code == 0
    assert ["flush-to-zero"] in [case.get("relaxed") for case in ran.having("passed")]
    compared = CliRunner().invoke(main, ["compare", "before.json", "report.json"])
    assert compared.exit_code == 1
    assert "Newly in need of a relaxation" in compared.output


def cap_of(folder, text):
    file = folder / "cap.yml"
    file.write_text(f"expectations:\n  - {{op: abs, reason: r, max_wrong: '{text}'}}\n")
    return read_entries([file])[0].max_wrong


@settings(max_examples=40)
@given(st.integers(0, 10**9), st.integers(0, 10_000))
def test_a_cap_is_read_as_it_was_written(tmp_path_factory, count, hundredths):
    cap = WrongCap(count, hundredths / 100)
    assert cap_of(tmp_path_factory.getbasetemp(), cap) == cap


@pytest.mark.parametrize("text", ["", "-1", "101%", "1 +", "5% + 1", "1.5", "many", "1 2%"])
def test_a_cap_that_is_none_is_refused(tmp_path, text):
    with pytest.raises(SuiteError, match='"max_wrong" must be like'):
        cap_of(tmp_path, text)
