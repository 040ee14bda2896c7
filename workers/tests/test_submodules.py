import base64
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from github_standin import GitHub
from kernelgate_workers.jobs.remotes import is_allowed, resolve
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


@pytest.fixture
def own_bench(tmp_path):
    with Bench(tmp_path) as bench:
        yield bench


@pytest.fixture(params=["git", "git 2.25"])
def git_env(request, tmp_path):
    if request.param == "git":
        return {}
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(request.getfixturevalue("old_tools") / "bin/git")
    return {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}


def make_stale(worker):
    for mark in worker.home.glob("mirrors/*/*/names-fetched"):
        os.utime(mark, (0, 0))


def test_a_checkout_has_tags_and_branches_as_paddles_build_needs(own_bench, tmp_path, git_env):
    gloo, worker = Repo(tmp_path / "gloo"), own_bench.worker(env=git_env)
    pinned = gloo.commit({"version": "pinned\n"})
    gloo.git("checkout", "-qb", "stable")
    gloo.commit({"version": "tagged\n"})
    gloo.git("tag", "-am", "A release", "v0.0.3")
    gloo.commit({"version": "stable\n"})
    own_bench.repo.git("tag", "-am", "A release", "v3.3.0")
    link(own_bench.repo, "third_party/gloo", "../gloo", pinned)
    build = """
        git describe --abbrev=0; git diff --quiet origin/main
        git submodule --quiet sync --recursive; git submodule --quiet update --init --recursive
        cd third_party/gloo; cat version
        for name in v0.0.3 stable; do git checkout -- . ; git checkout -q $name; cat version; done
    """
    assert worker.run(build).log.splitlines()[1:] == ["v3.3.0", "pinned", "tagged", "stable"]

    own_bench.repo.git("tag", "-am", "Of a commit that the worker has", "v3.3.1")
    gloo.git("tag", "-f", "v0.0.3")
    make_stale(worker)
    assert worker.run(build).log.splitlines()[1:] == ["v3.3.1", "pinned", "stable", "stable"]

    shutil.rmtree(gloo.path)
    make_stale(worker)
    attempt = worker.run(build)
    assert (attempt.outcome, "has the tags of an earlier fetch" in attempt.log) == ("passed", True)


def test_a_job_may_leave_submodules_out(own_bench, tmp_path):
    inner, outer, worker = Repo(tmp_path / "inner"), Repo(tmp_path / "outer"), own_bench.worker()
    nested = link(outer, "inner", "../inner", inner.commit({"file": ""}))
    link(own_bench.repo, "third_party/outer", "../outer", nested)
    for submodules, count in ((None, 2), (True, 2), (False, 0), ("!inner", 1), ("third_party/", 2)):
        attempt = worker.run_as_written(run="find * -name .git | wc -l", submodules=submodules)
        assert attempt.log.splitlines()[-1] == str(count)


class _Host(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(int(self.path.split("/")[1]))


def test_a_host_that_is_down_is_not_the_commits_fault_and_a_wrong_address_is(own_bench):
    with HTTPServer(("127.0.0.1", 0), _Host) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        own_bench.callback(host.shutdown)
        url = f"http://127.0.0.1:{host.server_port}"
        worker = own_bench.worker(f'submodule_urls = ["{url}/"]')
        outcomes = {}
        for status in (404, 401, 503, 429):
            link(own_bench.repo, "lib", f"{url}/{status}/lib", "1" * 40)
            outcomes[status] = worker.run("true").outcome
    assert outcomes == {404: "failed", 401: "failed", 503: "infrastructure", 429: "infrastructure"}


def test_a_private_submodule_is_fetched_with_the_workers_credential(own_bench, tmp_path, git_env):
    with GitHub(tmp_path / "github") as github:
        sdk = github.create_repository("acme/sdk", {"file": "private\n"}, private=True)
        login = base64.b64encode(f"x:{github.credentials()['token']}".encode()).decode()
        (tmp_path / "gitconfig").write_text(f"[http]\nextraHeader = Authorization: Basic {login}\n")
        config = f'submodule_urls = ["{github.url}/"]\ngit_config = "{tmp_path}/gitconfig"'
        link(own_bench.repo, "sdk", f"{github.url}/acme/sdk.git", sdk.branches["main"])
        assert own_bench.worker(config, env=git_env).run("cat sdk/file").log.endswith("private\n")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_git_lfs(own_bench, tmp_path, git_env):
    data, worker = Repo(tmp_path / "data"), own_bench.worker(env=git_env)
    for repo in (data, own_bench.repo):
        repo.git("lfs", "install", "--local")
        repo.git("lfs", "track", "*.bin")
    own_bench.repo.commit({"a b.bin": "ours\n"})
    link(own_bench.repo, "data", "../data", data.commit({"b.bin": "theirs\n"}))
    run = "cat *.bin data/*.bin; git status --short"
    assert worker.run(run).log.count("oid sha256:") == 2
    assert worker.run(run, lfs=True).log.splitlines()[1:] == ["ours", "theirs"]

    own_bench.repo.commit({"c.bin": "never pushed\n"})
    shutil.rmtree(own_bench.repo.path / ".git/lfs/objects")
    attempt = worker.run(run, lfs=True)
    assert (attempt.outcome, "Git LFS files" in attempt.message) == ("failed", True), (
        attempt.message
    )

    own_bench.repo.commit({".lfsconfig": f"[lfs]\nurl = {own_bench.url}/lfs\n"})
    assert ".lfsconfig: this worker's submodule_urls rule out" in worker.run(run, lfs=True).message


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
