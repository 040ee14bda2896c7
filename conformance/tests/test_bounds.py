import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate_conformance.answers import Near
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.device.layouts import lay_out
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.covering import covering_rows
from kernelgate_conformance.inputs.grid import FORMS, LAYOUTS, Grid
from kernelgate_conformance.judging.bounds import compare, is_the_exact_answer
from kernelgate_conformance.report import Report, ReportError
from kernelgate_conformance.selection import Selection

EPS, TINY = 2.0**-23, 2.0**-149


@pytest.mark.parametrize(
    ("got", "near", "ok"),
    [
        (1.5 + EPS, Near(1.5 + 0.6 * EPS), True),
        (1.5, Near(1.5 + 0.6 * EPS), False),
        (1 - EPS / 2, Near(1.0), False),
        (1.5 + 2 * EPS, Near(1.5, 2), True),
        (1.5 + 3 * EPS, Near(1.5, 2), False),
        (10 * EPS, Near(0.0, magnitude=10), True),
        (11 * EPS, Near(0.0, magnitude=10), False),
        (0.0, Near(3 * TINY), False),
        (0.0, Near(3 * TINY, tiny=1), True),
        (math.inf, Near(1e39), True),
        (math.inf, Near(3e38), False),
        (3.4e38, Near(math.inf, magnitude=math.inf), False),
        (math.inf, Near(3e38, peak=1e39), True),
        (math.nan, Near(math.nan), True),
        (math.nan, Near(1.0, magnitude=math.inf), False),
        (-0.0, Near(0.0), False),
        (-0.0, Near(0.0, signed_zero=False), True),
        (2.0, Near(1.0, also=[2.0]), True),
    ],
)
def test_the_bound_in_float32(got, near, ok):
    assert compare(np.array(got, np.float32), near, DTYPES["float32"]).ok == ok


def test_a_16_bit_output_gets_at_most_two_ulps():
    got = np.array([1.5 + 2 * 2.0**-10, 1.5 + 3 * 2.0**-10], np.float16)
    assert compare(got, Near(np.full(2, 1.5), 16), DTYPES["float16"]).ok.tolist() == [True, False]


def test_int64_is_compared_exactly():
    assert not compare(np.array(2**62), Near(np.array(2**62 + 1)), DTYPES["int64"]).ok


@settings(max_examples=150)
@given(st.floats(-1e150, 1e150), st.floats(-1e150, 1e150))
def test_a_correctly_rounded_product_passes_and_a_number_two_steps_away_does_not(x, y):
    rounded = float(Fraction(x) * Fraction(y)) or x * y
    got = np.array([rounded, math.nextafter(math.nextafter(rounded, math.inf), math.inf)])
    exact = np.full(2, np.longdouble(x) * np.longdouble(y))
    assert compare(got, Near(exact), DTYPES["float64"]).ok.tolist() == [True, False]


@settings(max_examples=25)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=5))
def test_rows_cover_every_pair_without_relying_on_a_thin_level(sizes):
    sizes[0] += 1
    rows = covering_rows(sizes, thin=[(0, 0)])
    for a, b in combinations(range(len(sizes)), 2):
        seen = {(row[a], row[b]) for row in rows if a == 0 or row[0] != 0}
        assert seen == set(product(range(sizes[a]), range(sizes[b])))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.booleans())
def test_added_rows_complete_every_pair_within_a_dtype_on_middling_shapes(sizes, narrowed):
    axes = {f"axis{n}": [*map(str, range(size))] for n, size in enumerate(sizes)}
    shapes = {"0d": (), "empty": (0, 3), "odd": (31,), "matrix": (5, 7), "vast": (2, 1 << 15)}
    where = (lambda row: (row["shape"], row["axis0"]) != ((31,), "0")) if narrowed else None
    grid = Grid(None, where=where, shape=shapes, call=FORMS, **axes)
    taken = grid.rows(["int32", "float16", "float32"])
    added = grid.rows_within("float16", taken)
    assert all(grid.allows(*row) and row not in taken for row in added)
    assert {(dtype, row["call"]) for dtype, row in added} <= {("float16", "plain")}
    assert {row["shape"] for _, row in added} <= {"odd", "matrix"}
    rows = [row for dtype, row in taken + added if dtype == "float16"]
    for (a, these), (b, those) in combinations({"shape": ["odd", "matrix"], **axes}.items(), 2):
        missing = set(product(these, those)) - {(row[a], row[b]) for row in rows}
        if not narrowed or sizes[0] > 1:
            assert missing == ({("odd", "0")} if narrowed and b == "axis0" else set())


def test_a_grid_adds_no_rows_in_a_dtype_that_it_lacks():
    grid = Grid(None, dtypes=["float32"], shape=[(3,), (4,)], axis=[0, -1])
    assert (len(grid.rows_within("float32", [])), grid.rows_within("float16", [])) == (4, [])


@pytest.mark.parametrize(
    ("got", "exact", "same"),
    [
        (np.float16(0.5), np.float64(0.5), True),
        (np.float32(0.1), np.float64(0.1), False),
        (np.float32(0), np.float64(-0.0), False),
        (np.int64(2**53 + 1), np.float64(2**53), False),
        (np.int64(257), np.int8(1), False),
        (np.float32(0), np.int32(0), False),
    ],
)
def test_only_the_same_bits_skip_the_bound(got, exact, same):
    assert is_the_exact_answer(np.array([got]), Near(np.array([exact]))) == same


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(), (5,), (2, 3), (2, 3, 4, 5)])
def test_a_layout_keeps_the_values(layout, shape):
    data = np.broadcast_to(np.random.default_rng(0).random(shape[1:]), shape).copy()
    buffer, step, argument = lay_out(data, layout)
    view = {"": lambda x, _: x, "permute": np.transpose, "expand": np.broadcast_to}
    found = view.get(step, np.ndarray.__getitem__)(buffer, argument)
    assert np.array_equal(found, data)
    assert len(shape) < 4 or found.flags.c_contiguous == (layout == "contiguous")


def test_an_id_rebuilds_its_case_and_the_seed_changes_only_the_values():
    first, second = (Selection(ops=["var"], seed=seed).cases() for seed in (0, 5))
    assert [f"{case.id}@5" for case in first] == [case.id for case in second]
    one, other = next(pair for pair in zip(first, second, strict=True) if "inner" in pair[0].id)
    x, rebuilt, reseeded = (c.kind.call(c).args[0].data for c in (other, find_case(other.id), one))
    assert x.tobytes() == rebuilt.tobytes() != reseeded.tobytes()


@pytest.mark.parametrize(
    "text",
    [
        "[",
        '{"format": 2}',
        '{"format": 1, "backend": "a:b"}',
        '{"format": 1, "backend": "a:b", "cases": [1]}',
        '{"format": 1, "backend": "a:b", "cases": [], "seed": "0"}',
        '{"format": 1, "backend": "a:b", "cases": '
        '[{"id": "i", "op": "o", "dtype": "d", "kind": "k", "status": "green"}]}',
    ],
)
def test_a_malformed_report_is_refused(text):
    with pytest.raises(ReportError):
        Report.parse(text)
