"""Why a run by hand was not started."""


class Refused(Exception):
    """No run was started, for the reason given."""

    status = 422


class Forbidden(Refused):
    status = 403
