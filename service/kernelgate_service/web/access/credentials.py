"""The secrets that say who someone is: the administrator's token, cookies and API tokens."""

import hmac
import secrets
from datetime import timedelta
from typing import Literal

from sqlalchemy import delete

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.audit import record
from kernelgate_service.web.access.tables import Credential

# No GitHub login has a space, so nobody there can pass for the local administrator.
LOCAL_ADMINISTRATOR = "local admin"
API_TOKEN_DAYS = 90

Kind = Literal["browser", "api"]


def same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))


def is_admin_token(service: Service, given: str) -> bool:
    return same_secret(given, service.admin_token)


def issue(service: Service, kind: Kind, login: str | None) -> str:
    """Returns the new secret. A person has one API token, so a new one ends the last."""
    secret, now = f"kgu_{secrets.token_urlsafe(32)}", clock.now()
    days = API_TOKEN_DAYS if kind == "api" else service.settings.access.sign_in_days
    credential = Credential(
        secret_hash=_digest(service, secret),
        kind=kind,
        login=login,
        expires_at=now + timedelta(days=days),
    )
    with service.database.write() as session:
        session.execute(delete(Credential).where(Credential.expires_at < now))
        if kind == "api":
            session.execute(delete(Credential).filter_by(kind=kind, login=login))
        session.add(credential)
        action = "create API token" if kind == "api" else "sign in"
        record(session, login or LOCAL_ADMINISTRATOR, action, "dashboard")
    return secret


def find(service: Service, kind: Kind, secret: str) -> Credential | None:
    with service.database.read() as session:
        found = session.get(Credential, _digest(service, secret))
    return found if found and found.kind == kind and found.expires_at > clock.now() else None


def revoke(service: Service, secret: str) -> None:
    secret_hash = _digest(service, secret)
    with service.database.write() as session:
        session.execute(delete(Credential).filter_by(secret_hash=secret_hash))


def csrf_token(cookie: str) -> str:
    return hmac.new(cookie.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def _digest(service: Service, secret: str) -> str:
    """Keyed by the administrator's token, so that changing it signs everyone out."""
    key = service.admin_token.encode()
    return hmac.new(key, secret.encode(errors="replace"), "sha256").hexdigest()
