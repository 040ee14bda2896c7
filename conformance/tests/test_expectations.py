from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.read import SHIPPED, read_entries


def write(*entries, name="known.yml"):
    Path(name).write_text("expectations:\n" + "".join(f"  - {{{entry}}}\n" for entry in entries))
    return name


@pytest.mark.parametrize(
    ("entry", "fault", "code", "status", "words"),
    [
        ("op: add, max_ulps: 8", "ulps3", 0, "xfailed", "known: slow adder"),
        ("op: add, max_ulps: 8", "ulps9", 1, "failed", "ceiling of 8 ulps at known.yml:2"),
        ("op: add, max_ulps: 8", "dtype", 1, "failed", "ceiling"),
        ("op: add, failure: value", "clobber", 1, "failed", "overwrote"),
        ("op: add, expires: 2020-01-01", "ulps3", 1, "failed", "expired on 2020-01-01"),
        ("op: add, classes: {values: ties}", "ulps3", 1, "failed", "ulps off"),
        ("op: add, variant: other", "ulps3", 1, "failed", "ulps off"),
        ("op: add, dtype: float32", "", 1, "xpassed", "known.yml:2 expects a failure"),
        ("op: add, dtype: float32, sometimes: true", "", 0, "passed", ""),
        ("op: add", "", 0, "passed", ""),  # its failure may be in a dtype that did not run
        ("op: add, skip: true", "segfault", 0, "skipped", "slow adder"),
    ],
)
def test_what_an_entry_excuses(conform, entry, fault, code, status, words):
    ran = conform("--expectations", write(f"{entry}, reason: slow adder"), fault=fault)
    assert ran.code == code
    assert any(words in (case["reason"] or "") for case in ran.having(status))


@pytest.mark.parametrize(
    ("base", "head", "fault", "code"),
    [
        ("max_ulps: 20", "max_ulps: 10", "ulps3", 0),
        ("max_ulps: 20", "max_ulps: 2", "ulps3", 1),
        ("max_ulps: 2", "max_ulps: 20", "ulps3", 1),
        ("max_ulps: 2", "skip: true", "ulps3", 1),
        ("skip: true", "max_ulps: 10", "ulps3", 0),
        ("max_ulps: 20", None, "ulps3", 1),
        ("max_ulps: 20", None, "", 0),
        ("max_ulps: 20", "max_ulps: 20", "", 1),
    ],
)
def test_a_second_file_can_only_tighten(conform, base, head, fault, code):
    common = "op: add, dtype: float32, reason: r"
    if head:
        write(f"{common}, {head}", name="head.yml")
    options = ("--expectations", write(f"{common}, {base}"), "--tightened-by", "head.yml")
    assert conform(*options, fault=fault).code == code


def test_a_vendor_adopts_the_suite_and_then_only_improves(conform):
    file = Path("known.yml")
    file.write_text("# Card 9, driver 1.2\n")
    options = ("--expectations", "known.yml")
    assert conform(*options, "--update-expectations", fault="ulps40").code == 0
    assert conform(*options, fault="ulps40").code == 0
    (adopted,) = [entry for entry in read_entries([file]) if entry.max_ulps]

    file.write_text(
        file.read_text() + "  # ticket 12\n  - {op: abs, skip: true, reason: hangs}  # sic\n"
    )
    assert conform(*options, "--update-expectations", fault="ulps900").code == 1
    conform(*options, "--update-expectations", fault="ulps3")
    (improved,) = [entry for entry in read_entries([file]) if entry.max_ulps]
    assert 3 < improved.max_ulps < 20 < 40 < adopted.max_ulps < 200

    assert conform(*options, "--update-expectations").code == 0
    assert [entry.op for entry in read_entries([file])] == [("abs",)]
    assert all(
        text in file.read_text() for text in ("# Card 9, driver 1.2", "# ticket 12", "# sic")
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("op: add", ':2: every entry needs a "reason"'),
        ("op: ad|reason: r", ":2: unknown op 'ad'; did you mean 'add'"),
        ("op: add|reason: r|dtpye: int8", ":4: unknown key 'dtpye'; did you mean 'dtype'"),
        ("op: sin|reason: r|dtype: int8", ":2: this entry matches no case of sin"),
        ("op: sin|reason: r|classes: {valeus: wide}", ":4: unknown axis of sin 'valeus'"),
        ("op: sin|reason: r|classes: {values: [wide, hgue]}", ":4: unknown class of values 'hgue'"),
        ("op: add|reason: r|dtype: int8|classes: {values: subnormal}", ":2: this entry matches no"),
        ("op: add|reason: r|max_ulps: many", ':4: "max_ulps" must be a number'),
        ("op: add|reason: r|expires: soon", ':4: "expires" must be a date'),
        ("op: add|reason: r|op: sin", ":4: not valid YAML"),
        ("op: []|reason: r", ':2: "op" must be a name or a list'),
    ],
)
def test_a_mistake_names_its_line(tmp_path, lines, message):
    file = tmp_path / "known.yml"
    file.write_text("expectations:\n  - " + lines.replace("|", "\n    ") + "\n")
    with pytest.raises(SuiteError) as raised:
        read_entries([file])
    assert str(raised.value).startswith(f"{file}{message}")


_KEYS = st.sampled_from(["dtype", "classes", "max_ulps", "expires", "skip", "failure", "link", "1"])
_VALUES = st.sampled_from(
    ["[]", "{}", "~", "[[a]]", "{1: 2}", ".nan", "2030-13-45", "!x y", "*a", "-1"]
)


@settings(max_examples=60)
@given(st.dictionaries(_KEYS, _VALUES, min_size=1, max_size=2))
def test_odd_values_are_read_or_refused_cleanly(tmp_path_factory, fields):
    file = tmp_path_factory.getbasetemp() / "odd.yml"
    lines = "".join(f"    {key}: {value}\n" for key, value in fields.items())
    file.write_text(f"expectations:\n  - op: abs\n    reason: r\n{lines}")
    try:
        found = read_entries([file])[0].op
    except SuiteError as error:
        found = str(error)[: len(str(file))]
    assert found in (("abs",), str(file))


def test_a_pattern_stands_for_every_class_that_it_fits(tmp_path):
    file = tmp_path / "known.yml"
    text = "expectations:\n  - {op: mv, classes: {shape: '%s'}, reason: r}\n"
    file.write_text(text % "*empty*")
    (entry,) = read_entries([file])
    assert {*entry.classes["shape"]} == {
        *("empty-inner", "empty-outer", "matrix-empty-rows", "matrix-empty-inner")
    }
    file.write_text(text % "*emtpy*")
    with pytest.raises(SuiteError, match="emtpy"):
        read_entries([file])


def test_the_shipped_files_are_valid_and_explained():
    entries = read_entries(sorted(SHIPPED.rglob("*.yml")))
    assert entries
    assert not [
        entry.where
        for entry in entries
        if not (entry.kind or entry.skip) or "Not yet" in entry.reason
    ]
