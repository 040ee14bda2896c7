"""Asking the service what a job ran, and for the files that it got from upstream builds."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from kernelgate_cli.connecting import api_client
from kernelgate_cli.errors import CannotRun
from kernelgate_service.web.api.reproduction_format import Download, Reproduction
from kernelgate_workers import disk

_ADDRESS = re.compile(r"(https?://[^?#]+?)/jobs/(\d{1,18})(?:[/?#].*)?")


@dataclass(frozen=True)
class RemoteJob:
    api: httpx.Client
    id: int

    def reproduction(self, case: str | None) -> Reproduction:
        query = {} if case is None else {"name": case}
        answer = self._checked(self.api.get(f"jobs/{self.id}/reproduction", params=query))
        try:
            return Reproduction.model_validate_json(answer.content)
        except ValueError:
            raise CannotRun(f"{answer.url} did not describe a job") from None

    def download(self, file: Download, workspace: Path) -> None:
        target = disk.make_parents(workspace, file.path)
        disk.remove(target)
        if file.link is not None:
            target.symlink_to(file.link)
            return
        address = f"attempts/{file.attempt_id}/artifacts/{quote(file.stored_path)}"
        with self.api.stream("GET", address) as answer, target.open("w+b") as out:
            out.writelines(self._checked(answer).iter_bytes())
            out.seek(0)
            if hashlib.file_digest(out, "sha256").hexdigest() != file.sha256:
                raise CannotRun(f"{file.path} does not match its checksum")
        target.chmod(0o755 if file.executable else 0o644)

    def _checked(self, answer: httpx.Response) -> httpx.Response:
        if answer.is_success:
            return answer
        answer.read()
        try:
            said = str(answer.json()["detail"])
        except (ValueError, KeyError, TypeError):
            raise CannotRun(f"{answer.url} answered {answer.status_code}") from None
        if "Authorization" not in self.api.headers and re.search("private|may not see", said):
            site = str(self.api.base_url).removesuffix("/api/v1/")
            said += f" Add --token-file, with a token from {site}/account."
        raise CannotRun(said)


@contextmanager
def remote_job(address: str, token: str | None) -> Iterator[RemoteJob]:
    found = _ADDRESS.fullmatch(address)
    if not found:
        raise CannotRun("--job takes the address of a job's page, such as https://HOST/jobs/12")
    with api_client(found[1], token) as api:
        try:
            yield RemoteJob(api, int(found[2]))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise CannotRun(f"no kernelgate answers at {found[1]}: {error}") from None
