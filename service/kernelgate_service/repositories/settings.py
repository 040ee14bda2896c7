"""`[[repositories]]`."""

from pydantic import Field

from kernelgate_service.section import Section


class RepositorySettings(Section):
    name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    clone_url: str = Field(min_length=1)
