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
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, parse

HERE = Path(__file__).resolve().parent
_FILTERS = {"include": "-R", "exclude": "-E", "labels": "-L", "exclude_labels": "-LE"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KEPT_OUTPUT = 1000000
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
        for test in _results():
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
        chosen.get(name, {})["cases"] = order["cases"]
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
    return subprocess.run(command, cwd=HERE).returncode


def _results() -> list[Element]:
    files = HERE.glob("Testing/*/Test.xml")
    return [test for file in files for test in parse(file).iterfind("Testing/Test")]


def _report(suite: Element, test: Element, order: Json) -> None:
    """The test's own entry fails for what no inner case accounts for, such as a crash."""
    name, status = test.findtext("Name", ""), test.get("Status")
    said = {m.get("name"): m.findtext("Value", "") for m in test.iterfind("*/NamedMeasurement")}
    ending, code = said.get("Completion Status", ""), said.get("Exit Value", "")
    how = said.get("Exit Code") or ending
    cases, trouble = _inner_cases(order.get("cases"))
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


def _inner_cases(path: str | None) -> tuple[dict[str, Json], str]:
    """Those that ended, and what went wrong outside them."""
    cases: dict[str, Json] = {}
    running, troubles = set(), []
    lines = Path(path).read_text("utf-8").splitlines() if path and Path(path).exists() else []
    for line in lines:
        try:
            case = json.loads(line)
        except ValueError:  # Cut short by a crash.
            continue
        name = case["name"]
        if case["status"] == "started":
            running.add(name)
        elif not name:
            troubles.append(case["message"])
        else:
            running.discard(name)
            if cases.get(name, {}).get("status") != "failed":
                cases[name] = case
    return cases, "; ".join([*troubles[:3], *(f"it ended during {n}" for n in sorted(running)[:3])])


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
