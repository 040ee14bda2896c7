"""`[[repositories]]` and `[indexes]`."""

from typing import Annotated

from pydantic import Field

from kernelgate_service.core.settings.section import Section

# A login, `@org/team`, or one of the words `write`, `author` and `anyone`.
Who = list[Annotated[str, Field(pattern=r"^@?[\w.-]+(/[\w.-]+|\[bot\])?$")]]


class IndexSettings(Section):
    """A Python package index that pipelines may pin versions from."""

    url: str = Field(pattern=r"^https?://")


class RepositorySettings(Section):
    name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    clone_url: str = Field(min_length=1)
    # Beside those with write access: whose pull requests run at once, and with secrets.
    trusted: Who = Field(default=[])
    # Who may use a command, by its name. "skip-ci" covers the labels too, and "skip-ci: NAME"
    # takes its place for those jobs.
    allow: dict[str, Who] = Field(default={})
    run_drafts: bool = False
    skips_lapse_on_push: bool = False
    # If it is private: the repositories whose jobs may take it as an input.
    shared_with: list[str] = Field(default=[])
