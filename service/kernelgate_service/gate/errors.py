"""Why a delivery led to nothing."""


class Ignored(Exception):
    """A delivery that calls for nothing. The text says why."""


class HeadNotFetched(Exception):
    """A payload can arrive before git serves the commit that it names."""
