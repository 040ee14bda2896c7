import base64
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_workers.jobs.masking import Masker


def masked(secrets, *chunks):
    masker = Masker(secrets)
    return b"".join(map(masker.feed, chunks)) + masker.flush()


@given(
    st.lists(st.text("ab", min_size=1, max_size=5), max_size=3),
    st.text("abc", max_size=40).map(str.encode),
    st.lists(st.integers(0, 40)),
)
def test_where_the_stream_is_cut_changes_nothing(secrets, text, cuts):
    chunks = [text[a:b] for a, b in pairwise([0, *sorted(cuts), len(text)])]
    shown = masked(secrets, *chunks)
    assert shown == masked(secrets, text)
    assert not any(secret.encode() in shown for secret in secrets)
    if not any(secret.encode() in text for secret in secrets):
        assert shown == text


def test_only_what_may_begin_a_secret_is_held_back():
    masker = Masker(["hunter2"])
    assert masker.feed(b"compiling 50%") == b"compiling 50%"
    assert masker.feed(b" hunt") == b" "
    assert masker.feed(b"ing") == b"hunting"


@pytest.mark.parametrize("written", [b"p%26ss%22w%2Frd", b'p&ss\\"w/rd', b'p&amp;ss"w/rd'])
def test_escaped_forms(written):
    assert masked(['p&ss"w/rd'], written) == b"***"


@pytest.mark.parametrize("before", [b"", b"u", b"us"])
def test_base64_at_each_alignment(before):
    encoded = base64.b64encode(before + b"correct horse battery" + b"!")
    assert len(masked(["correct horse battery"], encoded)) < 12


def test_each_long_line_of_a_key_file():
    key = "{\n  first-long-line\n  second-long-line\n}\n"
    assert masked([key], b"} second-long-line\r\n") == b"} ***\r\n"
