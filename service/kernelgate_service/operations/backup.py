"""Backing up a running service into a folder, and restoring from one."""

import gzip
import hashlib
import json
import shutil
import tempfile
import zlib
from pathlib import Path

from sqlalchemy import inspect, select

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database import dump
from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.git import upkeep
from kernelgate_service.runs.tables import StoredFile
from kernelgate_service.scheduling.uploads import INCOMING

_FORMAT = 1
_MANIFEST = "manifest.json"
_DATABASE = "database.jsonl.gz"


def back_up(service: Service, target: Path) -> None:
    """The database goes first: files are only added meanwhile, so all that it names is there."""
    if target.exists() and any(target.iterdir()):
        raise SetupError(f"{target} is not empty")
    target.mkdir(parents=True, exist_ok=True)
    target.chmod(0o700)
    (target / "blobs").mkdir()
    with service.database.exclusive("pruning", wait=True):
        hashes = _dump_database(service, target / _DATABASE)
        for sha256 in hashes:
            with service.blobs.open(sha256) as blob, (target / "blobs" / sha256).open("wb") as copy:
                shutil.copyfileobj(blob, copy)
        if (service.home / "logs").exists():
            shutil.copytree(service.home / "logs", target / "logs")
        for mirror in service.home.glob("mirrors/*.git"):
            upkeep.copy(mirror, target / "mirrors" / mirror.name)
    manifest = {"format": _FORMAT, "made_at": clock.now().isoformat(), "blobs": hashes}
    (target / _MANIFEST).write_text(json.dumps(manifest))  # Last, so it marks a whole backup.


def _dump_database(service: Service, path: Path) -> list[str]:
    with service.database.snapshot() as session, gzip.open(path, "wt", compresslevel=3) as lines:
        connection = session.connection()
        lines.writelines(f"{line}\n" for line in dump.dump(connection))
        return list(connection.scalars(select(StoredFile.sha256).distinct()))


def restore(service: Service, source: Path) -> None:
    """Into an empty database. It is filled last, so a restore that fails can be run again."""
    hashes = _read_manifest(source)
    if inspect(service.database.engine).get_table_names():
        raise SetupError("the database is not empty; restore into a new home or a new database")
    (service.home / INCOMING).mkdir(exist_ok=True)
    for sha256 in hashes:
        with tempfile.TemporaryDirectory(dir=service.home / INCOMING) as scratch:
            copy = Path(shutil.copy(source / "blobs" / sha256, scratch))
            with copy.open("rb") as blob:
                if hashlib.file_digest(blob, "sha256").hexdigest() != sha256:
                    raise SetupError(f"the backup is damaged: blobs/{sha256} has changed")
            service.blobs.put(sha256, copy)
    for folder in ("logs", "mirrors"):
        if (source / folder).exists():
            shutil.copytree(source / folder, service.home / folder, dirs_exist_ok=True)
    try:
        with service.database.write() as session, gzip.open(source / _DATABASE, "rt") as lines:
            dump.load(session.connection(), lines)
    except (EOFError, gzip.BadGzipFile, zlib.error, json.JSONDecodeError) as error:
        raise SetupError(f"the backup is damaged: {_DATABASE}: {error}") from None


def _read_manifest(source: Path) -> list[str]:
    try:
        manifest = json.loads((source / _MANIFEST).read_text())
    except (FileNotFoundError, ValueError):
        raise SetupError(f"{source} is not a finished backup: it has no {_MANIFEST}") from None
    if manifest["format"] > _FORMAT:
        raise SetupError(f"{source} was made by a newer kernelgate")
    return list(manifest["blobs"])
