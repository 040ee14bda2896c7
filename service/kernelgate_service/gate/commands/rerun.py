"""`/re-run`."""

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.github import markup
from kernelgate_service.pipelines.errors import nearest
from kernelgate_service.pipelines.patterns import ALL, name_key
from kernelgate_service.runs import lifecycle, rules
from kernelgate_service.runs.states import Cause, State
from kernelgate_service.verdicts.reruns import rerun_failed

_FAILED = ("", "all failed", "allfailed", "failed")


def rerun(call: Call) -> None:
    run, asked = call.run, name_key(call.argument.strip("`.。!！"))
    if run.hold:
        raise Declined(f"Nothing has run yet. {markup.plain(run.hold)}")
    if asked == ALL or run.problem:
        call.pull.want_rerun()
    elif asked in _FAILED and not any(job.name == call.argument for job in run.jobs):
        failed = [job for job in run.jobs if rules.went_wrong(job)]
        if not rerun_failed(call.session, run, failed, call.user):
            raise Declined("No job has failed. `/re-run all` runs everything on a fresh merge.")
    elif any(asked == name_key(each["name"]) for each in run.conditions) and not _is_job(call):
        # They are checked after every command. Someone may have joined a team since GitHub said no.
        call.pull.permissions = {key: True for key, yes in call.pull.permissions.items() if yes}
    else:
        _rerun_named(call, asked)


def _is_job(call: Call) -> bool:
    return any(name_key(job.name) == name_key(call.argument) for job in call.run.jobs)


def _rerun_named(call: Call, asked: str) -> None:
    try:
        jobs = call.jobs()
    except Declined:
        if nearest(asked, ["all failed"]):
            raise Declined("There is no such job. Did you mean `/re-run all-failed`?") from None
        raise
    if not lifecycle.rerun(call.session, call.run, jobs, call.user):
        job = jobs[0]
        why = job.detail if job.state == State.SKIPPED else f"It is {job.state}."
        advice = " Remove the skip to run it." if job.cause == Cause.LABEL else ""
        raise Declined(f"{markup.code(job.name)} cannot run again. {markup.plain(why)}{advice}")


COMMAND = Command(
    name="re-run",
    usage="/re-run all-failed | all | NAME",
    help="Runs again what failed, or everything on a fresh merge, or a job, group or pool.",
    handle=rerun,
    also=("retest", "retry"),
    perishable=True,
)
