"""A file that only ends like one of the repository's says nothing about it."""

import io

import pytest

from kernelgate_service.results.measurements.coverage import Tally

TRACKED = ["src/util.h", "src/main.cc", "third_party/lib", "pkg/util.py", "tests/test_it.py"]


def covered(changed, hits):
    report = "".join(f"SF:{path}\nDA:1,{count}\nend_of_record\n" for path, count in hits.items())
    tally = Tally({changed: {1}}, TRACKED)
    tally.read(io.BytesIO(report.encode()))
    return tally.result()["covered"], tally.result()["total"]


@pytest.mark.parametrize("root", ["", "/job/workspace/", "/paddle/", "../"])
@pytest.mark.parametrize("other", ["third_party/lib/", "build/_deps/lib/", "/usr/include/"])
def test_a_librarys_file_does_not_cover_ours(root, other):
    theirs = {f"{'' if other[0] == '/' else root}{other}src/util.h": 9, f"{root}src/main.cc": 1}
    assert covered("src/util.h", {**theirs, f"{root}src/util.h": 0}) == (0, 1)
    assert covered("src/util.h", {**theirs, f"{root}src/util.h": 1}) == (1, 1)
    if other[0] != "/" or root in ("", "/job/workspace/"):
        assert covered("src/util.h", theirs) == (0, 0)


def test_builds_on_two_workers_have_one_root():
    hits = {"/a/slots/0/workspace/src/util.h": 0, "/b/slots/1/workspace/src/util.h": 1}
    assert covered("src/util.h", hits) == (1, 1)


def test_an_installed_copy_of_a_python_package_counts_and_a_vendored_one_does_not():
    tests, site = {"/job/workspace/tests/test_it.py": 1}, "/job/workspace/.venv/site-packages"
    assert covered("pkg/util.py", {**tests, f"{site}/pkg/util.py": 1}) == (1, 1)
    both = {f"{site}/pkg/util.py": 0, f"{site}/other/_vendor/pkg/util.py": 1}
    assert covered("pkg/util.py", {**tests, **both}) == (0, 1)
