"""Paddle's conventions, as shipped under examples/."""

from functools import partial
from pathlib import Path

import pytest

from kernelgate_service.gate import template
from kernelgate_service.pipelines.loading import read_pipeline
from service.tests.gate.scenario import as_app, check, summary
from service.tests.support import ScriptedWorker

EXAMPLE = Path(__file__).parents[3] / "examples" / "paddle"
FILES = {str(path.relative_to(EXAMPLE)): path.read_bytes() for path in EXAMPLE.rglob("*.yml")}
BODY = """\
### PR Category
<!-- One of [ User Experience | Custom Device ] -->
Custom Device

### PR Types
Bug fixes

### Description
Upgrades the SDK.

### 是否引起精度变化
否
"""
RELEASE = "release/3.2"


@pytest.fixture
def files():
    return FILES


@pytest.fixture
def settings(settings, github):
    github.teams = {"paddlepaddle/ci": {"cindy"}, "paddlepaddle/precision": {"pat"}}
    plugins = github.create_repository("PaddlePaddle/PaddleCustomDevice", {"README.md": ""})
    listed = [*settings["repositories"], {"name": plugins.name, "clone_url": plugins.clone_url}]
    pools = ["cpu", "xpu", "xpu-build", "metax"]
    return settings | {"local": {"pools": pools}, "repositories": listed}


def running(gate, pull):
    gate.settle()
    return {name.split(" (")[0] for name, state in gate.states(pull).items() if state != "skipped"}


DESCRIPTIONS = {
    "as asked": (BODY, "develop", []),
    "CRLF and any case": (BODY.replace("\n", "\r\n").lower(), "develop", []),
    "several answers": (BODY.replace("Bug fixes", "Bug fixes，Docs, Devs"), "develop", []),
    "ticked": (BODY.replace("Bug fixes", "- [ ] Nonsense\n- [x] Docs"), "develop", []),
    "the older form": (
        "### PR types\nDocs\n### PR changes\nOthers\n### Describe\nx\ndevPR: #1",
        RELEASE,
        [],
    ),
    "a sub-heading is content": (BODY.replace("Upgrades", "#### Why\nUpgrades"), "develop", []),
    "only a comment": (
        BODY.replace("Upgrades the SDK.", "<!-- Say what\nyou did -->"),
        "develop",
        ["The section 'Description' is empty."],
    ),
    "a heading in a comment": (
        BODY.replace("### Description", "<!--\n### Description\n-->"),
        "develop",
        ["The section 'Description' is missing."],
    ),
    "misspelt": (
        BODY.replace("Bug fixes", "Bugfix"),
        "develop",
        ["'bugfix' is not an answer to 'PR Types'. Did you mean 'Bug fixes'?"],
    ),
    "two where one is wanted": (
        BODY.replace("\n否", "\n否, no"),
        "develop",
        ["The section '是否引起精度变化' takes one answer. Choose from: 是, 否, yes, no."],
    ),
    "a release with no link": (BODY, RELEASE, ["The description must contain 'devPR:'."]),
}


@pytest.mark.parametrize(("body", "branch", "problems"), DESCRIPTIONS.values(), ids=DESCRIPTIONS)
def test_what_the_template_check_says(body, branch, problems):
    templates = read_pipeline(FILES.get).conventions.templates
    assert template.check(templates, branch, body).problems == problems


def test_an_outsider_is_welcomed_once_and_labels_come_from_the_title_and_paths(gate):
    pull = gate.open(
        {"paddle/phi/kernels/mps/add.mm": "x"}, by="olga", title="【xpu】Fix", body=BODY
    )
    assert sorted(pull.labels) == ["MPS", "XPU"]
    pull.unlabel("wei", "XPU")
    pull.push({"kernel.c": "two\n"})
    gate.settle()
    assert pull.labels == ["MPS"]
    (welcome,) = [c.body for c in pull.bot_comments() if "Thank you" in c.body]
    assert "感谢" in welcome
    assert not [c for c in gate.open(body=BODY).bot_comments() if "Thank you" in c.body]


@as_app
def test_the_template_is_checked_again_on_edit_without_running_anything_again(gate):
    pull = gate.open({"README.md": "x"})
    assert gate.work() == ["style"]
    assert (summary(pull), check(pull, "template").state) == ("failure", "failure")
    assert "The section 'PR Types' is missing" in check(pull, "template").text

    pull.edit(body=BODY.replace("\n否", "\n是"))
    assert gate.work() == []
    assert (summary(pull), check(pull, "template").state) == ("pending", "success")
    assert "from PaddlePaddle/precision" in check(pull, "approval").title
    pull.review("wei")
    gate.settle()
    assert summary(pull) == "pending"
    pull.review("pat")
    gate.settle()
    assert summary(pull) == "success"


def test_a_push_or_a_request_for_changes_invalidates_the_approval_of_a_guarded_path(gate):
    pull = gate.open({"ci/kernelgate/xpu3-expectations.yml": "expectations:\n"}, body=BODY)
    for act, approved in [
        (lambda: pull.review("cindy"), True),
        (lambda: pull.review("cindy", "commented"), True),
        (lambda: pull.push({"README.md": "x"}), False),
        (lambda: pull.review("cindy"), True),
        (lambda: pull.review("cindy", "changes_requested"), False),
    ]:
        act()
        gate.settle()
        assert check(pull, "approval").state == ("success" if approved else "pending")


def test_approval_is_needed_for_what_the_diff_adds_and_for_its_size(gate):
    for files, reason in [
        ({"test/a b.py": "++ x\n@unittest.skip('slow')\n"}, "A skipped test (adds unittest.skip)"),
        ({f"doc/{n}.md": "x" for n in range(21)}, "A large change (changes 21 files)"),
        ({"doc/a.md": "x\n" * 1001}, "A large change (adds 1,001 lines)"),
    ]:
        assert check(gate.open(files, body=BODY), "approval").title.startswith(reason)
    elsewhere = gate.open({"doc/a.md": "unittest.skip\n"}, body=BODY)
    assert "kernelgate / approval" not in elsewhere.checks()


def test_paths_and_markers_choose_the_jobs(gate):
    usual = {"style", "wheel", "xpu-build", "xpu-unit", "xpu-cards", "xpu-ops"}
    pull = gate.open(title="Fix test=document_fix", body=BODY)
    assert running(gate, pull) == usual  # It changes code, so the marker does not count.
    pull.push({"doc/a.rst": "x", "b.rst": "x"}, force=True)
    assert running(gate, pull) == {"style"}
    pull.edit(title="Fix")
    assert running(gate, pull) == usual
    pull.push({"README.md": "x"}, message="Again\n\nTEST=allcases")
    assert running(gate, pull) == usual | {"api-benchmark", "metax-ops"}


@pytest.mark.parametrize("configured", [{"allow": {"skip-ci": ["@PaddlePaddle/ci"]}}])
def test_paddles_keywords_for_re_running_and_its_team_for_skipping(gate, github):
    gate.worker = ScriptedWorker(
        gate.service, gate.client, ("cpu", "xpu", "xpu-build"), "xpu", "01"
    )
    offer = {"images": {"*": ["registry.example.org/paddle-xpu:2026.01"]}}
    gate.worker.present = partial(gate.worker.present, offer=offer)
    pull = gate.open(body=BODY.replace("\n否", "\n是"))
    pull.review("newcomer")
    gate.work()
    for keyword, again in (("xpu build", {"xpu-build"}), ("xpu test", {"xpu-unit", "xpu-cards"})):
        assert gate.say(pull, "maria", f"/re-run {keyword}") == "+1"
        assert {name.split(" (")[0] for name in gate.work()} == again

    github.teams["paddlepaddle/precision"].add("newcomer")
    assert check(pull, "approval").pending
    gate.say(pull, "maria", "/re-run approval")
    assert check(pull, "approval").state == "success"

    pull.label("wei", "skip-ci: xpu")
    assert "xpu-build" in running(gate, pull)
    gate.say(pull, "cindy", "/skip-ci xpu")
    assert running(gate, pull) == {"style", "wheel"}
