"""The tags and the branch that a job's checkout has."""

import re
from functools import lru_cache

from kernelgate_service.core.git.mirror import Mirror
from kernelgate_service.runs.tables import Run
from kernelgate_workers.protocol.messages import MOST_NAMED


def of_run(mirror: Mirror, run: Run) -> dict[str, str]:
    """The branch is where it was when the run began, so that a re-run sees the same."""
    commit = run.commit or run.sha
    is_a_name = re.fullmatch(r"[^\x00-\x20]+", run.branch)
    branch = {f"refs/remotes/origin/{run.branch}": run.base_sha or commit} if is_a_name else {}
    return branch | tags(mirror, commit, run.id)


@lru_cache(maxsize=256)
def tags(mirror: Mirror, commit: str, _run_id: int) -> dict[str, str]:
    """Asked once a run, and not once a commit, which may be tagged later."""
    return mirror.tags_of(commit, MOST_NAMED) if mirror.path.exists() else {}
