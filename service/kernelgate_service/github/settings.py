"""`[github]`."""

from pathlib import Path

from kernelgate_service.section import Section


class GitHubSettings(Section):
    api_url: str = "https://api.github.com"
    webhook_secret: str
    token: str | None = None
    app_id: int | None = None
    private_key_file: Path | None = None
