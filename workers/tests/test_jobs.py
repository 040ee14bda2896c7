"""What a job sees, and what comes back from it."""

import json
import re
import sys
from pathlib import Path

import pytest

from kernelgate_workers.protocol.messages import Cache, Conform
from testservers import wait_for
from workers.tests.bench import Bench


def test_a_job_runs_in_a_clean_checkout_of_its_commit(bench, worker):
    sha = bench.repo.commit({"kernel.cc": "first\n"})
    first = worker.run("cat kernel.cc; git rev-parse HEAD; git status --short; touch junk ~/junk")
    assert (first.outcome, first.exit_code) == ("passed", 0)
    assert first.log.splitlines()[1:] == ["first", sha]
    assert first.versions["python"] == sys.version.split()[0]

    bench.repo.commit({"kernel.cc": "second\n"})
    second = worker.run("cat kernel.cc; git show HEAD~:kernel.cc; test ! -e junk -a ! -e ~/junk")
    assert (second.outcome, second.log.splitlines()[1:]) == ("passed", ["second", "first"])


@pytest.mark.parametrize(
    ("run", "code", "message"),
    [
        ("echo before; (exit 7); echo after", 7, "It exited with 7."),
        ("kill -SEGV $$", 139, "It exited with 139 (SIGSEGV)."),
    ],
)
def test_the_first_failing_command_fails_the_job(worker, run, code, message):
    attempt = worker.run(run)
    assert (attempt.outcome, attempt.exit_code, attempt.message) == ("failed", code, message)
    assert "after" not in attempt.log


def test_the_environment_is_an_allowlist_and_titles_stay_text(worker):
    title = "'\"; touch pwned; $(touch pwned) `touch pwned`\n标题"
    show = "python -c 'import json, os; print(json.dumps(dict(os.environ)))'; test ! -e pwned"
    attempt = worker.run(show, {"title": title}, env={"MODE": "a b"})
    env = json.loads(attempt.log.splitlines()[1])
    assert attempt.outcome == "passed"
    assert env["KERNELGATE_TITLE"] == title
    assert (env["MODE"], env["SITE"], env["SDK_ROOT"], env["CI"]) == (
        "a b",
        "lab",
        "/opt/sdk",
        "true",
    )
    assert env["PATH"].startswith(str(Path(sys.executable).parent))
    assert not {"VAULT", "UPLOAD_KEY", "KERNELGATE_SECRET_SPARE", "PYTEST_VERSION"} & env.keys()
    assert "***" not in attempt.log  # The worker's token would have been masked.


def test_secrets_are_masked_in_the_log_and_reports(worker):
    run = """
        printf 'split: s3cr3t-'; sleep 0.4; echo value-42 $SPARE
        printf %s "user:$UPLOAD_KEY" | base64
        echo "<testsuite><testcase name='t'><system-out>$UPLOAD_KEY</system-out></testcase>" > r.xml
        echo "</testsuite>" >> r.xml
    """
    attempt = worker.run(run, secrets=["UPLOAD_KEY", "SPARE"], junit=["r.xml"])
    assert "split: *** ***\n" in attempt.log
    assert re.search(r"^dXNlcj\w?\*\*\*", attempt.log, re.MULTILINE)
    assert b"<system-out>***<" in attempt.files["r.xml"]


def test_untrusted_code_gets_no_secret(worker):
    attempt = worker.run('test -z "$UPLOAD_KEY"', {"trusted": False}, secrets=["UPLOAD_KEY"])
    assert attempt.outcome == "passed"


@pytest.mark.parametrize(
    ("name", "why"), [("ABSENT", "no secret named ABSENT"), ("THEIRS", "not for acme/chip")]
)
def test_a_secret_that_is_not_there_is_not_the_commits_fault(worker, name, why):
    attempt = worker.run("true", secrets=[name])
    assert attempt.outcome == "infrastructure"
    assert why in attempt.message


def test_the_log_streams_while_the_job_runs(bench, worker, tmp_path):
    run = worker.start_job(f"echo so far; until [ -e {tmp_path}/go ]; do sleep 0.05; done")
    bench.wait_for_log(run, "so far")
    (tmp_path / "go").touch()
    assert bench.ended(run).outcome == "passed"


def test_a_need_hands_over_files_modes_and_links(bench, worker):
    build = """
        mkdir -p out/deep; printf '#!/bin/sh\\necho tool ran' > out/tool; chmod +x out/tool
        echo data > 'out/deep/a b'; cp 'out/deep/a b' out/twin; touch out/empty; mkfifo out/pipe
        ln -s deep/a\\ b out/relative; ln -s "$PWD/out/twin" out/absolute
    """
    use = "out/tool; cat out/relative out/absolute out/empty; test -L out/relative -a ! -x out/twin"
    run = bench.start(
        worker.job(build, "build", artifacts=["out", "nothing/*"]),
        worker.job(use, "use", needs=["build"]),
    )
    used = bench.ended(run)
    assert (used.outcome, bench.log(used).splitlines()[1:]) == (
        "passed",
        ["tool ran", "data", "data"],
    )
    assert "no artifact was found at nothing/*" in bench.log(bench.ended(run, 0))


def test_files_outside_the_workspace_are_never_uploaded(worker, tmp_path):
    (tmp_path / "private.xml").write_text("private")
    run = f"ln -s {tmp_path}/private.xml leak.xml; ln -s {tmp_path} folder; echo fine > kept.xml"
    attempt = worker.run(run, artifacts=["*.xml", "folder/*", ".git"], junit=["leak.xml"])
    assert attempt.files == {"kept.xml": b"fine\n"}
    assert attempt.missing_reports == ["leak.xml"]
    assert "leak.xml was not kept: it links outside the workspace" in attempt.log


def test_a_report_that_the_job_did_not_write_is_missing(worker, bench):
    report = "<testsuite><testcase name='t'/></testsuite>"
    build = worker.job(f'echo "{report}" | tee old.xml again.xml', "build", artifacts=["*.xml"])
    write = f'echo "{report}" > again.xml'
    unit = worker.job(write, "unit", needs=["build"], junit=["old.xml", "again.xml"])
    attempt = bench.ended(bench.start(build, unit))
    assert attempt.missing_reports == ["old.xml"]
    assert "old.xml was not kept: it was there before the job began" in bench.log(attempt)


def test_a_workspace_swapped_for_a_link_gives_nothing(worker, tmp_path):
    (tmp_path / "private").write_text("private")
    attempt = worker.run(f"cd ..; mv workspace old; ln -s {tmp_path} workspace", artifacts=["**"])
    assert attempt.files == {}
    assert worker.run("true").outcome == "passed"
    assert (tmp_path / "private").exists()


def test_a_committed_link_cannot_steer_an_input_outside(bench, worker, tmp_path):
    (bench.repo.path / "steered").symlink_to(tmp_path)
    bench.repo.commit({})
    run = bench.start(
        worker.job("rm steered; mkdir steered; echo x > steered/x", "a", artifacts=["steered"]),
        worker.job("test -f steered/x", "b", needs=["a"]),
    )
    assert bench.ended(run).outcome == "passed"
    assert list(tmp_path.iterdir()) == []


def test_past_a_limit_a_job_is_told_and_keeps_what_fitted(tmp_path):
    limits = {"log_size": 1000, "artifacts_size": 100, "files": 2}
    with Bench(tmp_path, limits=limits) as bench:
        worker = bench.worker()
        noisy = worker.run("seq 100000")
        assert noisy.outcome == "passed"
        assert "\n1\n2\n" in noisy.log
        assert noisy.log.endswith("passed its limit of 1,000 bytes and ends here.\n")

        large = worker.run("seq 3 > a; seq 999 > b; seq 3 > c; seq 3 > d", artifacts=["?"])
        assert (large.outcome, sorted(large.files)) == ("failed", ["a", "c"])
        assert "b was not kept: the limit for a job's artifacts is 100 bytes" in large.message
        assert "d was not kept: the limit is 2 artifacts" in large.log


def test_a_pull_request_reads_its_branchs_cache_and_cannot_poison_it(bench, worker):
    bench.repo.commit({"lock": "1", "third_party/tracked": "old"})
    caches = [Cache(key="deps", paths=["third_party", "~/.ccache"], key_files=["lock"])]

    def visit(who, then="true", **context):
        run = f"""
            mkdir -p ~/.ccache; echo {who} | tee -a third_party/seen >> ~/.ccache/seen
            cmp third_party/seen ~/.ccache/seen; echo $(cat third_party/seen third_party/tracked)
            {then}
        """
        return worker.run(run, context, caches=caches).log.splitlines()[2]

    pull = {"event": "pull_request", "pr_number": 1}
    assert visit("main") == "main old"
    bench.repo.commit({"third_party/tracked": "new"})
    assert visit("pull", **pull) == "main pull new"
    assert visit("pull", **pull) == "main pull pull new"
    assert visit("failing", "false") == "main failing new"
    assert visit("main") == "main main new"
    bench.repo.commit({"lock": "2"})
    assert visit("main") == "main new"


def test_a_cache_path_cannot_leave_the_job(worker):
    attempt = worker.run("true", caches=[Cache(key="k", paths=["../../.."])])
    assert attempt.outcome == "failed"
    assert "must lie in the workspace or under ~/" in attempt.message


def test_pytest_runs_only_the_tests_asked_for(bench, new_worker):
    tests = """
import pytest
class TestAdd:
    @pytest.mark.parametrize("shape", ["2x3", "a::b"])
    def test_shapes(self, shape): pass
def test_other(): pass
"""
    bench.repo.commit({"tests/test_ops.py": tests, "tests/test_fixed.py": "def test_it(): pass"})
    worker = new_worker()
    worker.close()
    pytest_ = "pytest -c /dev/null --rootdir=. -p no:cacheprovider -p no:hypothesispytest"
    run = worker.start_job(f"{pytest_} -k other; {pytest_} --junitxml=r.xml", junit=["r.xml"])
    only = ["tests.test_ops.TestAdd::test_shapes[a::b]", "tests.test_fixed", "tests.gone::test_x"]
    bench.change_attempt(bench.attempts(run)[0], only_tests=only)
    worker.start()
    attempt = bench.ended(run)
    assert attempt.outcome == "passed", bench.log(attempt)
    ran = re.findall(
        r'<testcase classname="\S+" name="(\S+)"', bench.files(attempt)["r.xml"].decode()
    )
    assert ran == ["test_it", "test_shapes[a::b]"]


def test_a_damaged_mirror_costs_one_retry(bench, new_worker):
    worker = new_worker()
    assert worker.run("true").outcome == "passed"
    wait_for(lambda: not list(worker.home.glob("slots/*")), "the slot to be cleared")
    for pack in worker.home.glob("mirrors/*/main.git/objects/pack/*"):
        pack.unlink()
    run = worker.start_job("cat README")
    assert bench.ended(run).outcome == "infrastructure"
    assert bench.ended(run, number=2).outcome == "passed"


@pytest.mark.parametrize(("named", "file"), [("known.yml", "known.yml"), ("known", "known/a.yml")])
def test_a_commit_can_tighten_its_judge_and_cannot_loosen_or_replace_it(bench, worker, named, file):
    skip = "expectations: [{{op: [{}], skip: true, reason: Hangs.}}]".format
    base = bench.repo.commit({file: skip("abs, negative")})
    own_judge = {"kernelgate_cli/__init__.py": "", "kernelgate_cli/__main__.py": ""}
    bench.repo.commit({file: skip("abs, sign"), **own_judge})
    ops = ["abs", "negative", "sign"]
    conform = Conform(
        backend="mlx:cpu", ops=ops, dtypes=["int32"], depth="quick", expectations=named
    )
    attempt = worker.run(None, {"config_sha": base}, conform=conform)
    cases = json.loads(attempt.files["conformance.json"])["cases"]
    assert {(case["op"], case["dtype"]) for case in cases} == {(op, "int32") for op in ops}
    assert {case["op"] for case in cases if case["status"] == "skipped"} == {"abs"}


def test_a_pull_request_starts_from_its_bases_references_and_cannot_write_them(new_worker):
    worker, pull = new_worker(), {"event": "pull_request", "pr_number": 7}
    conform = Conform(backend="mlx:cpu", ops=["abs"], dtypes=["int32"], depth="quick")
    look = 'mkdir -p "$KERNELGATE_CACHE"; echo found $(ls "$KERNELGATE_CACHE" | sed "s/.*\\.//")'

    def found(context, setup=":"):
        attempt = worker.run(None, context, conform=conform, setup=f"{look}; {setup}")
        assert attempt.outcome == "passed", attempt.log
        return set(re.search("^found(.*)", attempt.log, re.MULTILINE)[1].split())

    assert found(pull) == found({}) == set()
    assert found(pull, 'touch "$KERNELGATE_CACHE/a.poison"') == {"entry"}
    assert found(pull) == found({}) == {"entry"}
