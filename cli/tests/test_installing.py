"""A wheel, and a git URL, give a kernelgate with which a new user can follow the manual.

Each is installed outside the checkout, beside only the libraries that it declares.
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from cli.tests import environments, pages
from cli.tests.pages import ROOT
from service.tests.support import Repo

pytest.importorskip("mlx")
pytestmark = pytest.mark.skipif(not find_spec("paddle"), reason="Paddle is not installed")

GUIDES = ROOT / "docs" / "guides"
TESTED = [p for p in pages.PAGES if any("tested" in block.marks for block in pages.blocks(p))]
FOLLOWED_APART = [GUIDES / "vendor.md", ROOT / "docs/guides/contributing.md"]
# Run after a page, while its service is up.
THE_DASHBOARD = """
page=$(curl --silent --fail http://127.0.0.1:8000/%s)
assets=$(grep -o '/static/[^"]*' <<< "$page")
for asset in $assets; do curl --silent --fail --output /dev/null "http://127.0.0.1:8000$asset"; done
"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What is committed, or about to be."""
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    clone = Repo(tmp_path_factory.mktemp("source") / "clone")
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (clone.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone.path / name)
    clone.commit({})
    return clone.path


@pytest.fixture(scope="module")
def from_git(clone, tmp_path_factory):
    return environments.install(
        f"git+{clone.as_uri()}", tmp_path_factory.mktemp("git"), ("mlx", "paddle")
    )


@pytest.fixture(scope="module")
def from_wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=clone, check=True)
    return environments.install(next(folder.glob("*.whl")), folder / "environment")


def package_files(folder, pattern):
    return {
        str(file.relative_to(package.parent)): file.read_bytes()
        for package in folder.glob(pattern)
        for file in package.rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    }


@pytest.mark.parametrize("way", ["from_git", "from_wheel"])
def test_every_file_of_the_packages_is_installed_and_no_test_tool(way, clone, request):
    installed = environments.packages(request.getfixturevalue(way))
    assert package_files(installed, "kernelgate_*") == package_files(clone, "*/kernelgate_*")
    assert [name for name in ("pytest", "psycopg", "torch") if (installed / name).exists()] == []


@pytest.mark.parametrize(
    "page", [p for p in TESTED if p not in FOLLOWED_APART], ids=lambda p: p.stem
)
def test_from_a_git_url_a_new_user_follows(page, from_git, tmp_path):
    then = THE_DASHBOARD % "fleet" if page.stem == "operator" else ""
    pages.follow(page, tmp_path, pages.new_user(tmp_path, from_git / "bin"), then)


def test_from_a_wheel_a_vendor_follows_its_guide_without_linux_only_calls(from_wheel, tmp_path):
    installed = environments.packages(from_wheel)
    shutil.copy(Path(__file__).with_name("as_macos.py"), installed)
    (installed / "as_macos.pth").write_text("import as_macos\n")
    user = pages.new_user(tmp_path, from_wheel / "bin")
    unguarded = "__name__ = 'kernelgate_x'; import sys; print(sys.platform); open('/proc/meminfo')"
    tried = subprocess.run(["python", "-c", unguarded], env=user, capture_output=True)
    assert (tried.stdout, b"FileNotFoundError" in tried.stderr) == (b"darwin\n", True)
    pages.follow(GUIDES / "vendor.md", tmp_path, user, THE_DASHBOARD % "runs/1")


def test_a_contributor_adds_an_op_a_backend_a_bot_command_and_a_page(tmp_path):
    packages = list(ROOT.glob("*/kernelgate_*"))
    for folder in (*packages, ROOT / "service/tests", ROOT / "examples/github_standin"):
        shutil.copytree(folder, tmp_path / folder.relative_to(ROOT))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    user = pages.new_user(tmp_path, Path(sys.executable).parent)
    user["PYTHONPATH"] = ":".join(str(tmp_path / package.parent.name) for package in packages)
    user |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    pages.follow(ROOT / "docs/guides/contributing.md", tmp_path, user)


def test_every_guide_is_followed():
    needs_other_machines = {GUIDES / "install.md", GUIDES / "deployment.md"}
    assert {ROOT / "README.md", *GUIDES.glob("*.md")} - set(TESTED) == needs_other_machines


def test_the_workflows_step_runs_the_suite_and_writes_what_it_uploads(from_git, tmp_path):
    workflow = YAML(typ="safe").load(ROOT / "examples/github_actions/conformance.yml")
    (job,) = workflow["jobs"].values()
    *_, judge, upload = job["steps"]
    user = pages.new_user(tmp_path, from_git / "bin")
    user |= job["env"] | {"BACKEND": "mlx:cpu", "OPS": "abs"}
    subprocess.run(["bash", "-ec", judge["run"]], cwd=tmp_path, env=user, check=True)
    assert len(list((tmp_path / upload["with"]["path"]).iterdir())) == 3
