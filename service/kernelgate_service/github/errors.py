"""Why something that involves GitHub did not happen."""

from datetime import datetime


class Unavailable(Exception):
    """GitHub is down, slow or rate-limiting, or does not take our credential. Try again later."""

    def __init__(self, reason: str, until: datetime | None = None) -> None:
        super().__init__(reason)
        self.until = until  # Where it is known that no request can succeed before then.


class GitHubRejected(Exception):
    """GitHub understood the request and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status
