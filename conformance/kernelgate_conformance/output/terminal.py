"""Progress and the closing summary: a bar on a terminal, plain lines elsewhere."""

import os
import shutil
import textwrap
import time
from collections.abc import Sequence
from typing import TextIO

from kernelgate_conformance import model_calls
from kernelgate_conformance.causes import causes
from kernelgate_conformance.output.remarks import framework_note, remarks, subject
from kernelgate_conformance.report import UNEXPECTED, Report
from kernelgate_conformance.running.results import Result
from kernelgate_conformance.selection import Unit

_BAR_WIDTH = 24
_SECONDS_BETWEEN_LINES = 10
_CALLS_SHOWN = 40


class ProgressLine:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.live = (
            stream.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"
        )
        self.cases = self.unexpected = 0
        self.last_line = time.monotonic()

    def __call__(
        self, done: int, total: int, results: Sequence[Result], running: Sequence[Unit]
    ) -> None:
        self.cases += len(results)
        self.unexpected += sum(result.status in UNEXPECTED for result in results)
        text = f"{done}/{total} ops, {self.cases} cases, {self.unexpected} unexpected"
        names = [op if kind == "forward" else f"{op} {kind}" for op, kind in running]
        text += f"; running {', '.join(names)}" if names else ""
        if self.live:
            bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
            line = f"[{bar}] {text}"[: shutil.get_terminal_size().columns - 1]
            self.stream.write("\r\x1b[K" + (line if done < total else ""))
        elif results and time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            self.stream.write(f"{text}; finished {results[0].op}\n")
        self.stream.flush()


def _calls(report: Report) -> list[str]:
    answers = model_calls.call_answers(report.calls or (), report.cases)
    if not answers:
        return []
    lines, shown = [model_calls.headline(answers)], model_calls.to_mention(answers, _CALLS_SHOWN)
    for each in shown:
        times = f"{each.call.count} call{'s' * (each.call.count != 1)}"
        lines.append(f"  {each.case.op}: {each.phrase}; {times}, first at {each.call.source}")
        lines.append(f"      {each.call.text}")
        if each.state != "wrong" and each.case.reason:
            lines.append(f"      {textwrap.shorten(each.case.reason, 200)}")
    if more := len(model_calls.to_mention(answers)) - len(shown):
        lines.append(f"  and {more} more, which --html and --json list")
    return [*lines, ""]


def summary(report: Report, seconds: float) -> str:
    lines = []
    for cause in causes(report.cases):
        lines += [cause.title, textwrap.indent(cause.smallest, "    ")]
        lines += [f"    {note}" for note in framework_note(report, cause)]
        lines += [f"    {cause.example.repro}", ""] if cause.example.repro else [""]
    lines += _calls(report)
    lines += [textwrap.fill(remark, 100) for remark in remarks(report)]
    counts = ", ".join(f"{count} {status}" for status, count in report.counts.items())
    lines.append(
        f"{subject(report)}: {counts or 'no cases'} in {seconds:.1f} s"
        f" (seed {report.seed}, {report.depth} depth, {report.profile} profile)"
    )
    return "\n".join(lines)
