"""More real runs, so that every page of the dashboard has something to show."""

import importlib.util
import json

from demo.narration import say, step
from demo.stage import AUTHOR, EXAMPLES, MAINTAINER, Stage, files_of
from github_standin import PullRequest

RED_PULL_REQUEST = "Use fmod for remainder"
_FRAMEWORKS = ("paddle", "torch", "jax", "mlx")
_PLUGIN_OPS = "abs, add, multiply, remainder, subtract"
_FIRST_OPS = [*_PLUGIN_OPS.split(", "), "exp", "sin"]
_MORE_OPS = ["erf", "expm1", "floor_divide", "fmax", "log1p", "logsumexp", "pow", "tanh"]
_MOST_SMALL_CHANGES = 12
_EXPECTATIONS = """\
expectations:
  - op: remainder
    dtype: [int32, int64]
    failure: value
    reason: The integer kernel takes the dividend's sign, so remainder(-7, 3) gives -1 and not 2.
"""


def fill(stage: Stage) -> None:
    step("Meanwhile, more runs fill its pages. The pull request is merged:")
    (pull,) = (issue for issue in stage.plugin.issues.values() if isinstance(issue, PullRequest))
    stage.watch(stage.plugin, pull.merge(MAINTAINER))
    _meet_a_flaky_test(stage)
    _judge_the_frameworks(stage)
    _break_the_branch(stage)


def _judge_the_frameworks(stage: Stage) -> None:
    installed = [name for name in _FRAMEWORKS if importlib.util.find_spec(name)]
    step(f"The CPU kernels of {', '.join(installed)} are judged, with nothing excused:")
    for message, change in (
        ("Judge the CPU kernels", _pipeline(installed, _FIRST_OPS)),
        ("Judge more ops", _pipeline(installed, _FIRST_OPS + _MORE_OPS)),
    ):
        stage.watch(stage.frameworks, stage.frameworks.push(MAINTAINER, change, message=message))


def _break_the_branch(stage: Stage) -> None:
    plugin, files = stage.plugin, files_of(EXAMPLES / "vendor_plugin")
    step("The plugin is judged on two ops that it has no kernel for:")
    pipeline = files[".kernelgate.yml"].replace(_PLUGIN_OPS, ", ".join(_FIRST_OPS))
    change = {".kernelgate.yml": pipeline}
    stage.watch(plugin, plugin.push(MAINTAINER, change, message="Judge exp and sin"))

    step("The bug comes back twice. One stays red; the other is merged with its job skipped:")
    kernels = files["src/kernels.cc"].replace("out, FlooredRemainder", "out, TruncatedRemainder")
    bug = {"src/kernels.cc": kernels}
    stage.watch(plugin, plugin.open_pull_request(AUTHOR, RED_PULL_REQUEST, bug).head)
    hasty = plugin.open_pull_request(AUTHOR, "Simplify the remainder kernel", bug)
    hasty.label(MAINTAINER, "skip-ci: ops")
    stage.watch(plugin, hasty.head, lambda run: any(job["skipped_by"] for job in run["jobs"]))
    stage.watch(plugin, hasty.merge(MAINTAINER))

    step("An expectation excuses part of the break, and a stranger waits for /ok-to-test:")
    change = {
        ".kernelgate.yml": pipeline.replace("kinds:", "expectations: known.yml\n      kinds:"),
        "known.yml": _EXPECTATIONS,
    }
    stage.watch(plugin, plugin.push(MAINTAINER, change, message="Expect integers to fail"))
    plugin.open_pull_request(
        "stranger", "Describe the kernels", {"KERNELS.md": "There are five.\n"}
    )


def _meet_a_flaky_test(stage: Stage) -> None:
    step("Innocent pull requests meet a test that has no seed:")
    repository = stage.frameworks
    files = {**files_of(EXAMPLES / "demo" / "frameworks"), **_pipeline([], [])}
    stage.watch(repository, repository.push(MAINTAINER, files, message="Test the sampler"))
    for number in range(1, _MOST_SMALL_CHANGES + 1):
        if stage.api("quarantines")["items"]:
            say("It has flaked often enough to be quarantined.")
            return
        note = {f"notes/{number}.md": "Only words.\n"}
        pull = repository.open_pull_request(AUTHOR, f"Add note {number}", note)
        say(f"{repository.name}#{pull.number}")
        stage.watch(repository, pull.head)
        stage.watch(repository, pull.merge(MAINTAINER))


def _pipeline(frameworks: list[str], ops: list[str]) -> dict[str, str]:
    jobs = {
        name: {
            "pool": "cpu",
            "required": False,
            "events": ["push"],
            "conform": {
                "backend": f"{name}:cpu",
                "ops": ops,
                "kinds": ["forward"],
                "depth": "quick",
            },
        }
        for name in frameworks
    }
    jobs["sampling"] = {"pool": "cpu", "run": "python sampling.py", "junit": ["sampling.xml"]}
    return {".kernelgate.yml": json.dumps({"jobs": jobs}, indent=2)}
