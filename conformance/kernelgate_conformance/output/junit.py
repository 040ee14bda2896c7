"""The report as JUnit XML, one suite per op."""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from kernelgate_conformance.report import CaseResult, Report

_ELEMENTS = {"failed": "failure", "xpassed": "failure", "crashed": "error", "timeout": "error"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _element(case: CaseResult) -> str | None:
    return None if case.status == "passed" else _ELEMENTS.get(case.status, "skipped")


def _counts(cases: list[CaseResult]) -> dict[str, str]:
    found = Counter(map(_element, cases))
    return {
        "tests": str(len(cases)),
        "failures": str(found["failure"]),
        "errors": str(found["error"]),
        "skipped": str(found["skipped"]),
    }


def write_junit(report: Report, path: Path) -> None:
    by_op: dict[str, list[CaseResult]] = {}
    for case in report.cases:
        by_op.setdefault(case.op, []).append(case)
    root = ElementTree.Element("testsuites", _counts(report.cases), name=report.backend)
    for op, cases in by_op.items():
        suite = ElementTree.SubElement(root, "testsuite", _counts(cases), name=op)
        for case in cases:
            test = ElementTree.SubElement(suite, "testcase", classname=op, name=case.id)
            if tag := _element(case):
                message = _NOT_XML.sub("\ufffd", case.reason or case.status)
                detail = ElementTree.SubElement(test, tag, type=case.status, message=message)
                if case.repro and tag != "skipped":
                    detail.text = f"{message}\n{case.repro}"
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
