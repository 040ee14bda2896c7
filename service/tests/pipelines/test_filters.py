"""A filter is read as its writer meant it, or is refused by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.filters import may_match_within, path_matcher
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.planning import Trigger, plan


def runs(keys, branch="main", changed="x"):
    text = f"jobs:\n  a:\n    pool: cpu\n    run: x\n    {keys}\n"
    pipeline = read_pipeline({".kernelgate.yml": text.encode()}.get)
    return not plan(pipeline, Trigger("pull_request", branch, [changed]))[0].filtered


@pytest.mark.parametrize(
    ("written", "on", "off"),
    [
        ("main, develop", "main develop", "other"),
        ("main develop", "main develop", "other"),
        ("main，develop", "main develop", "other"),
        ("refs/heads/main", "main", "other"),
        ("origin/main", "main", "other"),
        ("['!release/*']", "main", "release/1"),
        ("['release/**', '!release/*-rc']", "release/1", "release/1-rc main"),
        ("release/", "release/1", "main"),
        ("'release/{3.1, 3.2}'", "release/3.2", "release/3.3"),
    ],
)
def test_branches(written, on, off):
    every = f"{on} {off}".split()
    assert [name for name in every if runs(f"branches: {written}", branch=name)] == on.split()


@pytest.mark.parametrize(
    ("keys", "on", "off"),
    [
        ("paths: ['!docs/**']", "src/a.cc", "docs/a.md"),
        ("paths: 'src/, tests/'", "src/a tests/b", "docs/a"),
        ("paths: src/ tests/", "src/a tests/b", "docs/a"),
        ("paths: |\n      src/a\n      tests/b", "src/a tests/b", "src/b"),
        ("paths: 'src/**/*.{cc,h}'", "src/a.cc src/x/b.h", "src/a.py"),
        ("paths: '{src,lib}/*.{c{c,u},h}, *.txt'", "lib/a.cu src/a.h a.txt", "lib/a.c"),
        ("paths: 'src/**.cc'", "src/a.cc src/x/y/b.cc", "src/a.h lib/a.cc"),
        ("paths: 'src/op_**.cc'", "src/op_a.cc src/op_a/b/c.cc", "src/a.cc"),
        ("paths: ['./src//ops/./', '#1']", "src/ops/a #1", "lib/src/ops/a"),
        ("paths: ./", "a b/c", ""),
        ("paths: [.github/, .env]", ".github/a .env", "github/a"),
        ("paths: [src/, '!src/docs/', src/docs/api/]", "src/a src/docs/api/a", "src/docs/a"),
        ("paths_ignore: ['*.md', '!spec/']", "spec/a.md a.cc", "a.md"),
        ("paths: '${{ matrix.d }}/'\n    matrix: {d: src}", "src/a", "lib/a"),
        # A name that ends in / is a submodule that moved.
        ("paths: third_party/lib/", "third_party/lib/", "third_party/other/"),
        ("paths: third_party/lib/src/*.cc", "third_party/lib/", "third_party/other/"),
        ("paths: ['*.cc', '!doc/theme/**']", "third_party/lib/", "doc/theme/"),
        ("paths_ignore: ['*.md', doc/, third_party/lib/doc/]", "third_party/lib/", "doc/theme/"),
    ],
)
def test_paths(keys, on, off):
    assert [path for path in f"{on} {off}".split() if runs(keys, changed=path)] == on.split()


def test_a_name_may_hold_a_space_or_an_escaped_comma():
    assert runs("paths: User Guide/", changed="User Guide/a")
    assert runs(r"paths: 'a\,b'", changed="a,b")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("paths: []", "jobs.a.paths: an empty list matches nothing"),
        ("branches: []", "jobs.a.branches: an empty list"),
        ("events: []", "jobs.a.events: an empty list"),
        ("paths: ''", "a pattern is empty"),
        ("paths: '^src/.*'", "is a regular expression"),
        ("branches: main|develop", "is a regular expression"),
        ("branches: 'v[0-9]+'", "is a regular expression"),
        ("branches: release/.*", "no branch or tag can match 'release/.*'"),
        ("branches: refs/pull/*", "no branch or tag can match"),
        (r"paths: src\ops", "put / between folders"),
        ("paths: ../src", "inside the checkout"),
        ("paths: 'src/*.{cc'", "a stray brace"),
        (f"paths: '{'{a,b}' * 40}'", "over 256 alternatives"),
        ("paths_ignore: '!docs/'", "an exception to nothing"),
    ],
)
def test_what_could_match_nothing_is_refused(keys, cause):
    with pytest.raises(PipelineError, match="line 5") as raised:
        runs(keys)
    assert cause in str(raised.value)


def test_git_says_which_change_is_a_submodules(service, repo):
    def move(digit):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{digit * 40},third_party/lib")
        return repo.commit({"a": digit})

    (repo.path / "third_party/lib").mkdir(parents=True)
    base, head = move("1"), move("2")
    mirror = service.mirror("acme/chip")
    mirror.fetch(str(repo.path), ["main:main"])
    assert mirror.changed_files(base, head) == ["a", "third_party/lib/"]


names = st.lists(st.sampled_from(["a", "b", "a.c"]), min_size=1, max_size=3).map("/".join)
parts = st.lists(st.sampled_from(["a", "b", "*", "**", "*.c", "**.c"]), min_size=1, max_size=4)
patterns = st.tuples(st.sampled_from(["", "!"]), parts.map("/".join), st.sampled_from(["", "/"]))


@given(st.lists(patterns.map("".join), min_size=1, max_size=3), names, names)
def test_a_submodule_counts_whenever_a_file_in_it_would(written, folder, file):
    assert may_match_within(written, f"{folder}/") >= path_matcher(written)(f"{folder}/{file}")
