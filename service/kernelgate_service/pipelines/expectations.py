"""The files that a job's `expectations` names: one, or those of a folder, as the suite reads it."""

import posixpath

from kernelgate_service.core.git.mirror import Mirror


def is_expectations_file(path: str, named: str) -> bool:
    in_it = (posixpath.dirname(path) or ".") == named and path.endswith((".yml", ".yaml"))
    return in_it or path == named


def expectations_files(mirror: Mirror, commit: str, named: str) -> list[str]:
    """Raises GitError."""
    return [path for path in mirror.list_files(commit, named) if is_expectations_file(path, named)]
