"""Build trees between pools, images, upstream inputs, and jobs with several cards."""

import contextlib
import io
import shutil
import tarfile
from types import SimpleNamespace

import pytest

from kernelgate_workers.config import load_config
from kernelgate_workers.errors import JobFailure, WorkerError
from kernelgate_workers.jobs import trees
from service.tests import support
from workers.tests.bench import REPOSITORY

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

BUILD = """
    mkdir -p build/empty build/lib; cd build
    echo library > lib/libchip.so.1; ln -s libchip.so.1 lib/libchip.so; ln lib/libchip.so.1 twin
    ln -s "$PWD/lib" absolute; ln -s /bin/sh shell; ln -s nowhere dangling; mkfifo pipe
    printf '#!/bin/sh\\ncat %s/absolute/libchip.so\\n' "$PWD" > test.sh
    chmod 750 test.sh; chmod 600 twin; chmod 555 lib
"""
LOOK = "cd build; ./test.sh; stat -c '%n %a %h' test.sh twin lib/libchip.so.1; stat -c %a lib; "
LOOK += "readlink shell dangling; ls -A empty; test ! -e pipe"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for name in ("old", "new"):
        (folder / name).mkdir()
        (folder / name / "version").write_text(f"{name}\n")
    return folder


@pytest.fixture(scope="module")
def tester(bench, images):
    """Three cards, a pool in a sandbox of its own, and one that is mounted elsewhere."""
    system = '"bwrap", "--ro-bind", "/usr", "/usr", "--dev", "/dev", "--bind", "{folder}"'
    links = ", ".join(f'"--ro-bind-try", "/{top}", "/{top}"' for top in ("bin", "lib", "lib64"))
    config = f"""
        labels.generation = 3
        devices = {{ids = [0, 1, 2], variable = "VISIBLE"}}
        [pools.boxed]
        images = ["old", "new"]
        wrapper = [{system}, "/job", "--chdir", "/job/workspace", {links},
                   "--ro-bind", "{images}/{{image}}", "/image"]
        [pools.elsewhere]
        wrapper = [{system}, "/work", "--chdir", "/work/workspace", {links}]
    """
    with bench.worker(config, serves=["bare", "boxed", "elsewhere"]) as worker:
        yield worker


@needs_bubblewrap
def test_a_tree_keeps_its_links_modes_and_path_between_pools(bench, worker, tester):
    tests = [support.job(pool, pool, run=LOOK, needs=["build"]) for pool in tester.pools]
    run = bench.start(worker.job(BUILD, "build", trees=["build"]), *tests)
    for place in (1, 2):
        attempt = bench.ended(run, place)
        assert bench.log(attempt).splitlines()[1:] == [
            *("library", "test.sh 750 1", "twin 600 2", "lib/libchip.so.1 600 2", "555"),
            *("/bin/sh", "nowhere"),
        ]
        assert attempt.outcome == "passed"
    moved = bench.ended(run, 3)
    assert moved.outcome == "infrastructure"
    assert "made at /job/workspace, and this worker's jobs run at /work/workspace" in moved.message
    bench.cancel(run)
    assert worker.run("true", trees=["build"]).message.startswith("The tree build is not a folder")


def test_a_tree_is_kept_after_failed_tests_which_may_be_excused(worker):
    assert worker.run("mkdir build; false", trees=["build"]).files == {}
    tested = worker.run("mkdir build; false", trees=["build"], junit=["out.xml"])
    assert [path.endswith(".tar.gz") for path in tested.files] == [True]


@needs_bubblewrap
def test_a_job_gets_the_image_that_it_names_or_the_pools_first(bench, tester):
    for image, version in ((None, "old"), ("new", "new")):
        run = bench.start(support.job("j", "boxed", run="cat /image/version", image=image))
        assert bench.log(bench.ended(run)).splitlines()[1:] == [version]


@pytest.mark.parametrize("private", [False, True])
def test_inputs_arrive_pinned_and_a_private_one_does_not_stay(bench, worker, private):
    pinned = bench.repo.commit({"upstream.h": f"private: {private}\n"})
    bench.repo.commit({"upstream.h": "newer\n"})
    source = {"name": "the-chip", "repository": REPOSITORY, "path": "deep/chip", "private": private}
    inputs = [{**source, "pinned": pinned}, {"name": "np", "package": "numpy", "pinned": "1.26.4"}]
    script = "cd deep/chip; cat upstream.h $PIP_CONSTRAINT; git rev-parse HEAD:upstream.h"
    attempt = worker.run(f"{script}; echo $KERNELGATE_INPUT_THE_CHIP", inputs=inputs)
    blob = bench.repo.git("rev-parse", f"{pinned}:upstream.h")
    assert attempt.log.splitlines()[2:] == [f"private: {private}", "numpy==1.26.4", blob, pinned]
    kept = worker.home.glob(f"mirrors/*/upstreams/*/*/refs/held/{pinned}")
    assert any(kept) != private


def test_two_card_jobs_see_two_cards_that_nobody_else_has(bench, tester, tmp_path):
    claim = f"""
        for card in ${{VISIBLE//,/ }}; do mkdir {tmp_path}/$card; done; sleep 0.2
        for card in ${{VISIBLE//,/ }}; do rmdir {tmp_path}/$card; done; echo $VISIBLE
    """
    sizes = [1, 2, 1, 2, 3]
    asked = {"labels": {"generation": ["3"]}}
    run = bench.start(*(tester.job(claim, f"j{n}", cards=c, **asked) for n, c in enumerate(sizes)))
    ended = [bench.ended(run, place) for place in range(len(sizes))]
    assert {attempt.outcome for attempt in ended} == {"passed"}
    assert [len(set(bench.log(each).split()[-1].split(","))) for each in ended] == sizes


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode = kind, target, 0o4777
    return info


ARCHIVES = {
    "a climbing name": [member("../outside/file")],
    "an absolute name": [member("OUTSIDE/file")],
    "through a link": [member("a", tarfile.SYMTYPE, "OUTSIDE"), member("a/file")],
    "onto a link": [member("a", tarfile.SYMTYPE, "OUTSIDE/file"), member("a")],
    "a hard link": [member("a", tarfile.LNKTYPE, "../outside/file")],
    "a folder that becomes a link": [
        member("a", tarfile.DIRTYPE),
        member("a", tarfile.SYMTYPE, "OUTSIDE"),
    ],
    "a device": [member("a", tarfile.CHRTYPE)],
}


@pytest.mark.parametrize("members", ARCHIVES.values(), ids=ARCHIVES)
def test_unpacking_stays_inside_the_workspace(tmp_path, members):
    workspace, outside = tmp_path / "workspace", tmp_path / "outside"
    workspace.mkdir()
    outside.mkdir()
    (outside / "file").write_text("mine")
    before = [path.stat()[:4] for path in (outside, outside / "file")]
    with tarfile.open(tmp_path / "trees", "w:gz") as tar:
        for each in members:
            placed = {
                k: getattr(each, k).replace("OUTSIDE", str(outside)) for k in ("name", "linkname")
            }
            tar.addfile(each.replace(**placed), io.BytesIO())
    job = SimpleNamespace(limits=SimpleNamespace(artifact_bytes=100))
    with contextlib.suppress(JobFailure):
        trees.unpack(job, tmp_path / "trees", workspace, lambda: None)
    assert [path.stat()[:4] for path in (outside, outside / "file")] == before
    assert (outside / "file").read_text() == "mine"
    assert not any(path.lstat().st_mode & 0o4000 for path in workspace.rglob("*"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('images = ["a"]', "images need a wrapper that holds"),
        ('pools.xpu.wrapper = ["run", "{image}"]', "pools.xpu: the wrapper holds"),
    ],
)
def test_images_and_their_wrapper_go_together(tmp_path, text, problem):
    (tmp_path / "worker.toml").write_text(text)
    with pytest.raises(WorkerError, match=problem):
        load_config(tmp_path / "worker.toml")
