"""A job as a pipeline asks for it, with its matrix expanded. Stored with the run."""

from pydantic import BaseModel

from kernelgate_workers.protocol.messages import Cache, Conform


class Coverage(BaseModel):
    report: str  # lcov or Cobertura
    minimum: float = 80  # Percent of the changed lines.


class PlannedJob(BaseModel):
    name: str
    pool: str
    group: str | None = None
    family: str | None = None  # Its name in the pipeline, where a matrix or shards made several.
    needs: list[str] = []
    required: bool = True
    skippable: bool = True
    private: bool = False
    filtered: str | None = None  # Why it does not run this time.

    setup: str | None = None
    run: str | None = None
    conform: Conform | None = None
    env: dict[str, str] = {}
    secrets: list[str] = []
    caches: list[Cache] = []
    timeout_minutes: float = 60

    artifacts: list[str] = []
    junit: list[str] = []
    benchmark: str | None = None  # The file that `kernelgate bench` writes.
    coverage: Coverage | None = None
    # Changed files to the ops that they affect, for conformance jobs: path pattern -> op names.
    select: dict[str, list[str]] = {}
