"""`init`, `lint` and `doctor`."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from github_standin import GitHub
from kernelgate_cli.main import main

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
