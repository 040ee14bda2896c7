"""Expectations are dated by the commit that wrote them."""

import codecs

import pytest

from kernelgate_service.core.git.mirror import Mirror
from kernelgate_service.results.expectations import read_entries

OLD = "  - op: [erf, exp]\n    max_ulps: 3\n    reason: 误差 of old\n"
NEW = "  - {op: sin, reason: new, expires: 2030-01-01}\n"


def entries(repo, tmp_path, monkeypatch, *versions):
    for year, content in enumerate(versions, 2020):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{year}-06-01T00:00:00Z")
        (repo.path / "known.yml").write_bytes(content)
        commit = repo.commit({})
    mirror = Mirror(tmp_path / "mirrors", "acme/chip")
    mirror.fetch(str(repo.path), ["main:main"])
    return read_entries(mirror, commit, "./known.yml")


@pytest.mark.parametrize(("mark", "newline"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_each_entry_has_its_own_age(repo, tmp_path, monkeypatch, mark, newline):
    texts = (f"expectations:\n{body}".replace("\n", newline) for body in (OLD, NEW + OLD))
    found = entries(repo, tmp_path, monkeypatch, *(mark + text.encode() for text in texts))
    assert [(e.op, e.line, e.since.year, e.reason, e.expires) for e in found] == [
        ("sin", 2, 2021, "new", "2030-01-01"),
        ("erf, exp", 3, 2020, "误差 of old", ""),
    ]


@pytest.mark.parametrize(
    "content", [b"", b"[", b"expectations: 3", b"expectations: [1]", b"\xff\0"]
)
def test_a_file_of_another_shape_has_no_entries(repo, tmp_path, monkeypatch, content):
    assert entries(repo, tmp_path, monkeypatch, content) == []


def test_every_key_of_an_entry_is_read(repo, tmp_path, monkeypatch):
    text = """expectations:
      - {op: matmul, kind: gradient, variant: tf32, classes: {call: [out, inplace]}, reason: r,
         max_wrong: 12 + 5%, seed: [0, 7], cases: abcdef ghijkl, sometimes: true}
      - {op: sin, skip: true, max_wrong: 0, seed: 0, cases: "", classes: 3, reason: r}
    """
    first, second = entries(repo, tmp_path, monkeypatch, text.encode())
    assert (first.kind, first.variant, first.classes) == (
        "gradient",
        "tf32",
        {"call": "out, inplace"},
    )
    assert (first.max_wrong, first.seed, first.cases) == ("12 + 5%", "0, 7", 2)
    assert (first.sometimes, first.skip, second.skip) == (True, False, True)
    assert (second.max_wrong, second.seed, second.cases, second.classes) == ("0", "0", 0, {})
