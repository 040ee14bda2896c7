"""Why a run by hand was not started."""


class InvalidSubmission(Exception):
    """No run was started, for the reason given."""

    status = 422


class Forbidden(InvalidSubmission):
    status = 403
