"""The report as one HTML file, with no script and nothing to fetch."""

from collections import Counter
from html import escape
from pathlib import Path

from kernelgate_conformance import model_calls
from kernelgate_conformance.causes import Cause, causes
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.kernel_coverage import headline, partly_judged, unjudged
from kernelgate_conformance.output.remarks import framework_note, remarks, subject
from kernelgate_conformance.report import UNEXPECTED, Report

_CASES_SHOWN = 20
_CALL_STYLES = {
    "wrong": "failing",
    "fallback": "fallback",
    "missing": "known",
    "unjudged": "absent",
}
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .4rem 0; font-size: 13px }
details { border-top: 1px solid #8884; padding: .4rem 0 }
summary { cursor: pointer; font-weight: 600 }
table { border-collapse: collapse; font-size: 13px }
th, td { border: 1px solid #8884; padding: .15rem .5rem; text-align: right }
thead th { position: sticky; top: 0; background: Canvas }
tbody th { text-align: left; font-weight: 400 }
.passed { background: #2da44e30 } .failing { background: #cf222e50 }
.known { background: #d4a72c45 } .fallback { background: #8250df40 } .absent { color: #888 }
"""


def _cause(report: Report, cause: Cause, opened: bool) -> str:
    cases = "".join(
        f"<pre><b>{escape(case.id)}</b>\n{escape(case.reason or '')}</pre>"
        for case in cause.cases[:_CASES_SHOWN]
    )
    text = "\n".join([cause.smallest, *framework_note(report, cause)])
    return (
        f"<details{' open' * opened}><summary>{escape(cause.title)}</summary>"
        f"<pre>{escape(text)}</pre><pre>{escape(cause.example.repro or '')}</pre>"
        f"<details><summary>Cases (up to {_CASES_SHOWN})</summary>{cases}</details></details>"
    )


def _cell(counts: Counter[str] | None, worst_ulps: float | None) -> str:
    if not counts:
        return "<td></td>"
    failing = sum(counts[status] for status in UNEXPECTED)
    if failing:
        style, text = "failing", f"{failing} failing"
    elif counts["xfailed"]:
        style, text = "known", f"{counts['xfailed']} known"
    elif counts["fallback"]:
        style, text = "fallback", f"{counts['fallback']} fallback"
    elif counts["passed"]:
        style, text = "passed", f"{worst_ulps or 0:.2g}"
    else:
        style, text = "absent", counts.most_common(1)[0][0]
    detail = ", ".join(f"{count} {status}" for status, count in counts.items())
    return f'<td class="{style}" title="{detail}">{text}</td>'


def _matrix(report: Report) -> str:
    rows: dict[tuple[str, str], dict[str, Counter[str]]] = {}
    for case in report.cases:
        rows.setdefault((case.op, case.kind), {}).setdefault(case.dtype, Counter())[
            case.status
        ] += 1
    worst = {(each.op, each.kind, each.dtype): each.worst_ulps for each in report.ops}
    dtypes = [dtype for dtype in EVERY if any(dtype in row for row in rows.values())]
    head = "".join(f"<th>{dtype}</th>" for dtype in dtypes)
    body = "".join(
        f"<tr><th>{escape(op)}{'' if kind == 'forward' else f' ({escape(kind)})'}</th>"
        + "".join(_cell(row.get(dtype), worst.get((op, kind, dtype))) for dtype in dtypes)
        + "</tr>"
        for (op, kind), row in rows.items()
    )
    return f"<table><thead><tr><th>op</th>{head}</tr></thead><tbody>{body}</tbody></table>"


def _calls(report: Report) -> str:
    answers = model_calls.call_answers(report.calls or (), report.cases)
    if not answers:
        return ""
    rows = "".join(
        f'<tr><th>{escape(x.case.op)}</th><td class="{_CALL_STYLES[x.state]}">{x.phrase}</td>'
        f"<td>{x.call.count}</td><td>{escape(x.call.source)}</td>"
        f"<th><pre>{escape(x.call.text)}</pre>{escape(x.case.reason or '')}</th></tr>"
        for x in model_calls.to_mention(answers)
    )
    head = "<tr><th>op</th><th>result</th><th>calls</th><th>first at</th><th>call</th></tr>"
    table = f"<table><thead>{head}</thead><tbody>{rows}</tbody></table>" if rows else ""
    return f"<h2>{model_calls.headline(answers)}</h2>{table}"


def _kernels(report: Report) -> str:
    if report.kernels is None:
        return ""
    lists = {"Not judged": unjudged, "Not judged in these dtypes": partly_judged}
    return f"<h2>{headline(report.kernels)}</h2>" + "".join(
        f"<details><summary>{title} ({len(names)})</summary>"
        f"<p>{escape(', '.join(names))}</p></details>"
        for title, listed in lists.items()
        if (names := listed(report.kernels))
    )


def write_html(report: Report, path: Path) -> None:
    title = escape(f"Conformance of {subject(report)}")
    counts = ", ".join(f"{count} {status}" for status, count in report.counts.items())
    settings = {"seed": report.seed, "depth": report.depth, "profile": report.profile}
    settings |= {"shard": report.shard} if report.shard else {}
    facts = ", ".join(f"{name} {value}" for name, value in (settings | report.versions).items())
    paragraphs = "".join(f"<p>{escape(text)}</p>" for text in (facts, *remarks(report)))
    unexpected = "".join(_cause(report, each, True) for each in causes(report.cases))
    known = "".join(_cause(report, each, False) for each in causes(report.cases, ["xfailed"]))
    path.write_text(
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>{title}</h1><p><b>{counts}</b>{'' if report.complete else ' (incomplete)'}</p>"
        f"{paragraphs}{_calls(report)}<h2>Unexpected results</h2>{unexpected or '<p>None.</p>'}"
        f"<h2>Known failures</h2>{known or '<p>None.</p>'}<h2>By op and dtype</h2>"
        "<p>A number is the worst error, in ulps, of cases that all passed. It can be huge where"
        " terms cancel to nearly zero, since the bound there follows the size of the terms.</p>"
        f"{_matrix(report)}{_kernels(report)}"
        "</html>\n",
        encoding="utf-8",
    )
