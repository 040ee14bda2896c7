import os
import shutil

import pytest

from kernelgate_service.core.git import upkeep
from kernelgate_service.core.git.mirror import GitError, MergeConflict, Mirror


@pytest.fixture(params=["merge-tree", "git before 2.38"])
def mirror(request, tmp_path, monkeypatch):
    if request.param != "merge-tree":
        monkeypatch.setattr(Mirror, "_merged_tree", Mirror._merged_in_checkout)
    return Mirror(tmp_path / "mirrors", "acme/chip")


def diverge(repo, mirror, on_main, on_topic):
    repo.commit({"shared": "1\n"})
    repo.git("checkout", "-qb", "topic")
    head = repo.commit(on_topic)
    repo.git("checkout", "-q", "main")
    base = repo.commit(on_main)
    mirror.fetch(str(repo.path), ["refs/heads/*:refs/heads/*"])
    return head, base


def test_the_same_head_and_base_always_pin_the_same_merge(repo, mirror):
    head, base = diverge(repo, mirror, {"a": "main"}, {"内核 b": "topic"})
    pinned = mirror.pin(head, base)
    assert pinned == mirror.pin(head, base)
    assert [mirror.read_file(pinned.commit, name) for name in ("a", "内核 b", "c")] == [
        b"main",
        b"topic",
        None,
    ]
    assert mirror.changed_files(base, head) == ["内核 b"]


def test_a_conflict_names_its_files(repo, mirror):
    head, base = diverge(repo, mirror, {"shared": "2\n"}, {"shared": "3\n"})
    with pytest.raises(MergeConflict, match="Merge conflict in shared"):
        mirror.pin(head, base)


def test_a_missing_repository_or_commit_is_an_error_not_an_empty_answer(tmp_path):
    mirror = Mirror(tmp_path, "acme/chip")
    with pytest.raises(GitError, match="nowhere"):
        mirror.fetch(str(tmp_path / "nowhere"), ["main"])
    with pytest.raises(GitError, match="not in the mirror"):
        mirror.read_file("a" * 40, "file")


def test_a_pinned_commit_outlives_its_branch_a_collection_and_a_copy(repo, tmp_path):
    mirror, restored = (Mirror(tmp_path / each, "acme/chip") for each in ("mirrors", "restored"))
    head, base = diverge(repo, mirror, {"a": "main"}, {"b": "topic"})
    merge = mirror.pin(head, base).commit
    upkeep.copy(mirror.path, restored.path)
    for each in (mirror, restored):
        upkeep.collect_garbage(each.path, ["refs/heads/topic"], force=True)
        assert each.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
        assert each.read_file(merge, "b") == b"topic"
        each.unpin(merge)
        upkeep.collect_garbage(each.path, force=True)
        assert [each.resolve(commit) for commit in (merge, head, base)] == [None, None, base]


def test_a_file_past_the_limit_is_refused_with_its_size(repo, mirror):
    head, _ = diverge(repo, mirror, {}, {"large": "x" * 200_000})
    with pytest.raises(GitError, match="large has 200,000 bytes; the limit is 10"):
        mirror.read_file(head, "large", 10)


def fetch_branch(repo, mirror, branch):
    mirror.fetch(str(repo.path), [f"+refs/heads/{branch}:refs/heads/{branch}"])
    return mirror.resolve(f"refs/heads/{branch}")


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("old", "new"), [("fix", "fix/matmul"), ("fix/matmul", "fix")])
def test_a_branch_takes_the_place_of_one_that_was_deleted(repo, tmp_path, old, new, packed):
    mirror, tip = Mirror(tmp_path / "mirrors", "acme/chip"), repo.commit({"a": "1"})
    repo.git("branch", old)
    fetch_branch(repo, mirror, old)
    if packed:
        upkeep.collect_garbage(mirror.path)
    repo.git("branch", "-m", old, new)
    assert fetch_branch(repo, mirror, new) == tip


@pytest.mark.parametrize(
    "left", ["refs/heads/main.lock", "HEAD", "refs/heads/main", "objects/{folder}/{file}"]
)
def test_a_file_that_a_killed_git_left_empty_is_repaired(repo, tmp_path, left):
    mirror, first = Mirror(tmp_path / "mirrors", "acme/chip"), repo.commit({"a": "1"})
    mirror.pin(fetch_branch(repo, mirror, "main"))
    file = mirror.path / left.format(folder=first[:2], file=first[2:])
    file.unlink(missing_ok=True)
    file.touch()
    tip = repo.commit({"a": "2"})
    assert fetch_branch(repo, mirror, "main") == tip
    assert mirror.read_file(first, "a") == b"1"


@pytest.mark.parametrize("progresses", [True, False])
def test_a_fetch_may_take_any_time_while_it_progresses(repo, tmp_path, monkeypatch, progresses):
    mirror, tip = Mirror(tmp_path / "mirrors", "acme/chip"), repo.commit({"a": "1"})
    fetch_branch(repo, mirror, "main")
    slowly = "for n in $(seq 50); do echo Receiving objects: >&2; sleep 0.05; done"
    git = tmp_path / "git"
    git.write_text(
        f"#!/bin/sh\nif [ $1 = fetch ]; then {slowly if progresses else 'sleep 99'}; fi\n"
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("kernelgate_service.core.git.mirror._TIMEOUT_SECONDS", 1)
    if progresses:
        assert fetch_branch(repo, mirror, "main") == tip
    else:
        with pytest.raises(GitError, match="made no progress"):
            fetch_branch(repo, mirror, "main")
