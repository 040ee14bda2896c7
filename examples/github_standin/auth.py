"""Who is calling: a user's token, an App's signed JWT, or an installation's token."""

import functools
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

TOKEN_USER = "kernelgate-ci"
_MAX_JWT_SECONDS = 600


@dataclass(frozen=True)
class Caller:
    login: str
    kind: str = "user"  # Or "app", or "installation".
    expires_at: float = math.inf


@functools.cache
def _private_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@dataclass
class App:
    login: ClassVar[str] = "kernelgate[bot]"

    key_file: Path
    id: int = 4242
    installation_id: int = 77
    permissions: dict[str, str] = field(
        default_factory=lambda: {
            "checks": "write",
            "contents": "read",
            "issues": "write",
            "members": "read",
            "merge_queues": "read",
            "metadata": "read",
            "pull_requests": "write",
        }
    )
    events: list[str] = field(
        default_factory=lambda: [
            "check_run",
            "check_suite",
            "issue_comment",
            "merge_group",
            "pull_request",
            "pull_request_review",
            "push",
            "repository",
        ]
    )

    @classmethod
    def create(cls, key_file: Path) -> Self:
        key_file.parent.mkdir(parents=True, exist_ok=True)
        key_file.write_bytes(
            _private_key().private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        return cls(key_file)

    def signed(self, token: str) -> bool:
        try:
            claims = jwt.decode(
                token,
                _private_key().public_key(),
                algorithms=["RS256"],
                issuer=str(self.id),
                options={"require": ["exp", "iat"]},
            )
        except jwt.InvalidTokenError:
            return False
        return bool(claims["exp"] <= time.time() + _MAX_JWT_SECONDS)
