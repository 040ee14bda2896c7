"""Runs CTest and writes a JUnit report, in which a Python file's cases stand singly.

CTest reads the build's own test files through a file of ours, which keeps each test's properties
and puts `launcher.py` before its command. The dashboard file is read in place of `--output-junit`,
which needs CMake 3.21 and calls a test that could not start skipped.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, parse

HERE = Path(__file__).resolve().parent
_FILTERS = {"include": "-R", "exclude": "-E", "labels": "-L", "exclude_labels": "-LE"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KEPT_OUTPUT = 1000000
_MOST_RESTARTS = 5  # Of one file. Each may take as long as its timeout.
_NO_TESTS_RAN = "5"  # As pytest exits, and unittest since Python 3.12.
_TESTFILE = """\
function(add_test name)
  _add_test("${{name}}" {python} -I -S {launcher} "${{name}}" ${{ARGN}})
endfunction()
subdirs({build})
"""

Json = Any


def main() -> int:
    options = json.loads((HERE / "options.json").read_text("utf-8"))
    build = Path(options["dir"]).absolute()
    if not shutil.which("ctest"):
        sys.exit("kernelgate: ctest is not on the job's PATH")
    if not (build / "CTestTestfile.cmake").is_file():
        sys.exit(f"kernelgate: {options['dir']} has no CTestTestfile.cmake; is it a CMake build?")
    common = ["-C", options["config"]] if options["config"] else []
    filters = [w for key, flag in _FILTERS.items() if options[key] for w in (flag, options[key])]
    every = _list_tests(build, common)
    names = [t["name"] for t in (_list_tests(build, common + filters) if filters else every)]
    if not names:
        sys.exit(f"kernelgate: CTest finds no test to run in {options['dir']}")
    chosen = _choose(names, _listed("ONLY"), _listed("EXCLUDED") or [])
    suite = Element("testsuite", name="ctest")
    code = 0
    if chosen:
        code = _run(build, every, chosen, common, options)
        tests = ended = _results()
        for left in reversed(range(_MOST_RESTARTS + 1)):
            rest = _rest_of(ended, chosen, may_restart=left > 0)
            if not rest:
                break
            print(f"kernelgate: running the rest of {', '.join(rest)}", flush=True)
            _run(build, every, rest, common, options)
            ended = [test for test in _results() if test.findtext("Name") in rest]
        for test in tests:
            _report(suite, test, chosen.get(test.findtext("Name", ""), {}))
    ElementTree(suite).write(HERE / "report.xml", "utf-8")
    ran = {case.get("name") for case in suite if not case.get("classname")}
    if missing := sorted(chosen.keys() - ran):
        sys.exit(f"kernelgate: CTest exited with {code} and has no result for {missing[0]}")
    return int(suite.find("testcase/failure") is not None)


def _list_tests(build: Path, arguments: list[str]) -> list[Json]:
    listed = subprocess.run(
        ["ctest", "--show-only=json-v1", *arguments], cwd=build, stdout=subprocess.PIPE
    )
    try:
        return list(json.loads(listed.stdout[listed.stdout.index(b"{") :])["tests"])
    except ValueError:
        sys.exit("kernelgate: ctest cannot list its tests; CMake 3.14 or newer is needed")


def _listed(which: str) -> list[str] | None:
    path = os.environ.get(f"KERNELGATE_{which}_TESTS")
    return Path(path).read_text("utf-8").splitlines() if path else None


def _choose(names: list[str], only: list[str] | None, excluded: list[str]) -> dict[str, Json]:
    """By CTest test: its inner cases to run, where not all, and those to leave out."""

    def inner(name: str, listed: list[str]) -> list[str]:
        return [each[len(name) + 2 :] for each in listed if each.startswith(f"{name}::")]

    chosen = {}
    for name in names:
        cases = None if only is None or name in only else inner(name, only)
        if cases != [] and name not in excluded:
            chosen[name] = {"only": cases, "excluded": inner(name, excluded)}
    return chosen


def _run(
    build: Path, every: list[Json], chosen: dict[str, Json], common: list[str], options: Json
) -> int:
    orders: dict[str, Json] = {}
    for number, test in enumerate(every, 1):
        name = test["name"]
        order = orders.setdefault(name, {"commands": {}, **chosen.get(name, {})})
        properties = {each["name"]: each["value"] for each in test.get("properties", ())}
        folder = os.path.realpath(properties.get("WORKING_DIRECTORY", ""))
        order["commands"][folder] = test.get("command")  # Two folders may share a test's name.
        order.setdefault("cases", str(HERE / f"cases-{number}.jsonl"))
        chosen.get(name, {}).update(cases=order["cases"], will_fail=properties.get("WILL_FAIL"))
    (HERE / "orders.json").write_text(json.dumps(orders), "utf-8")
    paths = {"python": sys.executable, "launcher": HERE / "launcher.py", "build": build}
    quoted = {key: f"[==[{path}]==]" for key, path in paths.items()}
    (HERE / "CTestTestfile.cmake").write_text(_TESTFILE.format(**quoted), "utf-8")
    for settings in ("DartConfiguration.tcl", "CTestCustom.cmake"):
        if (build / settings).is_file():
            text = (build / settings).read_bytes()
            (HERE / settings).write_bytes(re.sub(rb"(?m)^BuildDirectory:.*", b"", text))
    with (HERE / "DartConfiguration.tcl").open("a", encoding="utf-8") as dart:
        dart.write(f"\nBuildDirectory: {HERE}\n")
    numbers = [str(n) for n, test in enumerate(every, 1) if test["name"] in chosen]
    (HERE / "numbers").write_text(",".join(["0", "0", "0", *numbers]) + "\n")
    command = ["ctest", "-T", "Test", "--no-compress-output", "--output-on-failure", *common]
    command += ["-I", str(HERE / "numbers"), "-j", str(options["parallel"])]
    command += ["--test-output-size-failed", str(_KEPT_OUTPUT)]
    if options["test_timeout_seconds"]:
        command += ["--timeout", str(options["test_timeout_seconds"])]
    shutil.rmtree(HERE / "Testing", ignore_errors=True)
    return subprocess.run(command, cwd=HERE).returncode


def _results() -> list[Element]:
    files = HERE.glob("Testing/*/Test.xml")
    return [test for file in files for test in parse(file).iterfind("Testing/Test")]


def _measurements(test: Element) -> dict[str | None, str]:
    return {m.get("name"): m.findtext("Value", "") for m in test.iterfind("*/NamedMeasurement")}


def _rest_of(tests: list[Element], chosen: dict[str, Json], may_restart: bool) -> dict[str, Json]:
    """Orders for the cases that files left unrun, by dying or by stopping at a failure.

    Otherwise an old crash would hide every case after it.
    """
    rest = {}
    for test in tests:
        name, said = test.findtext("Name", ""), _measurements(test)
        order = chosen.get(name)
        if not order or order["will_fail"] or test.get("Status") == "notrun":
            continue
        inner = _Inner(order["cases"])
        how = said.get("Exit Code", "Failed")
        how = f"exit code {said.get('Exit Value', 0)}" if how == "Failed" else how
        for case in sorted(inner.running):
            inner.fail(case, f"The process ended during this case: {how}")
            inner.fail("", f"it ended during {case}")
        if inner.unrun and not (inner.running or inner.finished):
            inner.fail("", f"it ended before {inner.unrun[0]}")
        if inner.unrun and inner.unrun == order.get("rest"):  # Its class cannot be set up.
            owner = inner.unrun[0].rpartition(".")[0]
            for case in (each for each in inner.unrun if each.rpartition(".")[0] == owner):
                inner.fail(case, f"Not run: the process ended before this case: {how}")
        order["rest"] = _Inner(order["cases"]).unrun
        if order["rest"] and may_restart:
            rest[name] = {"only": order["rest"], "excluded": []}
        else:
            for case in order["rest"]:
                inner.fail(case, f"Not run: its file ended early {_MOST_RESTARTS + 1} times")
    return rest


def _report(suite: Element, test: Element, order: Json) -> None:
    """The test's own entry fails for what no inner case accounts for, such as a crash."""
    name, status = test.findtext("Name", ""), test.get("Status")
    said = _measurements(test)
    ending, code = said.get("Completion Status", ""), said.get("Exit Value", "")
    how = said.get("Exit Code") or ending
    recorded = _Inner(order.get("cases"))
    cases, trouble = recorded.cases, "; ".join(recorded.troubles[:3])
    if status == "passed" and recorded.cut_short:  # As after `exit(0)` in a library.
        status, how = "failed", "Failed"
    failures = [case for case in cases.values() if case["status"] == "failed"]
    for inner, case in cases.items():
        # Where CTest is content, as with WILL_FAIL, that is the last word.
        outcome = "passed" if status == "passed" and case in failures else case["status"]
        _add(suite, name, inner, outcome, case["seconds"], case["message"], case["text"])
    narrowed = order.get("only") or order.get("excluded")
    explained = code == "1" if failures else code == _NO_TESTS_RAN and narrowed and not cases
    if status == "passed" or (how == "Failed" and explained and not trouble):
        outcome = "passed"
    elif status == "notrun" and re.match("Disabled|SKIP_", ending):
        outcome = "skipped"
    else:
        outcome = "failed"
    message = "; ".join(filter(None, ["" if how == "Failed" and trouble else how, trouble]))
    output = test.findtext("Results/Measurement/Value", "")
    _add(suite, "", name, outcome, said.get("Execution Time", 0), message, "", output)


class _Inner:
    """What `inner.py` recorded in every run of one file."""

    def __init__(self, path: str | None) -> None:
        self.cases: dict[str, Json] = {}  # Those that ended.
        self.troubles: list[str] = []  # What went wrong outside them.
        self.running: set[str] = set()
        self.finished = False  # The last runner came to its end.
        self.cut_short = False
        self._path = Path(path or os.devnull)
        self._planned: dict[str, None] = {}
        for line in self._path.read_text("utf-8").splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # A crash may have cut it.
                self._read(json.loads(line))
        self.unrun = [name for name in self._planned if name not in self.running]

    def fail(self, name: str, message: str) -> None:
        case = {"name": name, "status": "failed", "seconds": 0, "message": message, "text": ""}
        with self._path.open("a", encoding="utf-8") as lines:
            lines.write(f"\n{json.dumps({**case, 'cut_short': True})}\n")

    def _read(self, case: Json) -> None:
        name, status = case["name"], case["status"]
        self.cut_short |= "cut_short" in case
        if status in ("planned", "finished"):
            self.finished = status == "finished"
            self._planned.update(dict.fromkeys(case.get("names", ())))
        elif status == "started":
            self.running.add(name)
        elif not name:
            self.troubles += [] if case["message"] in self.troubles else [case["message"]]
        else:
            self.running.discard(name)
            self._planned.pop(name, None)
            if status != "unseen" and self.cases.get(name, {}).get("status") != "failed":
                self.cases[name] = case


def _add(
    suite: Element,
    owner: str,
    name: str,
    outcome: str,
    seconds: object,
    message: str,
    text: str,
    output: str = "",
) -> None:
    owner, name, message, text, output = (
        _NOT_XML.sub(" ", each) for each in (owner, name, message, text, output)
    )
    case = SubElement(suite, "testcase", classname=owner, name=name, time=str(seconds))
    if outcome != "passed":
        tag = "failure" if outcome == "failed" else "skipped"
        SubElement(case, tag, message=message).text = text
        SubElement(case, "system-out").text = output


if __name__ == "__main__":
    sys.exit(main())
