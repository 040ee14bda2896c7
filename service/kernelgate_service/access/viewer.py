"""Who is making this request."""

import hmac
from typing import Annotated

from fastapi import Depends, Header, HTTPException

from kernelgate_service import secret_files
from kernelgate_service.context import Service, ServiceDep

ADMIN_TOKEN_FILE = "admin.token"


def admin_token(service: Service) -> str:
    configured = service.settings.access.admin_token
    return configured or secret_files.read_or_create(service.home / ADMIN_TOKEN_FILE)


def _administrator(service: ServiceDep, authorization: Annotated[str, Header()] = "") -> str:
    wanted = f"Bearer {service.shared(admin_token)}"
    if not hmac.compare_digest(authorization.encode(), wanted.encode()):
        raise HTTPException(401, "This needs the administrator's token.")
    return "admin"


# The administrator's name, for the audit log.
Administrator = Annotated[str, Depends(_administrator)]
