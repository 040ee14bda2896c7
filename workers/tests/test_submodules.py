import shutil

import pytest

from kernelgate_workers.jobs.checkout import is_allowed, resolve
from service.tests.support import Repo
from workers.tests.bench import Bench


def link(parent, path, url, commit):
    (parent.path / path).mkdir(parents=True, exist_ok=True)
    parent.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return parent.commit({".gitmodules": f'[submodule "{path}"]\npath = {path}\nurl = {url}\n'})


def test_submodules_are_checked_out_from_mirrors(tmp_path):
    inner, outer = Repo(tmp_path / "inner"), Repo(tmp_path / "outer")
    pinned = inner.commit({"version": "pinned\n"})
    inner.commit({"version": "later\n"})
    with Bench(tmp_path) as bench:
        worker = bench.worker()
        link(bench.repo, "third_party/outer", "../outer", link(outer, "inner", "../inner", pinned))
        run = "cat third_party/outer/inner/version; git submodule status --recursive | cut -c1-41"
        assert worker.run(run).log.splitlines()[1::2] == ["pinned", f" {pinned}"]

        shutil.rmtree(inner.path)
        assert worker.run(run).outcome == "passed"

        link(bench.repo, "third_party/outer", "../outer", "1" * 40)
        assert "has no commit 1111" in worker.run("true").message

        link(bench.repo, "third_party/outer", bench.url, pinned)
        refused = worker.run("true")
        assert refused.outcome == "failed"
        assert "submodule_urls rule out" in refused.message


@pytest.mark.parametrize(
    ("parent", "address", "url"),
    [
        ("https://git.invalid/a/b.git", "../c.git", "https://git.invalid/a/c.git"),
        ("https://git.invalid/a/b", "../../../../c", "https://git.invalid/c"),
        ("git@git.invalid:a/b.git", "../c.git", "git@git.invalid:a/c.git"),
        ("file:///srv/a", "./c", "file:///srv/a/c"),
        ("/srv/a", "https://git.invalid/c", "https://git.invalid/c"),
    ],
)
def test_relative_addresses(parent, address, url):
    assert resolve(parent, address) == url


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://own.invalid/other/repo", True),
        ("https://listed.invalid/team/repo", True),
        ("https://listed.invalid/team/../private", False),
        ("https://listed.invalid/team/%2e%2e/private", False),
        ("https://own.invalid.other.invalid/repo", False),
        ("/srv/private", False),
        ("file:///srv/private", False),
    ],
)
def test_which_addresses_may_be_fetched(url, allowed):
    assert is_allowed(url, "https://own.invalid/a/b", ["https://listed.invalid/team/"]) is allowed
