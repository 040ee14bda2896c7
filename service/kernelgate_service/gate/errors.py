"""Why a delivery led to nothing."""


class Ignored(Exception):
    """A delivery that calls for nothing. The text says why."""


class HeadNotFetched(Exception):
    """A payload can arrive before git serves the commit that it names."""


class NeedsFetch(Exception):
    """Nothing more can be done for the pull request until its repository's lane has fetched it."""


class AwaitsRun(Exception):
    """A command is meant for a run whose commit is still being fetched."""
