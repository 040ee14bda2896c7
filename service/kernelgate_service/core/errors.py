"""Errors whose text is written for the person who must act on them."""


class SetupError(Exception):
    """The service cannot start, or an operator's command cannot be carried out."""
