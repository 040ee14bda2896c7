"""Why an input is not pinned. Each text completes "The input NAME (ORIGIN) ..."."""

from kernelgate_service.runs.planned import Input


class Unpinned(Exception):
    def sentence(self, wanted: Input) -> str:
        return f"The input {wanted.name} ({wanted.origin}) {self}."


class Unreachable(Unpinned):
    """A fetch failed, and may work in a moment."""


class Missing(Unpinned):
    """The upstream has nothing that will do."""


class NotAllowed(Unpinned):
    """The pipeline or the pull request asks for something that is not allowed."""


class NotYet(Unpinned):
    """Another run is building it."""

    def __init__(self, why: str, partial: Input) -> None:
        super().__init__(why)
        self.partial = partial  # What is settled so far.
