"""The scenario. Each step checks that it went as told."""

from demo import own_model
from demo.narration import expect, quote, say, step
from demo.stage import AUTHOR, EXAMPLES, MAINTAINER, Json, Stage
from github_standin import Check, PullRequest

_KERNELS = "src/kernels.cc"
_CORRECT = (EXAMPLES / "vendor_plugin" / _KERNELS).read_text()
_BUGGY = _CORRECT.replace("out, FlooredRemainder<T>)", "out, TruncatedRemainder<T>)")
_SKIP_LABEL = "skip-ci: exports"


def tell(stage: Stage) -> None:
    step("1. kernelgate is up, with SQLite, a folder as its broker and two Celery workers.")
    say("GitHub is a local stand-in. The vendor is a real Paddle plugin that computes on the CPU.")
    pull = _open_with_a_bug(stage)
    _read_the_red_check(stage, pull)
    _rerun(stage, pull)
    _skip(stage, pull)
    _fix(stage, pull)
    own_model.tell(stage)


def _open_with_a_bug(stage: Stage) -> PullRequest:
    step("2. A pull request makes `remainder` take the dividend's sign, as C++ does.")
    expect(_BUGGY != _CORRECT, "the bug to change the kernel")
    pull = stage.plugin.open_pull_request(AUTHOR, "Speed up remainder", {_KERNELS: _BUGGY})
    say(f"{stage.plugin.name}#{pull.number} arrives as a signed webhook.")
    step("3. One job compiles the plugin. Another downloads it and judges its kernels.")
    jobs = _jobs(stage.watch(stage.plugin, pull.head))
    expect(jobs["build"]["state"] == "passed", f"the build to pass: {jobs['build']['detail']}")
    expect(jobs["ops"]["state"] == "failed", f"ops to fail: {jobs['ops']['detail']}")
    expect(jobs["ops"]["verdict"] == "new", "the failure to be the pull request's own")
    return pull


def _read_the_red_check(stage: Stage, pull: PullRequest) -> None:
    step("4. The check is red.")
    tests = f"runs/{stage.watch(stage.plugin, pull.head)['id']}/tests"
    stored = stage.api(tests, job="ops")["total"]
    failed = stage.api(tests, job="ops", status="failed")
    say(f"{stored} cases are in the database, and {failed['total']} of them failed.")
    expect(0 < failed["total"] < stored, "some cases to fail and the rest to pass")
    expect(all("remainder" in case["name"] for case in failed["items"]), "only remainder to fail")
    check = _check(stage, pull, "kernelgate / ops", "failure")
    quote(f"{check.name}: {check.title}\n{check.text}")
    for word in ("remainder", "got", "wanted", "kernelgate repro"):
        expect(word in check.text, f"the check to say {word!r}")
    _check(stage, pull, "kernelgate", "failure")
    expect("5 of 5 registered kernels judged" in check.text, "the check to count the kernels")
    line = next(line for line in check.text.splitlines() if line.startswith("kernelgate repro"))
    say("Pasted in a clean checkout, its command builds that commit and shows the failure:")
    pasted = stage.paste(stage.checkout(stage.plugin), line)
    quote(pasted.stdout.strip())
    expect(pasted.returncode == 1 and "wanted" in pasted.stdout, f"a failure: {pasted.stdout}")


def _rerun(stage: Stage, pull: PullRequest) -> None:
    step("5. The author comments `/re-run all-failed`.")
    pull.comment(AUTHOR, "/re-run all-failed")
    jobs = _jobs(stage.watch(stage.plugin, pull.head, lambda run: _jobs(run)["ops"]["attempt"] > 1))
    attempts = {name: job["attempt"] for name, job in jobs.items()}
    expect(attempts == {"build": 1, "ops": 2, "exports": 1}, "ops alone to get attempt 2")
    expect(jobs["ops"]["state"] == "failed", "a real bug to fail again")
    say("Only the failed job ran again, on the same build. A real bug stays red.")


def _skip(stage: Stage, pull: PullRequest) -> None:
    step(f"6. A maintainer adds the label `{_SKIP_LABEL}`.")
    pull.label(MAINTAINER, _SKIP_LABEL)
    run = stage.watch(stage.plugin, pull.head, lambda run: _jobs(run)["exports"]["skipped_by"])
    expect(_jobs(run)["exports"]["skipped_by"] == MAINTAINER, "the skip to name the maintainer")
    check = _check(stage, pull, "kernelgate / exports", "skipped")
    expect(MAINTAINER in check.title + check.text, "the check to name the maintainer")
    expect(run["conclusion"] == "failure", "another job's skip to leave the gate red")


def _fix(stage: Stage, pull: PullRequest) -> None:
    step("7. The author pushes the fix.")
    pull.push({_KERNELS: _CORRECT}, message="Give remainder the divisor's sign")
    states = {n: job["state"] for n, job in _jobs(stage.watch(stage.plugin, pull.head)).items()}
    wanted = {"build": "passed", "ops": "passed", "exports": "skipped"}
    expect(states == wanted, f"{wanted}, not {states}")
    check = _check(stage, pull, "kernelgate", "success")
    say(f"The check `kernelgate` is green: {check.title}", "green")


def _jobs(run: Json) -> dict[str, Json]:
    expect(not run["problem"], f"a run with jobs, but: {run['problem']}")
    return {job["name"]: job for job in run["jobs"]}


def _check(stage: Stage, pull: PullRequest, name: str, state: str) -> Check:
    def reached() -> Check | None:
        check = pull.checks().get(name)
        return check if check and check.state == state else None

    return stage.until(f"the check {name!r} to be {state}", reached)
