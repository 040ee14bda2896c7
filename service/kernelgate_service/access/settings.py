"""`[access]`."""

from kernelgate_service.section import Section


class AccessSettings(Section):
    admin_token: str | None = None  # Left out, one is made in HOME/admin.token.
