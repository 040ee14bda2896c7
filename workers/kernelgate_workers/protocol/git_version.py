"""The oldest git that the service and its workers work with."""

import re
import subprocess

OLDEST = (2, 25)  # Ubuntu 20.04's.


class UnusableGit(Exception):
    pass


def git_version() -> str:
    """Raises UnusableGit."""
    try:
        said = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout
    except OSError:
        said = ""
    version = re.search(r"(\d+)\.(\d+)(\.\d+)?", said)
    if version is None:
        raise UnusableGit("git is not installed")
    if (int(version[1]), int(version[2])) < OLDEST:
        raise UnusableGit(f"git {version[0]} is too old: install {OLDEST[0]}.{OLDEST[1]} or newer")
    return version[0]
