import io
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_service.results import xml_stream
from kernelgate_service.results.junit import read_junit
from kernelgate_service.results.signatures import fingerprints


def read(*documents):
    raw = [d.encode() if isinstance(d, str) else d for d in documents]
    return read_junit((f"{n}.xml", io.BytesIO(d)) for n, d in enumerate(raw))


def statuses(*documents):
    parsed = read(*documents)
    assert parsed.problems == []
    return {name: case.status for name, case in parsed.cases.items()}


def suite(body):
    return f'<testsuite name="s">{body}</testsuite>'


DIALECTS = {
    "pytest": (
        suite('<testcase classname="t.a" name="x[1]"><error message="set-up"/></testcase>'),
        {"t.a::x[1]": "failed"},
    ),
    "ctest": (
        suite(
            '<testcase classname="a" name="a" status="fail"/>'
            '<testcase classname="b" name="b" status="disabled"/>'
            '<testcase classname="c" name="c" status="run"/>'
        ),
        {"a": "failed", "b": "skipped", "c": "passed"},
    ),
    "ctest's Not Run": (
        suite(
            '<testcase name="a" status="notrun"><skipped message="Unable to find executable"/>'
            '</testcase><testcase name="b" status="notrun"><skipped message="SKIP_RETURN_CODE=4"/>'
            "</testcase>"
        ),
        {"a": "failed", "b": "skipped"},
    ),
    "googletest": (
        suite('<testcase classname="A" name="DISABLED_x" status="notrun" result="suppressed"/>'),
        {"A::DISABLED_x": "skipped"},
    ),
    "surefire's retries": (
        suite(
            '<testcase name="a"><flakyFailure><stackTrace>x</stackTrace></flakyFailure></testcase>'
            '<testcase name="b"><failure/><rerunFailure/></testcase>'
        ),
        {"a": "passed", "b": "failed"},
    ),
    "nested suites": (
        "<testsuites>"
        + suite(suite('<testcase name="a"/>') + '<testcase name="b"/>')
        + "</testsuites>",
        {"a": "passed", "b": "passed"},
    ),
    "no root": ('<testcase name="a"/><testcase name="b"/>', {"a": "passed", "b": "passed"}),
    "documents one after another": (
        2 * ('<?xml version="1.0"?>' + suite('<testcase name="a"/>')),
        {"a": "passed"},
    ),
    "a repeated name cannot hide a failure": (
        suite('<testcase name="a"><failure/></testcase><testcase name="a"/>'),
        {"a": "failed"},
    ),
    "one name in two suites": (
        '<testsuite name="x"><testcase name="a"/></testsuite>'
        '<testsuite name="y"><testcase name="a"><skipped/></testcase></testsuite>',
        {"x::a": "passed", "y::a": "skipped"},
    ),
    "failed beats skipped": (
        suite('<testcase name="a"><skipped/><failure/></testcase>'),
        {"a": "failed"},
    ),
    "a suite's own error": (suite('<error message="no device"/>'), {"s": "failed"}),
    "no names": (
        suite("<testcase/>" * 2),
        {"unnamed test 1": "passed", "unnamed test 2": "passed"},
    ),
    "control characters": (
        suite(
            '<testcase name="a&#10;b"><failure message="\x1b[31m&#27;&#x0;">\0</failure></testcase>'
        ),
        {"a b": "failed"},
    ),
    "no tests": ("<testsuites/>", {}),
}


@pytest.mark.parametrize(("document", "wanted"), DIALECTS.values(), ids=DIALECTS)
def test_dialects(document, wanted):
    assert statuses(document) == wanted


@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [
        ("UTF-16", "utf-16", "加法"),
        ("UTF-16", "utf-16-be", "加法"),
        ("UTF-16", "utf-8", "加法"),
        ("UTF-8", "utf-8-sig", "加法"),
        ("GB2312", "gbk", "加法"),
        ("ISO-8859-1", "latin-1", "größe"),
        ("zlib", "utf-8", "größe"),
        ("nonsense", "utf-8", "größe"),
    ],
)
def test_encodings(declared, actual, name):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + suite(f'<testcase name="{name}"/>')
    assert statuses(text.encode(actual)) == {name: "passed"}


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("1,5", 1.5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("NaN", 0), ("-1", 0), ("", 0)],
)
def test_times(written, seconds):
    assert read(f'<testcase name="a" time="{written}"/>').cases["a"].seconds == seconds


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    parsed = read(
        f'<!DOCTYPE r [<!ENTITY a "hidden"><!ENTITY b SYSTEM "file://{tmp_path}/secret">]>'
        '<testcase name="t&a;"><failure>got &a;&b; &lt;</failure></testcase>'
    )
    assert parsed.cases["t"].detail.message == "got  <"


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        ("", "not a JUnit report"),
        ("<suites><case/></suites>", "not a JUnit report"),
        ('<testsuite failures="1"/>', "counts failures but lists none"),
        ('<testcase name="a"><error message="collection failure"/></testcase>', "not be collected"),
        ("<testsuite>\n<testcase name=a/></testsuite>", "not well-formed at line 2"),
        ("<a>" * 300, "nested more than"),
    ],
)
def test_reports_that_cannot_be_a_pass(document, complaint):
    assert complaint in read(document).problems[0]


WHOLE = suite(
    '<testcase name="a"/><testcase name="b"><failure message="é&#27;">x</failure></testcase>'
    '<testcase name="c"/>'
).encode()


def test_a_truncated_file_keeps_what_it_has_and_says_so():
    for length in range(len(WHOLE)):
        parsed = read(WHOLE[:length])
        assert parsed.problems
        assert ("a" in parsed.cases) == (b'"a"/>' in WHOLE[:length])
        assert ("b" in parsed.cases) == (b'&#27;">' in WHOLE[:length])
        assert "b" not in parsed.cases or parsed.cases["b"].status == "failed"


@pytest.mark.parametrize(
    "written", ['<failure message="{}"/>', "<failure a='\"' message='{}'/>", "<!--{}--><failure/>"]
)
def test_the_middle_of_a_huge_attribute_is_not_parsed(monkeypatch, written):
    long = f"first {'长 &amp; ' * 20_000} last"
    document = suite(f'<testcase name="a">{written.format(long)}</testcase><testcase name="b"/>')
    whole = read(document)
    monkeypatch.setattr(xml_stream, "_CHUNK", 5000)
    monkeypatch.setattr(xml_stream, "_LONGEST_TOKEN", 5000)
    assert (read(document), whole.problems, len(whole.cases)) == (whole, [], 2)
    heard = Mock()
    xml_stream.stream_xml(io.BytesIO(document.encode()), heard)
    assert len(str(heard.start.call_args_list)) < 20_000


def test_chunk_boundaries_change_nothing(monkeypatch):
    wanted = read(WHOLE)
    for size in range(4, 60):
        monkeypatch.setattr(xml_stream, "_CHUNK", size)
        assert read(WHOLE) == wanted


@given(st.binary(max_size=20), st.integers(0, len(WHOLE)))
def test_damage_gives_storable_cases_or_a_problem(noise, place):
    parsed = read(WHOLE[:place] + noise + WHOLE[place:])
    assert parsed.cases or parsed.problems
    assert all(b"\n" not in name.encode() for name in parsed.cases)


def test_ctest_failures_are_told_apart_by_their_output():
    def signature(output):
        failed = f'<failure message="Failed"/><system-out>{output}</system-out>'
        return read(f'<testcase name="a">{failed}</testcase>').cases["a"].detail.exact

    assert signature("seed 1\nFAIL: test_add") == signature("seed 2\nFAIL: test_add")
    assert signature("FAIL: test_add") != signature("FAIL: test_add\nFAIL: test_mul")


@pytest.mark.parametrize(
    ("one", "other", "exact", "loose"),
    [
        ("<T at 0x7f00aa01> is bad", "<T at 0x7f99bb02> is bad", True, True),
        ("/work/1/a.cc:12: bad", "/work/22/a.cc:14: bad", True, True),
        ("gave up after 1.2s", "gave up after 1.31s", True, True),
        ("assert 2 == 3", "assert 7 == 3", False, True),
        ("assert 2 == 3", "KeyError: 3", False, False),
    ],
)
def test_signatures(one, other, exact, loose):
    same = [a == b for a, b in zip(fingerprints("", one), fingerprints("", other), strict=True)]
    assert same == [exact, loose]
