"""A job's steps as shell text. The service writes it, so that older workers stop at one too."""

import shlex

from kernelgate_service.runs.planned import PlannedJob
from kernelgate_workers.protocol.messages import STEP_MARK

# `bash -e` alone goes on after `a && b` or `! a`, and after a sourced file's `set +e`.
_STOP_IF_FAILED = "kernelgate_code=$?; [ $kernelgate_code = 0 ] || exit $kernelgate_code; set -e"
# Files' times are coarse, and a report's must show which side of the mark it was written on.
_PAUSE = "sleep 0.02 2>/dev/null || :"


def scripts(plan: PlannedJob) -> tuple[str | None, str | None]:
    """Its `setup` and `run`. They share a shell, so `cd` and `export` last."""
    names, lines = plan.step_names, ["set -o pipefail"] if plan.pipefail else []
    for number, name in enumerate(names, 1):
        if number > 1:
            lines += ["", _STOP_IF_FAILED]
            lines += [_PAUSE] if plan.junit or plan.ctest or plan.conform else []
        if len(names) > 1:
            heading = shlex.quote(f"kernelgate: step {number} of {len(names)}: {name}")
            mark = f'"$KERNELGATE_WORKSPACE"/../control/{STEP_MARK}'
            lines.append(f"printf '%s\\n' {heading}; echo {number} >| {mark}")
        lines += plan.commands[number - 1 : number]  # The worker adds the suite's, or CTest's.
    script = "\n".join(lines) or None
    return (None, script) if plan.run else (script, None)
