"""The pure parts: translations, colours, plots, the graph and spreadsheet cells."""

import itertools
import math
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2.ext import extract_from_ast

from kernelgate_conformance.report import FAILURES
from kernelgate_dashboards import ansi, job_graph, language, plots, sentences, spreadsheet, wording
from kernelgate_dashboards.templating import TEMPLATES, environment
from kernelgate_service.results.cases import STATUSES
from kernelgate_service.runs.states import Event, State, Verdict
from kernelgate_service.web.api.matrix import OP_STATES

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def test_everything_is_translated_with_the_same_placeholders():
    english = {*State, *Verdict, *Event, *STATUSES, *OP_STATES, *FAILURES}
    for template in TEMPLATES.glob("*.html"):
        for _, _, texts in extract_from_ast(environment("en").parse(template.read_text("utf-8"))):
            english.add(texts if isinstance(texts, str) else [*filter(None, texts)][-1])
    chinese = language.catalog("zh")
    assert english - chinese.keys() == set()
    for source, translated in chinese.items():
        assert sorted(re.findall(r"%\S?\w*", source)) == sorted(
            re.findall(r"%[%(][a-z]*", translated)
        )


def test_each_form_of_a_sentence_is_read_back_with_its_values():
    for form, translated in language.catalog("zh.sentences").items():
        names = re.findall(r"{(\w+)}", form)
        values = {name: f"{number}7" for number, name in enumerate(names, 1)}
        assert sorted(re.findall(r"{(\w+)}", translated)) == sorted(names)
        english = form.replace("(s)", "s").format_map(values)
        assert sentences.translate("zh", english) == translated.format_map(values), form


def test_a_tests_own_message_stays_as_it_is_among_translated_sentences():
    said = "1 new failure, 2 flaky. t: Bad {size}. Failed once. It passes on the base (abc1234)."
    assert sentences.translate("en", said) == said
    assert sentences.translate("zh", said) == (
        "1 个新引入的失败, 2 个不稳定失败。 t: Bad {size}. 失败 1 次。 它在基线（abc1234）上通过。"
    )


@pytest.mark.parametrize(
    ("header", "chosen"), [("zh-CN,zh;q=0.9,en", "zh"), ("de, en;q=0.8, zh", "en"), ("", "en")]
)
def test_the_browser_chooses_the_first_language(header, chosen):
    assert language.preferred(header) == chosen


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        (["\x1b[1;31m<b>\x1b[0m!"], ['<span class="bold c1">&lt;b&gt;</span>!']),
        (["\x1b[32m", "on", "\x1b[m", "off"], ["", '<span class="c2">on</span>', "", "off"]),
        (["\x1b[38;5;196mred"], ['<span class="c1">red</span>']),
        (["10%\r50%\r100%\r"], ["100%"]),
        (["\x1b]8;;javascript:x\x1b\\link\x1b]8;;\x07\x1b[2K\0"], ["link"]),
    ],
)
def test_terminal_output_becomes_html(lines, wanted):
    assert list(ansi.to_html(lines)) == wanted


@given(st.lists(st.sampled_from([*'\x1b[];m<>"\r²x', "38", "5", "2", "999", "\x1b["])).map("".join))
def test_no_log_line_makes_markup(line):
    (rendered,) = ansi.to_html([line])
    assert not re.search('[<>"\x1b]', re.sub(r'<span class="[a-z0-9 ]+">|</span>', "", rendered))


@given(st.lists(st.tuples(FINITE, FINITE, FINITE), min_size=1, max_size=8))
def test_any_finite_samples_fit_the_plot(points):
    plot = plots.error_plot(points)
    assert all(plot.left <= s.x <= plot.right and 0 <= s.y <= plot.bottom for s in plot.samples)
    assert all(a.x <= b.x for a, b in itertools.pairwise(plot.samples))
    assert all(math.isfinite(place) for place, _ in plot.x_ticks + plot.y_ticks)
    assert plot.x_ticks


@given(st.lists(st.sets(st.integers(0, 11), max_size=3), min_size=1, max_size=12))
def test_jobs_lie_right_of_their_needs_and_never_overlap(wishes):
    jobs = [
        SimpleNamespace(name=f"job{n}", needs=[f"job{need}" for need in needs if need < n])
        for n, needs in enumerate(wishes)
    ]
    nodes = {node.job.name: node for node in job_graph.lay_out(jobs[::-1]).nodes}
    assert len({(node.x, node.y) for node in nodes.values()}) == len(jobs)
    for job in jobs:
        assert all(nodes[n].x + nodes[n].width < nodes[job.name].x for n in job.needs)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "\r=1", "  =1", "＝1"])
def test_no_cell_starts_a_formula(text):
    assert spreadsheet.cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["1234567", "12e3456", "007", "2024-01-02", "1/2", "TRUE"])
def test_text_is_not_taken_for_a_number_or_a_date(text):
    assert spreadsheet.cell(text) == f"'{text}"


def test_other_cells_are_left_alone():
    assert [spreadsheet.cell(each) for each in (-1, 0.5, "a=b", "main")] == [-1, 0.5, "a=b", "main"]


def test_a_share_is_never_rounded_to_all_or_nothing():
    shares = [wording.percent(share) for share in (0, 1e-9, 0.5, 0.99999, 1)]
    assert shares == ["0%", "<0.1%", "50.0%", "99.9%", "100%"]
