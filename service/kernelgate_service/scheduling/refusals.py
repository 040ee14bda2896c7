"""How the service says no to a worker."""

from fastapi import HTTPException


class Refusal(HTTPException):
    """The protocol gives each status its meaning."""


def lease_lost() -> Refusal:
    return Refusal(409, "This lease has expired, or was never yours.")
