"""Reading by line agrees with splitting the whole log, wherever the blocks fall."""

import io
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_service.core.storage import log_files
from kernelgate_service.core.storage.log_files import LineCounts, LogFile

COLOURED = b"nee\x1b[31mdle"
LOGS = st.lists(
    st.sampled_from([b"\n", b"x", b"NeeDle", b"need", b"x" * 30, COLOURED]), max_size=40
)


def opened(data, counts=None):
    log = io.BytesIO(data)
    return LogFile(log, len(data), (counts or LineCounts()).of(1, log, len(data)))


@given(LOGS.map(b"".join), st.integers(1, 12), st.integers(0, 200))
def test_lines_and_matches_are_those_of_the_whole_text(data, first, seen_earlier):
    numbered = list(enumerate(data.splitlines(), 1))[first - 1 :]
    with patch.multiple(log_files, BLOCK_BYTES=32, MAX_LINE_BYTES=10, _ESCAPE_ROOM=5):
        counts = LineCounts()
        opened(data[:seen_earlier], counts)
        log = opened(data, counts)
        assert log.lines == len(data.splitlines())
        assert list(log.read_lines(first, 5)) == [(n, s[:10], len(s) > 10) for n, s in numbered[:5]]
        holding = [n for n, s in numbered if b"NeeDle" in s or COLOURED in s]
        assert list(log.search("needle", first)) == holding


@pytest.mark.parametrize(
    "line",
    [
        b"kernels.cc:7:3: error: expected ';'",
        b"\x1b[01;31m\x1b[Kfatal error: \x1b[m\x1b[Kx.h: No such file",
        b"Traceback (most recent call last):",
        b"FAILED tests/test_a.py::test_b",
        b"make: *** [Makefile:3: plugin] Error 1",
        b"3/9 Test #3: conv ....***Failed    0.02 sec",
        b"E   AssertionError: 1 != 2",
        b"    remainder(x=-7, y=3) in int32: got -1, wanted 2",
        b"Segmentation fault (core dumped)",
    ],
)
def test_the_first_error_is_found_past_lookalikes(line):
    lookalikes = b"g++ -Werror error.cc\n12 passed, 0 failed\ntest_errors.py PASSED\nby default\n"
    assert opened(lookalikes).first_error() is None
    assert opened(lookalikes + line + b"\nerror: later\n").first_error() == 5
