"""The suite's cases as pytest items."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

import pytest

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.cases import Case
from kernelgate_conformance.commands.conform import Options, make_plan
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.running.results import case_result
from kernelgate_conformance.running.unit_runner import UnitRunner


class Suite:
    def __init__(self, given: dict[str, Any]) -> None:
        lists: dict[str, Any] = {
            name: [given[name]] for name in ("ops", "dtypes", "kinds") if name in given
        }
        options = Options(**(given | lists), cache=False)  # it keeps groups, and these run singly
        try:
            self.plan = make_plan(
                options, find_backend(options.backend, options.python, options.variant)
            )
            self.plan.selection.units()
        except SuiteError as error:
            raise pytest.UsageError(str(error)) from error
        self.unit_runner: UnitRunner | None = None

    # Outermost, so that the cases are there before -k and --lf choose among them.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        for case in self.plan.selection.cases():
            nodeid = f"conform::{case.id}"
            item = CaseItem.from_parent(session, name=case.id, nodeid=nodeid, case=case, suite=self)
            session.ihook.pytest_itemcollected(item=item)
            items.append(item)
        return (yield)

    def pytest_unconfigure(self) -> None:
        if self.unit_runner:
            with closing(self.unit_runner):
                self.unit_runner = None

    def run(self, case: Case) -> None:
        try:
            if self.unit_runner is None:
                self.unit_runner = UnitRunner(self.plan)
                self.unit_runner.preflight()
            (result,) = self.unit_runner.run_cases([case])
        except SuiteError as error:
            pytest.exit(str(error), returncode=pytest.ExitCode.INTERRUPTED)
        found = case_result(result, self.plan.backend, self.plan.profile)
        if found.status == "xfailed":
            pytest.xfail(found.reason or "")
        if found.status in ("unsupported", "fallback", "skipped"):
            pytest.skip(f"{found.status}: {found.reason}")
        if found.status != "passed":
            lines = [found.reason, (found.notes or {}).get("smallest"), found.repro]
            pytest.fail("\n".join(filter(None, lines)), pytrace=False)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, suite: Suite, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case, self.suite = case, suite

    def runtest(self) -> None:
        self.suite.run(self.case)

    def reportinfo(self) -> tuple[str, int, str]:
        return "conform", 0, self.name
