"""`[verdicts]`."""

import re
from typing import Literal

from pydantic import Field, field_validator

from kernelgate_service.core.settings.section import Section


class QuarantineSettings(Section):
    automatic: bool = True
    after_flakes: int = Field(default=3, ge=1)  # In that many different changes.
    above_rate: float = Field(default=0.02, ge=0, le=1)  # The interval's lower end must pass it.
    release_after: int = Field(default=150, ge=1, le=500)  # Clean runs in a row.
    broken_after: int = Field(default=5, ge=2, le=500)  # Failed runs in a row.
    limit: int = Field(default=25, ge=0)  # For each repository.
    owners: dict[str, str] = {}  # noqa: RUF012 - By pool or test name pattern.


class VerdictSettings(Section):
    # `new` and `infrastructure` always block.
    also_block: list[Literal["pre-existing", "flaky"]] = []  # noqa: RUF012
    confirmations: int = Field(default=1, ge=0, le=10)
    repeats: int = Field(default=8, ge=3, le=50)
    repeat_minutes: float = Field(default=20, gt=0)
    sample: int = Field(default=50, ge=1, le=5000)
    known_days: float = Field(default=30, gt=0)
    always_in_full_suite: bool = False
    always_in_company: bool = Field(default=False, json_schema_extra={"deprecated": True})
    infrastructure_retries: int = Field(default=3, ge=0)
    infrastructure_patterns: list[str] = [  # noqa: RUF012
        "No space left on device",
        "Disk quota exceeded",
        "has fallen off the bus",
        "(?i)uncorrectable ECC error",
    ]
    bad_card_hours: float = Field(default=12, gt=0)
    bisect: bool = True
    benchmark_slowdown: float = Field(default=0.1, gt=0)
    quarantine: QuarantineSettings = QuarantineSettings()

    @field_validator("infrastructure_patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                matches_anything = re.search(pattern, "")
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
            if matches_anything:
                raise ValueError(f"{pattern!r} would match every log")
        return patterns
