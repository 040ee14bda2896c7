"""`[access]`."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from kernelgate_service.core.settings.section import Section


class VendorSettings(Section):
    name: str = Field(pattern=r"^[\w][\w .-]{0,63}$")
    pools: list[str] = Field(min_length=1)
    members: list[str] = []  # GitHub logins, and teams as "organisation/team".  # noqa: RUF012


class AccessSettings(Section):
    admin_token: str | None = None  # Left out, one is made in HOME/admin.token.
    administrators: list[str] = []  # GitHub logins and teams.  # noqa: RUF012
    vendors: list[VendorSettings] = []  # noqa: RUF012
    client_id: str | None = None  # With the secret, turns on "Sign in with GitHub".
    client_secret: str | None = None
    sign_in_days: float = Field(default=14, gt=0, le=365)

    @model_validator(mode="after")
    def _whole_client(self) -> Self:
        if bool(self.client_id) != bool(self.client_secret):
            raise ValueError("signing in with GitHub needs both client_id and client_secret")
        return self

    @field_validator("vendors")
    @classmethod
    def _one_owner(cls, vendors: list[VendorSettings]) -> list[VendorSettings]:
        names = [vendor.name for vendor in vendors]
        pools = [pool for vendor in vendors for pool in set(vendor.pools)]
        for what, listed in (("vendor", names), ("pool", pools)):
            for name in listed:
                if listed.count(name) > 1:
                    raise ValueError(f"the {what} {name} is listed twice")
        return vendors

    def vendor_of(self, pool: str) -> str:
        """A pool that no vendor lists stands for itself."""
        return next((vendor.name for vendor in self.vendors if pool in vendor.pools), pool)
