"""`[verdicts]`."""

from pydantic import Field

from kernelgate_service.section import Section


class VerdictSettings(Section):
    infrastructure_retries: int = Field(default=3, ge=0)
    confirmations: int = Field(default=1, ge=0)
