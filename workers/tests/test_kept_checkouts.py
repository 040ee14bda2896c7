"""A slot keeps its checkout, and nothing that a job did to it reaches the next job."""

import pytest

from service.tests.support import Repo
from workers.tests.bench import Bench

# Every name, kind, mode, link count and content, with what git says of them.
LOOK = """
find . -name .git -prune -o -type d -printf '%p %m\\n' -o -printf '%p %y %m %n %l\\n' | sort
find . -name .git -prune -o -type f -print | sort | xargs md5sum
find . -name .git -print -prune | sort
git status --short --ignored; git config -l --local; ls .git
python -c 'import os; print(os.listxattr("a"), os.listxattr("a/one"))'
"""
MISCHIEF = {
    "a build": "mkdir -p build/x a/new; echo o > build/x/o; echo o > a/one.o; mkfifo a/pipe",
    "an edit that hides its time": "cp -p a/one ../was; echo 9 > a/one; touch -r ../was a/one",
    "a submodule": "echo 9 > lib/code; echo o > lib/new; git -C lib config a.b c",
    "git's own files": "echo 9 > a/one; git update-index --assume-unchanged a/one; git config a.b c"
    "; mkdir .git/hooks; git init -q b; git init -q c",
    "modes and attributes": "chmod 700 a; chmod +x b/two; ln a/one ../link; python -c "
    '\'import os; [os.setxattr(p, "user.a", b"b") for p in ("a", "a/one")]\' || true',
    "folders that change places": "mv a c; mv b a; mv c b; mv lib moved; mkdir lib",
    "a folder inside another": "mv b a/b; mkdir b; mv a/one b/three; mv lib a/lib",
    "a folder in a submodule's place": "rm -r lib; mv a lib",
    "a folder in the workspace's place": "cd ..; mv workspace other; mv other/a workspace",
    "a link to elsewhere": "mv a ../a; ln -s ../a a; mv lib ../lib; ln -s ../lib lib",
    "the workspace itself": "cd ..; mv workspace other; ln -s other workspace",
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("bench")) as bench:
        library = Repo(bench.folder / "library")
        library.commit({"code": "3\n"})
        bench.repo.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
        bench.repo.commit({"a/one": "1\n", "b/two": "2\n", ".gitignore": "*.o\nbuild\n"})
        yield bench


@pytest.fixture(scope="module")
def worker(bench):
    return bench.worker()


def printed(worker, command, **fields):
    attempt = worker.run(command, **fields)
    assert attempt.outcome == "passed", attempt.log
    return [line for line in attempt.log.splitlines() if not line.startswith("kernelgate:")]


@pytest.fixture(scope="module")
def clean(worker):
    return printed(worker, LOOK)


@pytest.mark.parametrize("mischief", MISCHIEF)
def test_the_next_job_sees_what_the_first_saw(worker, clean, mischief):
    printed(worker, MISCHIEF[mischief])
    assert printed(worker, LOOK) == clean


def test_only_what_differs_is_written(bench, new_worker):
    worker, times = new_worker(), "stat -c %z README lib/code"
    bench.repo.commit({"gone/file": ""})
    before = printed(worker, times)
    bench.repo.git("rm", "-q", "gone/file")
    bench.repo.commit({"new": "file\n"})
    assert printed(worker, f"{times}; cat new; test ! -e gone") == [*before, "file"]
    assert printed(worker, "ls -A lib", submodules=[]) == []

    cached = [{"key": "build", "paths": ["build"]}]
    assert printed(worker, times, caches=cached)[0] > before[0]
    bench.repo.commit({".gitattributes": "README eol=crlf\n"})
    assert printed(worker, "wc -c < README") == [str(len("a chip\r\n"))]
