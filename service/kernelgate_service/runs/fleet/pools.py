"""Creating pools and their tokens, and recognising a token."""

import difflib
import hashlib
import re
import secrets
from collections.abc import Sequence

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.settings import POOL_NAME, Settings
from kernelgate_service.runs.fleet.tables import Pool, Token, Worker

POOLS_CHANGED = "pools-changed"
_TOKEN = table_of(Token).c
IS_LIVE_TOKEN = _TOKEN.secret_hash.in_(bindparam("secret_hashes")) & _TOKEN.revoked_at.is_(None)


def known_pools(session: Session, settings: Settings) -> set[str]:
    """The pools that a pipeline may name."""
    return {*session.scalars(select(Pool.name)), *settings.local.pools}


def add_pool(session: Session, name: str) -> bool:
    """False if it was there already."""
    if not re.fullmatch(POOL_NAME, name):
        raise SetupError(f"{name!r} cannot name a pool: use up to 64 letters, digits and . _ -")
    if session.get(Pool, name):
        return False
    session.add(Pool(name=name, broker_password=secrets.token_hex(24), created_at=clock.now()))
    announce(session, POOLS_CHANGED)
    return True


def create_token(session: Session, name: str, pools: Sequence[str]) -> tuple[Token, str]:
    """Returns the secret too. Only its hash is stored."""
    existing = session.scalars(select(Pool.name)).all()
    for pool in pools:
        if pool not in existing:
            nearest = difflib.get_close_matches(pool, existing, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else "`kernelgate pool add` makes one"
            raise SetupError(f"there is no pool {pool!r}; {hint}")
    secret = f"kgw_{secrets.token_urlsafe(32)}"
    token = Token(
        name=name, secret_hash=digest(secret), pools=sorted(set(pools)), created_at=clock.now()
    )
    session.add(token)
    session.flush()
    return token, secret


def revoke_token(session: Session, token_id: int) -> Token:
    token = session.get(Token, token_id)
    if token is None:
        raise SetupError(f"there is no token {token_id}; `kernelgate token list` shows them")
    token.revoked_at = token.revoked_at or clock.now()
    session.execute(
        update(Worker).where(Worker.token_id == token.id).values(live_until=clock.now())
    )
    # Its holder knows these passwords. The pools' other workers get the new ones with their orders.
    for pool in session.scalars(select(Pool).where(Pool.name.in_(token.pools))):
        pool.broker_password = secrets.token_hex(24)
    announce(session, POOLS_CHANGED)
    return token


def find_token(session: Session, secret: str) -> Token | None:
    return session.scalar(select(Token).where(IS_LIVE_TOKEN), {"secret_hashes": [digest(secret)]})


def digest(secret: str) -> str:
    """A plain hash is enough, since these secrets are random and long."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
