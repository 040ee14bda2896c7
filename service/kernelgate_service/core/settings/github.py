"""`[github]`."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from kernelgate_service.core.settings.section import Section


class GitHubSettings(Section):
    # For GitHub Enterprise Server, https://HOST/api/v3.
    api_url: str = Field(default="https://api.github.com", pattern=r"^https?://[^/\s]+\S*$")
    webhook_secret: str = Field(min_length=1, repr=False)
    token: str | None = Field(default=None, repr=False)
    app_id: int | None = None
    private_key_file: Path | None = None  # Relative to the service's home.
    timeout_seconds: float = Field(default=15, gt=0)
    reconcile_minutes: float = Field(default=5, gt=0)

    @model_validator(mode="after")
    def _one_kind_of_credential(self) -> Self:
        if (self.app_id is None) != (self.private_key_file is None):
            raise ValueError("app_id and private_key_file go together")
        if (self.app_id is None) == (self.token is None):
            raise ValueError("give either token, or app_id and private_key_file")
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise ValueError("token is empty, or has a space or a character that is not ASCII")
        return self

    @property
    def web_url(self) -> str:
        """The site behind `api_url`."""
        address = urlsplit(self.api_url)
        on_its_own_host = not address.path.strip("/")
        host = address.netloc.removeprefix("api.") if on_its_own_host else address.netloc
        return f"{address.scheme}://{host}"
