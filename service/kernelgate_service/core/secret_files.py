"""Secrets that the service makes for itself and keeps in its home."""

import secrets
from pathlib import Path

import filelock


def read_or_create(path: Path) -> str:
    with filelock.FileLock(path.parent / "locks" / path.name):
        if not path.exists() or not path.read_text().strip():
            write(path, secrets.token_urlsafe(32))
        return path.read_text().strip()


def write(path: Path, secret: str) -> None:
    path.touch(mode=0o600)
    path.write_text(f"{secret}\n")
