"""A wheel, and a git URL, give a kernelgate that works away from the checkout."""

import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import httpx
import pytest

from service.tests.support import Repo

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def sources():
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listed, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def wheel(sources, tmp_path_factory):
    """Built by pip from a git URL, so it holds only what is committed."""
    folder = tmp_path_factory.mktemp("wheel")
    clone = Repo(folder / "clone")
    for name in sources:
        (clone.path / name).parent.mkdir(parents=True, exist_ok=True)
        (clone.path / name).write_bytes((ROOT / name).read_bytes())
    clone.commit({})
    build = ["wheel", "--no-deps", "--no-build-isolation", f"git+{clone.path.as_uri()}"]
    subprocess.run([*PIP, *build], cwd=folder, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Its own environment. It borrows the libraries here, but not the editable install."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    subprocess.run(
        [*PIP, "--python", folder / "bin/python", "install", "--no-deps", wheel], check=True
    )
    libraries = [path for path in sys.path if Path(path).name == "site-packages"]
    (next(folder.glob("lib/*/site-packages")) / "libraries.pth").write_text("\n".join(libraries))
    return folder


def test_the_wheel_holds_every_file_of_the_packages(sources, wheel):
    packaged = [
        name.partition("/")[2]
        for name in sources
        if name.partition("/")[2].startswith("kernelgate_")
    ]
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == set(packaged)


def test_an_installed_kernelgate_judges_kernels_and_serves_pages(installed, repo, tmp_path):
    pytest.importorskip("mlx")
    kernelgate = installed / "bin/kernelgate"
    where = [installed / "bin/python", "-c", "import kernelgate_service as s; print(s.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(installed))
    ops = "{pool: cpu, conform: {backend: 'mlx:cpu', ops: [add], dtypes: [int32], depth: quick}}"
    repo.commit({".kernelgate.yml": f"jobs:\n  ops: {ops}\n"})
    up = [kernelgate, "up", "--home", "home", "--port", "0"]
    with subprocess.Popen(up, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = service.stdout.readline().split()[4]
            subprocess.run(
                [kernelgate, "submit", repo.path, "--home", "home"], cwd=tmp_path, check=True
            )
            assert (
                httpx.get(f"{url}/api/v1/runs/1/tests", params={"job": "ops"}).json()["total"] > 0
            )
            page = httpx.get(f"{url}/runs/1").raise_for_status().text
            assets = re.findall(r'"(/static/[^"]+)"', page)
            assert {httpx.get(url + asset).status_code for asset in assets} == {200}
        finally:
            service.terminate()
