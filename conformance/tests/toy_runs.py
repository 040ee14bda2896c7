"""Runs the command line on the toy backend."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main
from kernelgate_conformance import catalog

TOY = Path(__file__).parent / "toy"
#: As an option's value, it leaves the option out, default and all.
ALL = object()


@dataclass
class Ran:
    code: int
    output: str
    report: dict

    def having(self, status):
        return [case for case in self.report["cases"] if case["status"] == status]


@pytest.fixture
def conform(tmp_path, monkeypatch):
    """conform(*options, fault=...) on float32 `add`, unless the options say otherwise."""
    catalog.all_ops()  # cached before the toy's entry points are visible
    monkeypatch.syspath_prepend(TOY)
    monkeypatch.chdir(tmp_path)

    def run(*options, fault=""):
        monkeypatch.setenv("TOY_FAULT", fault)
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        defaults = {"--backend": "toy:card", "--ops": "add", "--dtypes": "float32"}
        words = [word for pair in defaults.items() if pair[0] not in options for word in pair]
        left_out = {n + step for n, word in enumerate(options) if word is ALL for step in (-1, 0)}
        options = [word for n, word in enumerate(options) if n not in left_out]
        result = CliRunner().invoke(
            main, ["conform", *words, "--json", str(report), *options], catch_exceptions=False
        )
        found = json.loads(report.read_text()) if report.exists() else {}
        return Ran(result.exit_code, result.output, found)

    return run
