"""Why a delivery led to nothing."""

from typing import Any


class Ignored(Exception):
    """A delivery that calls for nothing. The text says why."""


class HeadNotFetched(Exception):
    """A payload can arrive before git serves the commit that it names."""


class NeedsFetch(Exception):
    """Nothing more can be done for the pull request until its repository's lane has fetched it."""


class NeedsMerge(Exception):
    """The pull request must wait until its repository's lane has merged these."""

    def __init__(self, head: str, base: str) -> None:
        self.head, self.base = head, base
        self.tip: str | None = None  # Of the base branch, where it had just been fetched.

    @property
    def facts(self) -> dict[str, Any]:
        return {"merge": [self.head, self.base], "tip": self.tip}


class AwaitsRun(Exception):
    """A command is meant for a run whose commit is still being fetched or merged."""
