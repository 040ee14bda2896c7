"""The line that a red check or a page gives, pasted into a shell in a clean checkout."""

import html
import importlib.util
import re
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner

from demo.stage import AUTHOR, MAINTAINER, staged
from kernelgate_cli.main import main

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("mlx"), reason="MLX is not installed")

# The build makes a Python that runs the suite on a patched framework, as a plugin would.
PIPELINE = """
inputs: {helpers: {repository: example/plugin}}
jobs:
  lint: {pool: cpu, run: touch linted}
  build:
    pool: cpu
    inputs: [helpers]
    run: test -f upstream/helpers/Makefile; mkdir out; cat kernel.py scale.py > out/sitecustomize.py
    artifacts: [out/*]
  ops:
    pool: cpu
    needs: [build, lint]
    env: {BUILT: out}
    setup: test ! -e linted; test ! -e refuse; cp $BUILT/* . ; sh make-python.sh
    conform: {backend: "mlx:cpu", python: ./python, ops: [abs], dtypes: [float32], depth: quick}
  unit:
    pool: cpu
    secrets: [SDK_KEY]
    run: pytest -q --junitxml=out.xml
    junit: [out.xml]
  hidden:
    pool: example
    private: true
    env: {CHIP: unannounced}
    run: echo $CHIP; grep -q 'return original' kernel.py
"""
KERNEL = """
import os
if os.environ.get("PATCHED"):
    import mlx.core
    original = mlx.core.abs
    def kernel(x, **options):
        return original(x, **options)
    mlx.core.abs = kernel
"""
FILES = {
    ".kernelgate.yml": PIPELINE,
    "kernel.py": KERNEL,
    "scale.py": "SCALE = 2\n",
    "make-python.sh": f"""printf '#!/bin/sh\\nPATCHED=1 PYTHONPATH=%s exec %s "$@"\\n' \\
        "$PWD/out" '{sys.executable}' > python; chmod +x python""",
    "test_kernel.py": """
def test_other():
    print("the other test ran")

def test_unscaled():
    assert "SCALE" not in open("kernel.py").read()
""",
}


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    """A pull request that doubles `abs`, merged into a base that has since made that triple."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNELGATE_SECRET_SDK_KEY", "hunter2-hunter2")
        with staged(tmp_path_factory.mktemp("stage")) as stage:
            patch.undo()
            repository = stage.frameworks
            repository.push(MAINTAINER, FILES)
            stage.clean = stage.checkout(repository)
            bug = {"kernel.py": KERNEL.replace("return original", "return SCALE * original")}
            pull = repository.open_pull_request(AUTHOR, "Scale abs", bug)
            stage.watch(repository, pull.head)
            repository.push(MAINTAINER, {"scale.py": "SCALE = 3\n"})
            pull.push({"README.md": "Again.\n"})
            run = stage.watch(repository, pull.head)
            assert run["commit"] != run["sha"]
            assert [job["verdict"] for job in run["jobs"]] == [None, None, *["new"] * 3], run
            stage.jobs = {job["name"]: f"{stage.url}/jobs/{job['id']}" for job in run["jobs"]}
            stage.until("the checks", lambda: not any(c.pending for c in pull.checks().values()))
            stage.checks = pull.checks()
            yield stage


def line_in(text):
    return html.unescape(re.search(r"kernelgate repro [^<\n]*", text)[0])


def page(address):
    return httpx.get(address, trust_env=False).raise_for_status().text


def case_page(stage, job):
    link = re.search(r'href="(/jobs/\d+/case[^"]+)"', page(stage.jobs[job]))[1]
    return page(stage.url + html.unescape(link))


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


@pytest.mark.parametrize("source", ["check", "page"])
def test_the_line_ends_in_the_failure_of_the_merged_commit(red, source):
    text = red.checks["kernelgate / ops"].text if source == "check" else case_page(red, "ops")
    before = git(red.clean, "for-each-ref"), git(red.clean, "rev-parse", "HEAD")
    pasted = red.paste(red.clean, line_in(text))
    assert pasted.returncode == 1, pasted.stdout
    got, wanted = re.search(r"got (\S+), wanted ([\d.e+-]+)", pasted.stdout).groups()
    assert float(got) == pytest.approx(3 * float(wanted), rel=1e-4)
    assert "another merge" not in pasted.stdout
    assert (git(red.clean, "for-each-ref"), git(red.clean, "rev-parse", "HEAD")) == before
    assert git(red.clean, "status", "--porcelain") == ""


def test_the_working_tree_is_built_when_asked_and_a_failed_set_up_is_no_defect(red):
    mine, line = red.checkout(red.frameworks), line_in(case_page(red, "ops")) + " --working-tree"
    fixed = red.paste(mine, line)
    assert (fixed.returncode, "conforms" in fixed.stdout) == (0, True), fixed.stdout
    (mine / "refuse").touch()
    git(mine, "add", "refuse")
    broken = red.paste(mine, line)
    assert (broken.returncode, "so the case was not run" in broken.stdout) == (2, True)
    git(mine, "rm", "--quiet", "scale.py")
    unbuilt = red.paste(mine, line)
    assert (unbuilt.returncode, "build exited with 1" in unbuilt.stdout) == (2, True)


def test_without_run_it_prints_only_the_script_and_needs_no_checkout(red, tmp_path):
    line = line_in(case_page(red, "ops")).replace(" --run", "")
    assert red.paste(tmp_path, f"{line} > script.py").returncode == 0
    script = (tmp_path / "script.py").read_text()
    assert script.startswith("# abs/forward/float32")
    compile(script, "script.py", "exec")


def test_a_junit_test_runs_alone_and_no_secret_leaves_the_worker(red):
    pasted = red.paste(red.clean, line_in(case_page(red, "unit")))
    assert (pasted.returncode, "1 failed, 1 deselected" in pasted.stdout) == (1, True), (
        pasted.stdout
    )
    assert "set SDK_KEY yourself" in pasted.stdout
    assert "hunter2" not in page(
        red.jobs["unit"].replace("/jobs", "/api/v1/jobs") + "/reproduction"
    )
    whole = f"kernelgate repro --run --job {red.jobs['unit']}"
    assert line_in(red.checks["kernelgate / unit"].text) == line_in(page(red.jobs["unit"])) == whole


def test_a_private_job_needs_a_token(red):
    assert "kernelgate repro" not in red.checks["kernelgate / hidden"].text + page(
        red.jobs["hidden"]
    )
    line = f"kernelgate repro --run --job {red.jobs['hidden']}"
    refused = red.paste(red.clean, line)
    assert (refused.returncode, "--token-file" in refused.stdout) == (2, True)
    assert "unannounced" not in refused.stdout
    allowed = red.paste(red.clean, f"{line} --token-file '{red.home}/admin.token'")
    assert (allowed.returncode, "unannounced" in allowed.stdout) == (1, True), allowed.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--run --job 12", "the address of a job's page"),
        ("--run --job {site}/jobs/98765", "no such job"),
        ("--run --job {ops} no/such/case", "no test of that name"),
        ("--job {unit}", "needs --run"),
        ("--run", "Give --backend and a CASE_ID, or --job"),
    ],
)
def test_a_bad_line_is_refused_with_its_cause(red, words, said):
    refused = CliRunner().invoke(main, "repro " + words.format(site=red.url, **red.jobs))
    assert (refused.exit_code, said in refused.output) == (2, True), refused.output
