"""`init`, `lint` and `doctor`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from github_standin import GitHub
from kernelgate_cli.main import main
from kernelgate_service.pipelines.loading import read_pipeline
from service.tests.support import Repo

EXAMPLE = Path(__file__).parents[2] / "examples" / "paddle"
PIPELINE = "jobs: {build: {pool: cpu, run: make}}"


def kernelgate(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.output


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path / "github") as github:
        github.create_repository("acme/plugin", {".kernelgate.yml": PIPELINE})
        yield github


def doctor(github, *, clone_url=None, more="", **overrides):
    keys = "\n".join(
        f"{k} = {json.dumps(v)}" for k, v in (github.credentials() | overrides).items()
    )
    url = clone_url or github.repositories["acme/plugin"].clone_url
    entry = f'[[repositories]]\nname = "acme/plugin"\nclone_url = "{url}"'
    (github.folder / "kernelgate.toml").write_text(f"[github]\n{keys}\n{entry}\n{more}")
    return kernelgate("doctor", "--home", github.folder)


def test_init_writes_files_that_lint_accepts_and_never_overwrites(tmp_path):
    home, origin = tmp_path / "home", "https://me:hunter2@git.example.org/acme/plugin.git"
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", origin], check=True)
    assert kernelgate("init", tmp_path, "--home", home)[0] == 0
    status, said = kernelgate("lint", tmp_path, "--home", home)
    assert (status, "build on cpu" in said, "acme/plugin" in said) == (0, True, True)
    assert "hunter2" not in (home / "kernelgate.toml").read_text()
    assert (home / "kernelgate.toml").stat().st_mode & 0o077 == 0

    (tmp_path / ".kernelgate.yml").write_text("mine")
    assert "Kept" in kernelgate("init", tmp_path, "--home", home)[1]
    assert (tmp_path / ".kernelgate.yml").read_text() == "mine"


def test_the_starter_with_every_job_switched_on_is_strict(tmp_path):
    kernelgate("init", tmp_path, "--home", tmp_path / "home")
    text = (tmp_path / ".kernelgate.yml").read_text().replace("\n  # ", "\n  ")
    jobs = read_pipeline(lambda _: text.encode()).planned
    assert [job.pipefail for job in jobs] == [True] * 3
    assert jobs[-1].conform.kinds == ["forward", "gradient"]


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"run": "./runner | tee log"}, "set `pipefail: true`"),
        ({"run": "./runner | tee log", "pipefail": True}, None),
        ({"run": "./runner | tee log", "pipefail": False}, None),
        ({"run": ["set -o pipefail", "./runner | tee log"]}, None),
        ({"run": "echo 'a | b'; a || b"}, None),
        ({"setup": "bash -n lib.sh && bash lib.sh\necho done", "run": "b"}, "even if `a` fails"),
        ({"run": ["bash -n lib.sh && bash lib.sh", "echo done"]}, None),
        ({"run": ["set +e", "./runner", "echo done"]}, "after `set +e`"),
        ({"run": "make -j"}, "every compiler at once"),
        ({"run": "cmake --build build --parallel --target all"}, "every compiler at once"),
        ({"run": 'make -j "$KERNELGATE_CPUS"'}, None),
        ({"run": "make", "paths": ["src/", "kernals/"]}, "'kernals/' matches no file"),
    ],
)
def test_lint_warns_of_what_was_probably_not_meant(tmp_path, keys, warning):
    pipeline = json.dumps({"jobs": {"a": {"pool": "cpu", **keys}}}, indent=1)
    Repo(tmp_path / "repo").commit({".kernelgate.yml": pipeline, "src/a.cc": ""})
    status, said = kernelgate("lint", tmp_path / "repo")
    assert (status, said.count("warning: .kernelgate.yml, line")) == (0, bool(warning)), said
    assert (warning or "") in said


@pytest.mark.parametrize("named", ["ci", "ci/known.yml"])
def test_lint_warns_of_an_entry_that_excuses_everything(tmp_path, named):
    conform = {"backend": "a:b", "expectations": named}
    pipeline = {"jobs": {"a": {"pool": "cpu", "conform": conform}}}
    (tmp_path / ".kernelgate.yml").write_text(json.dumps(pipeline))
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/known.yml").write_text(
        "expectations:\n"
        "- {op: exp, dtype: float32, max_ulps: 30, reason: A short series.}\n"
        "- {op: matmul, max_ulps: 2.8e+18, reason: Two defects in one.}\n"
    )
    status, said = kernelgate("lint", tmp_path)
    assert (status, said.count("warning")) == (0, 1), said
    assert "known.yml:3: this entry excuses any wrong answer of matmul" in said


def test_the_paddle_example_lints():
    status, said = kernelgate("lint", EXAMPLE)
    assert (status, "metax-ops on metax" in said, "PaddlePaddle/Paddle" in said) == (0, True, True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".kernelgate.yml", PIPELINE.replace("cpu", "xpu"), "line 1: no worker serves pool 'xpu'"),
        (
            ".kernelgate.yml",
            "jobs: {a: {pool: cpu, conform: {backend: 'a:b', ops: addd}}}",
            "'add'?",
        ),
        (
            ".kernelgate.yml",
            "jobs: {a: {pool: cpu, conform: {backend: 'a:b', expectations: gone.yml}}}",
            "gone.yml",
        ),
        ("kernelgate.toml", "[github]\nwebhook_secret = 'x'", "give either token, or app_id"),
        (
            "kernelgate.toml",
            "[[repositories]]\nname = 'a/b'\nclone_url = 'x'\nallow = {skipci-x = []}",
            "did you mean 'skip-ci'?",
        ),
    ],
)
def test_lint_exits_1_and_names_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    status, said = kernelgate("lint", tmp_path, "--pool", "cpu")
    assert (status, cause in said) == (1, True), said


def test_lint_exits_2_where_there_is_nothing_to_check(tmp_path):
    assert kernelgate("lint", tmp_path)[0] == 2


def test_doctor_checks_a_token_git_and_the_pools(github):
    status, said = doctor(github)
    assert status == 0, said
    for line in (
        "has write access",
        "git fetches main",
        "no live worker",
        "no sandbox",
        "chmod 600",
    ):
        assert line in said
    assert not [method for method, _, _ in github.requests if method != "GET"]

    status, said = doctor(github, token="stale", clone_url=github.folder / "nowhere")
    assert (status, "Bad credentials" in said, "git cannot fetch" in said) == (1, True, True)
    status, said = doctor(github, token=github.user_token("olga"), more="[local]\npools = []")
    assert (status, "olga needs write access" in said, "no worker serves" in said) == (
        1,
        True,
        True,
    )


def test_doctor_checks_an_apps_key_permissions_and_events(github):
    app = github.install_app()
    assert doctor(github)[0] == 0
    app.permissions["checks"] = "read"
    app.events.remove("issue_comment")
    status, said = doctor(github)
    assert (status, "checks: write" in said, "subscribe the App to: issue_comment" in said) == (
        (1, True, True)
    )
    assert "cannot read github.private_key_file" in doctor(github, private_key_file="gone.pem")[1]
    assert "does not accept the credential" in doctor(github, app_id=1)[1]


def test_doctor_names_a_database_or_broker_that_does_not_answer(github):
    ours_but_not_redis = github.url.replace("http", "redis")
    status, said = doctor(github, more=f'[broker]\nurl = "{ours_but_not_redis}"')
    assert (status, "problem  broker" in said) == (1, True)
    status, said = doctor(github, more=f'[database]\nurl = "sqlite:///{github.folder}/no/such.db"')
    assert (status, "problem  database" in said) == (1, True)


@pytest.mark.parametrize("command", ["init", "submit"])
def test_a_missing_git_is_named(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, said = kernelgate(command, tmp_path, "--home", tmp_path / "home")
    assert (status, "needs git" in said) == (2, True)


def test_a_git_that_is_too_old_is_refused_by_name(github, tmp_path, monkeypatch):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.17.1\n")
    (tmp_path / "git").chmod(0o755)
    (tmp_path / "token").write_text("token")
    monkeypatch.setenv("PATH", str(tmp_path))
    refusal = "git 2.17.1 is too old: install 2.25 or newer"
    status, said = doctor(github)
    assert (status, refusal in said) == (1, True)
    assert refusal in kernelgate("prune", "--home", github.folder)[1]
    worker = [sys.executable, "-m", "kernelgate_cli", "worker", "--url", github.url]
    worker += ["--token-file", tmp_path / "token", "--home", tmp_path / "worker"]
    assert refusal in subprocess.run(worker, capture_output=True, text=True).stderr
