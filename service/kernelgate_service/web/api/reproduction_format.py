"""The answer that `kernelgate repro --job` reads. It imports little, to keep that quick."""

from pydantic import BaseModel

from kernelgate_workers.protocol.messages import Assignment, Commit, Upload


class Source(BaseModel):
    repository: str
    clone_url: str
    commit: Commit
    path: str  # In the workspace. Empty for the job's own repository.
    merges: list[tuple[Commit, Commit, Commit]]  # That only the service has: itself, base, head.


class Download(Upload):
    """A file of an upstream's build."""

    attempt_id: int
    stored_path: str


class Reproduction(BaseModel):
    sources: list[Source]
    downloads: list[Download]
    builds: list[Assignment]  # The jobs whose files it got, in an order in which they can run.
    job: Assignment
    scripted: bool  # The suite can write a script for the case. Otherwise the job runs it.
