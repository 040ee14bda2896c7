"""JUnit XML, in the dialects of pytest, CTest, GoogleTest, Surefire, go-junit-report and Jest."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO

from kernelgate_service.results.cases import (
    MAX_CASES,
    MAX_MESSAGE,
    MAX_OUTPUT,
    Case,
    Detail,
    Parsed,
    ReportFile,
    clean_name,
    clip,
)
from kernelgate_service.results.signatures import fingerprints
from kernelgate_service.results.xml_stream import Malformed, stream_xml

_FAILURE_TAGS = {"failure", "error"}
_RETRY_TAGS = {"flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun"}
_KEPT_IN_A_TEST = {*_RETRY_TAGS, "system-out", "system-err", "skipped"}
_FAILED_WORDS = {"fail", "failed", "failure", "error", "errored"}
_SKIPPED_WORDS = {"skip", "skipped", "notrun", "disabled", "suppressed", "ignored", "pending"}
# CTest writes "Not Run", which it counts as a failure, like a skip but for the message.
_MEANT_SKIP = re.compile(r"SKIP_|Disabled|$", re.I)
_MAX_DEPTH = 200
_MAX_FILES_DESCRIBED = 2000
_MAX_FAILURES_A_CASE = 20
# CTest, Go and Bazel say the same of every failure, so the output has to tell them apart.
_SAYS_NOTHING = re.compile(r"(test )?(fail(ed|ure)?|error)?\.?|exited with error code \d+", re.I)
_FAILURE_LINE = re.compile(r"fail|error|assert|expect|panic|exception|fault|abort", re.I)


@dataclass
class _Element:
    tag: str
    kind: str = ""
    message: str = ""
    text: str = ""


@dataclass
class _Test:
    """Every `testcase` of one name in one suite. A failure among them is never hidden."""

    seconds: float = 0
    passed: bool = False
    skip: str | None = None
    not_run: bool = False
    failures: list[_Element] = field(default_factory=list)
    retries: list[_Element] = field(default_factory=list)
    output: str = ""
    copies: list[int] = field(default_factory=list)  # As a `Detail`'s.
    report: int = 0  # The last that held it.


_Tests = dict[tuple[str, str], _Test]  # By suite and name.


def read_junit(files: Iterable[tuple[str, IO[bytes]]]) -> Parsed:
    """Reads files, each given with its path, into one set of cases."""
    parsed = Parsed()
    tests: _Tests = {}
    readers = {}
    for number, (path, source) in enumerate(files):
        reader = readers[path] = _Reader(tests, number)
        try:
            stream_xml(source, reader)
            problem = reader.problem()
        except Malformed as error:
            reader.keep_open_failure()
            problem = f"{error}; what came before that point is kept"
        if problem:
            parsed.problems.append(f"{path} {problem}.")
    uses = Counter(name for _, name in tests)

    def full_name(suite: str, name: str) -> str:
        return clean_name(f"{suite}::{name}" if uses[name] > 1 and suite else name)

    for key, test in tests.items():
        full = full_name(*key)
        if test.failures or full not in parsed.cases:
            parsed.cases[full] = _with_copies(_case(test), test.copies)
    for path in sorted(readers, key=lambda path: not readers[path].failed)[:_MAX_FILES_DESCRIBED]:
        reader = readers[path]
        parsed.files[path] = ReportFile(
            reader.witness and full_name(*reader.witness), reader.failed
        )
        parsed.stopped |= reader.stopped
        parsed.went_on |= reader.went_on
    return parsed


class _Reader:
    def __init__(self, tests: _Tests, number: int) -> None:
        self.count = 0
        self.witness: tuple[str, str] | None = None
        self.failed = self.stopped = self.went_on = False
        self._number = number
        self._tests = tests
        self._depth = 0
        self._suites: list[str] = []
        self._is_junit = False
        self._failures_seen = 0
        # For each open suite that counts failures, how many had been seen when it began.
        self._claims: list[int | None] = []
        self._unlisted = False
        self._stopped_collecting = False
        self._interrupted = False
        self._name = ""
        self._test: _Test | None = None
        self._element: _Element | None = None
        self._element_depth = 0

    def problem(self) -> str | None:
        if not self._is_junit:
            return "is not a JUnit report: it has no <testsuite> or <testcase>"
        if self._unlisted:
            return "counts failures but lists none"
        if self._stopped_collecting:
            return "says that some tests could not be collected"
        if self._interrupted:
            return "was written by a pytest that was interrupted in a test"
        return None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise Malformed(f"is nested more than {_MAX_DEPTH} deep")
        tag = tag.rpartition(":")[2]
        if self._element:
            return
        if tag == "testcase":
            self._start_test(attributes)
        elif tag in ("testsuite", "testsuites"):
            self._is_junit = True
            self._suites.append(attributes.get("name", "") if tag == "testsuite" else "")
            counted = (_number(attributes.get(key, "")) for key in ("failures", "errors"))
            self._claims.append(self._failures_seen if any(counted) else None)
        elif tag in _FAILURE_TAGS or (self._test and tag in _KEPT_IN_A_TEST):
            message = clip(attributes.get("message", ""), MAX_MESSAGE)
            self._element = _Element(tag, attributes.get("type", "")[:200], message)
            self._element_depth = self._depth

    def text(self, data: str) -> None:
        if self._element:
            self._element.text = clip(self._element.text + data, MAX_OUTPUT)

    def end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if self._element:
            if self._depth == self._element_depth:
                self._end_element(self._element)
        elif tag == "testcase":
            self._end_test()
        elif tag in ("testsuite", "testsuites"):
            self._suites.pop()
            self._unlisted |= self._claims.pop() == self._failures_seen
        self._depth -= 1

    def keep_open_failure(self) -> None:
        if self._element:
            self._end_element(self._element)
        if self._test and self._test.failures:
            self._end_test()

    def _start_test(self, attributes: dict[str, str]) -> None:
        self._end_test()
        if len(self._tests) >= MAX_CASES:
            raise Malformed(f"has more than {MAX_CASES:,} tests")
        self._is_junit = True
        self._interrupted |= self._suites[-1:] == ["pytest"] and attributes.keys() <= {"time"}
        name = attributes.get("name", "").strip() or f"unnamed test {self.count + 1}"
        owner = attributes.get("classname", "").strip()
        self._name = f"{owner}::{name}" if owner and owner != name else name
        self._test = _Test(seconds=_number(attributes.get("time", "")))
        words = {attributes.get(key, "").lower() for key in ("status", "result")}
        if words & _FAILED_WORDS:
            self._test.failures.append(_Element("status"))
        elif words & _SKIPPED_WORDS:
            self._test.skip, self._test.not_run = "", words == {"notrun", ""}

    def _end_element(self, element: _Element) -> None:
        self._element = None
        test = self._test
        if test is None:  # A suite's own set-up failed.
            self._name = next(filter(None, reversed(self._suites)), "unnamed suite")
            self._test = _Test(failures=[element])
            self._end_test()
        elif element.tag in _FAILURE_TAGS:
            described = [each for each in test.failures if each.tag != "status"]
            test.failures = [*described, element][:_MAX_FAILURES_A_CASE]
            self._stopped_collecting |= element.message == "collection failure"
        elif element.tag in _RETRY_TAGS:
            test.retries = test.retries or [element]
        elif element.tag == "skipped" and test.not_run and not _MEANT_SKIP.match(element.message):
            test.failures = [_Element("error", "not run", f"Not run: {element.message}")]
        elif element.tag == "skipped":
            test.skip = element.message or clip(element.text.strip(), MAX_MESSAGE)
        else:
            test.output = clip(test.output + element.text, MAX_OUTPUT)

    def _end_test(self) -> None:
        test, self._test = self._test, None
        if test is None:
            return
        self.count += 1
        self._failures_seen += bool(test.failures or test.retries)
        test.passed = test.skip is None
        if not test.failures:
            test.output = ""
        suite = "/".join(filter(None, self._suites))
        first = self._tests.setdefault((suite, self._name), test)
        if first is not test:
            first.seconds += test.seconds
            first.passed |= test.passed
            first.failures = (first.failures + test.failures)[:_MAX_FAILURES_A_CASE]
            first.retries = first.retries or test.retries
            first.output = first.output or test.output
        self._count(first, test, (suite, self._name))

    def _count(self, first: _Test, test: _Test, key: tuple[str, str]) -> None:
        outcome = len(test.failures) or (0 if test.passed else -1)
        if outcome >= 0:
            self.went_on |= self.failed and not outcome
            self.stopped = outcome > 0
            self.failed |= self.stopped
        if not outcome:
            self.witness = self.witness or key
        if first.copies and first.report == self._number:
            earlier = first.copies.pop()
            outcome = earlier + outcome if min(earlier, outcome) > 0 else max(earlier, outcome)
        first.copies.append(outcome)
        first.report = self._number


def _case(test: _Test) -> Case:
    if test.failures:
        return Case("failed", None, test.seconds, _detail(test.failures, test.output))
    if not test.passed:
        return Case("skipped", None, test.seconds, Detail(test.skip) if test.skip else None)
    detail = None
    if test.retries:
        detail = _detail(test.retries, "")
        detail.retried = True
    return Case("passed", None, test.seconds, detail)


def _with_copies(case: Case, copies: list[int]) -> Case:
    if case.status != "failed" and len(copies) < 2:
        return case
    detail = case.detail or Detail()
    detail.copies = copies
    return case._replace(detail=detail)


def _detail(failures: list[_Element], output: str) -> Detail:
    accounts = list(dict.fromkeys(_account(failure, output) for failure in failures))
    kind = failures[0].kind or ("error" if failures[0].tag.lower().endswith("error") else "failure")
    exact, loose = fingerprints(kind, "\n".join(accounts))
    texts = [*(failure.text.strip() for failure in failures), output.strip()]
    return Detail(
        message=clip("\n".join(accounts), MAX_MESSAGE),
        output=clip("\n\n".join(filter(None, texts)), MAX_OUTPUT),
        failure=kind,
        exact=exact,
        loose=loose,
    )


def _account(failure: _Element, output: str) -> str:
    message = failure.message.strip()
    if not _SAYS_NOTHING.fullmatch(message):
        return message
    relevant = [line.strip() for line in output.splitlines() if _FAILURE_LINE.search(line)]
    return failure.text.strip() or "\n".join(relevant) or output.strip() or message


def _number(text: str) -> float:
    """Reads 1.5, 1,5, 1,234.5 and 1.234,5. Anything else is 0."""
    if "," in text:
        comma_is_decimal = text.rfind(",") > text.rfind(".")
        text = (
            text.replace(".", "").replace(",", ".") if comma_is_decimal else text.replace(",", "")
        )
    try:
        value = float(text.strip().removesuffix("s"))
    except ValueError:
        return 0
    return min(value, 1e9) if math.isfinite(value) and value > 0 else 0
