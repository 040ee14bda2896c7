"""Which jobs each trigger gets."""

import pytest

from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.planning import Trigger, plan

PIPELINE = b"""
x-job: &job {pool: cpu, run: x}
jobs:
  lint: {<<: *job, skippable: false}
  build: {<<: *job, paths: [CMakeLists.txt]}
  ops: {<<: *job, needs: build, paths: [./kernels/], paths_ignore: "*.md", group: xpu}
  abi: {<<: *job, branches: "release/*", events: pull_request}
  sign: {<<: *job, events: push}
  publish: {<<: *job, needs: sign}
  slow: {<<: *job, on_request: true}
conventions:
  markers: {more: {add: [slow, sign]}, less: {only: xpu}}
"""
PR = "pull_request"
ROWS = {
    "no path matches": (Trigger(PR, "develop", ["README.md"]), "lint"),
    "a need comes along": (Trigger(PR, "develop", ["kernels/a/b.cc"]), "lint build ops"),
    "an ignored path": (Trigger(PR, "develop", ["kernels/README.md"]), "lint"),
    "the pipeline itself": (Trigger(PR, "develop", [".kernelgate.yml"]), "lint build ops"),
    "a release branch": (Trigger(PR, "release/3.2", []), "lint abi"),
    "the merge queue": (Trigger("merge_group", "release/3.2", []), "lint abi"),
    "a push": (Trigger("push", "release/3.2"), "lint build ops sign publish slow"),
    "a marker adds, but not past events": (Trigger(PR, "develop", [], ["more"]), "lint slow"),
    "a marker narrows": (Trigger(PR, "release/3.2", [], ["less"]), "lint build ops"),
    "only a group": (Trigger("schedule", "develop", only=["XPU"]), "build ops"),
    "a baseline run": (Trigger("control", "develop", only=["abi", "publish"]), "abi sign publish"),
    "forced": (Trigger("push", "develop", only=[], forced=["abi"]), "abi"),
}


@pytest.mark.parametrize(("trigger", "running"), ROWS.values(), ids=ROWS)
def test_which_jobs_run(trigger, running):
    jobs = plan(read_pipeline({".kernelgate.yml": PIPELINE}.get), trigger)
    assert [job.name for job in jobs if not job.filtered] == running.split()
    assert len(jobs) == 7
