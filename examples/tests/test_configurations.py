"""The configurations for Paddle, Metax and MPS."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.planning import Trigger, plan
from kernelgate_workers.config import load_config

EXAMPLES = Path(__file__).parents[1]
TESTED = {"build", "unit", "ops", "private"}


@pytest.mark.parametrize("name", ["paddle", "metax", "mps"])
def test_they_lint_against_the_services_configuration(name):
    arguments = ["lint", str(EXAMPLES / name), "--home", str(EXAMPLES / "paddle")]
    linted = CliRunner().invoke(main, arguments)
    assert linted.exit_code == 0, linted.output
    assert [load_config(path) for path in (EXAMPLES / name).glob("workers/*.toml")]


def test_lint_refuses_inputs_that_the_service_does_not_list(tmp_path):
    (tmp_path / "kernelgate.toml").touch()
    linted = CliRunner().invoke(main, ["lint", str(EXAMPLES / "metax"), "--home", str(tmp_path)])
    assert linted.exit_code == 1
    assert "input 'paddle' is from PaddlePaddle/Paddle, which kernelgate.toml" in linted.output


@pytest.mark.parametrize(
    ("trigger", "jobs"),
    [
        (Trigger("pull_request", "develop", ["backends/metax_gpu/a.cu"]), TESTED),
        (Trigger("pull_request", "develop", ["backends/npu/a.cc"]), set()),
        (Trigger("push", "develop"), TESTED),
        (Trigger("schedule", "develop"), TESTED | {"publish-nightly"}),
        (Trigger("manual", "develop"), TESTED | {"publish-nightly"}),
        (Trigger("manual", "release/3.3"), TESTED),
        (Trigger("tag", tag="v3.3.0"), {"release", "publish-release"}),
    ],
)
def test_what_the_plugin_runs_and_when(trigger, jobs):
    pipeline = read_pipeline(lambda path: (EXAMPLES / "metax" / path).read_bytes())
    assert {job.name for job in plan(pipeline, trigger) if not job.filtered} == jobs
