"""What a job or a probe inherits from the worker: only what is listed."""

import os
import site
import sys
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from kernelgate_workers.config import JobSettings, Source
from kernelgate_workers.errors import Infrastructure
from kernelgate_workers.protocol.messages import Assignment
from kernelgate_workers.protocol.settings_files import Unreadable, read_text

SECRET_PREFIX = "KERNELGATE_SECRET_"
_ALLOWED = (
    *("PATH", "LD_LIBRARY_PATH", "DYLD_*", "PYTHONPATH", "DEVELOPER_DIR", "SDKROOT"),
    *("LANG", "LC_*", "TZ", "USER", "LOGNAME", "OMP_NUM_THREADS", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)


def inherited(patterns: Collection[str]) -> dict[str, str]:
    # The worker's own settings may hold its secrets, so not even `*` passes them.
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, p) for p in patterns) and not name.startswith("KERNELGATE_")
    }


def base_environment(settings: JobSettings) -> dict[str, str]:
    env = inherited([*_ALLOWED, *settings.pass_env])
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env.get('PATH', os.defpath)}"
    if site.ENABLE_USER_SITE:  # A job's home is another, and `pip install --user` put files here.
        env["PYTHONUSERBASE"] = site.getuserbase()
    return env


def look_up_secrets(job: Assignment, settings: JobSettings) -> dict[str, str]:
    """Leaves out those that are not for this event, branch or tag."""
    found = {}
    for name in job.secrets:
        secret = settings.secrets.get(name)
        if secret and not secret.serves(job.repository):
            raise Infrastructure(f"This worker's secret {name} is not for {job.repository}.")
        if secret is None or secret.allows(job.occasion):
            found[name] = read_secret(name, secret)
    return found


def read_secret(name: str, source: Source | None) -> str:
    if source and source.file:
        try:
            return read_text(source.file).removesuffix("\n")
        except Unreadable as error:
            raise Infrastructure(f"This worker cannot read its secret {name}: {error}") from None
    value = os.environ.get(source.env if source and source.env else SECRET_PREFIX + name)
    if value is None:
        raise Infrastructure(f"This worker has no secret named {name}.")
    return value
