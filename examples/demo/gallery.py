"""More real runs, so that every page of the dashboard has something to show."""

import importlib.util
import json

from demo.narration import say, step
from demo.stage import AUTHOR, EXAMPLES, MAINTAINER, Stage, files_of
from github_standin import PullRequest

_FRAMEWORKS = ("paddle", "torch", "jax", "mlx")
_FIRST_OPS = ["abs", "add", "multiply", "remainder", "subtract", "exp", "sin", "sum"]
_MORE_OPS = ["erf", "floor_divide", "logsumexp", "matmul", "pow", "softmax"]
_SMALL_CHANGES = 8


def fill(stage: Stage) -> None:
    step("Meanwhile, more runs fill its pages. The pull request is merged:")
    (pull,) = (issue for issue in stage.plugin.issues.values() if isinstance(issue, PullRequest))
    stage.watch(stage.plugin, pull.merge(MAINTAINER))

    installed = [name for name in _FRAMEWORKS if importlib.util.find_spec(name)]
    step(f"The CPU kernels of {', '.join(installed)} are judged, with nothing excused:")
    files = {**files_of(EXAMPLES / "demo" / "frameworks"), **_pipeline(installed, _FIRST_OPS)}
    for message, change in (
        ("Judge the CPU kernels", files),
        ("Judge more ops", _pipeline(installed, _FIRST_OPS + _MORE_OPS)),
    ):
        stage.watch(stage.frameworks, stage.frameworks.push(MAINTAINER, change, message=message))

    step("Innocent pull requests meet a test that has no seed:")
    for number in range(1, _SMALL_CHANGES + 1):
        note = {f"notes/{number}.md": "Only words.\n"}
        pull = stage.frameworks.open_pull_request(AUTHOR, f"Add note {number}", note)
        say(f"{stage.frameworks.name}#{pull.number}")
        stage.watch(stage.frameworks, pull.head)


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
