"""Runs on tags and by hand, what may publish, and the index of green wheels."""

import pytest

from kernelgate_service.web.access import credentials
from service.tests import support
from service.tests.gate.scenario import NAME

PIPELINE = """\
push_tags: v*
parameters:
  CHANNEL: {choices: [nightly, stable]}
  NOTE: {default: none}
jobs:
  wheel: {pool: cpu, run: make, artifacts: dist/*.whl}
  publish:
    pool: cpu
    needs: wheel
    events: [tag, manual]
    branches: develop
    publish: {files: dist/*.whl, to: "bos, oss"}
  always: {pool: cpu, needs: wheel, publish: {files: dist/*.whl, to: bos}}
"""
WHEEL = "Plug_in-1.0+cpu-py3-none-any.whl"
INDEX = f"/wheels/{NAME}"


@pytest.fixture
def files():
    return {".kernelgate.yml": PIPELINE}


def build(gate, content=b"wheel", outcome="passed", name=WHEEL):
    """Runs what is queued, and returns the assignments."""
    gate.settle()
    done = {}
    while claimed := gate.worker.claim():
        done[claimed.assignment.job] = claimed.assignment
        if claimed.assignment.job == "wheel":
            claimed.upload("artifact", f"dist/{name}", content)
        claimed.finish("passed" if claimed.assignment.job == "wheel" else outcome)
    return done


def start(gate, by=None, **asked):
    token = credentials.issue(gate.service, "api", by) if by else gate.service.admin_token
    headers = {"Authorization": f"Bearer {token}"}
    return gate.client.post("/api/v1/runs", json={"repository": NAME, **asked}, headers=headers)


def test_a_listed_tag_runs_once_and_a_pull_request_never_publishes(gate):
    for tag in ("scratch", "v1.0", "v1.0"):
        gate.repository.tag("wei", tag)
    publish = build(gate)["publish"]
    assert [run.tag for run in gate.runs(event="tag")] == ["v1.0"]
    assert (publish.publish.to, publish.env["KERNELGATE_TAG"]) == (["bos", "oss"], "v1.0")
    assert (publish.occasion.event, publish.env["CHANNEL"]) == ("tag", "nightly")
    gate.open()
    assert list(build(gate)) == ["wheel"]


def test_a_run_by_hand_takes_parameters_and_checks_them(gate):
    support.run_tasks(gate.service, "github-reconcile")
    run = start(gate, "maria", parameters={"CHANNEL": "stable"}).raise_for_status().json()
    publish = build(gate)["publish"]
    assert (publish.env["CHANNEL"], publish.occasion.branch) == ("stable", "develop")
    shown = gate.client.get(f"/api/v1/runs/{run['id']}").json()
    assert (shown["parameters"], shown["author"]) == (
        {"CHANNEL": "stable", "NOTE": "none"},
        "maria",
    )
    for parameters, why in [
        ({"CHANEL": "x"}, "'CHANEL' is not a parameter; did you mean 'CHANNEL'?"),
        ({"CHANNEL": "x"}, "CHANNEL cannot be 'x'; choose from: nightly, stable"),
    ]:
        assert start(gate, parameters=parameters).json()["detail"] == why


def test_who_may_start_what_by_hand(gate):
    gate.repository.push("maria", {"a": "b"}, branch="mine")
    gate.repository.tag("maria", "scratch")
    pull = gate.open(by="olga")
    for ref in ("mine", "scratch", pull.head, "refs/pull/1/head"):
        assert start(gate, "maria", ref=ref).status_code == 403
    assert start(gate, "olga").status_code == 403
    assert start(gate, "maria", inputs={"x": "y"}).status_code == 403
    assert "no such branch or tag" in start(gate, "maria", ref="nowhere").json()["detail"]
    elsewhere = support.load(gate.service, start(gate, ref="mine").json()["id"])
    assert elsewhere.jobs[1].detail == "It runs only for: develop."


def test_the_index_has_green_wheels_of_the_default_branch_and_tags_only(gate):
    def served(address="simple"):
        answer = gate.client.get(f"{INDEX}/{address}/plug-in/{WHEEL}")
        return answer.content if answer.is_success else answer.status_code

    gate.open()
    build(gate, b"of a pull request")
    gate.repository.push("wei", {"a": "1"}, branch="release/1")
    build(gate, b"of a release branch")
    assert (served(), served("branch/release/1/simple")) == (404, b"of a release branch")
    for content, outcome in ((b"old", "passed"), (b"green", "passed"), (b"red", "failed")):
        gate.repository.push("wei", {"a": content})
        build(gate, content, outcome)
    assert (served(), served("tags/simple"), served("job/other/simple")) == (b"green", 404, 404)
    gate.repository.tag("wei", "v1")
    build(gate, b"released")
    gate.repository.push("wei", {"a": "later"})
    build(gate, b"later")
    assert (served("job/wheel/simple"), served("branch/develop/simple")) == (b"released", b"later")
    assert '<a href="plug-in/">' in gate.client.get(f"{INDEX}/simple").text
    link = '<a href="Plug_in-1.0%2Bcpu-py3-none-any.whl#sha256='
    assert link in gate.client.get(f"{INDEX}/simple/Plug.In/").text


@pytest.mark.parametrize("secret", ["repository", "job"])
def test_private_wheels_need_a_token_as_the_password(gate, secret):
    private = "jobs: {wheel: {pool: cpu, run: make, artifacts: dist/*, private: true}}"
    gate.repository.set_private("wei", secret == "repository")
    gate.repository.push("wei", {".kernelgate.yml": private if secret == "job" else PIPELINE})
    build(gate)
    for address in (f"{INDEX}/simple/plug-in/", f"{INDEX}/simple/plug-in/{WHEEL}"):
        assert gate.client.get(address).status_code == (404 if secret == "job" else 401)
        assert gate.client.get(address, auth=("me", "wrong")).status_code == 401
        assert gate.client.get(address, auth=("me", gate.service.admin_token)).is_success
