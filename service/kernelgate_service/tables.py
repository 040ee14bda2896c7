"""Every table. A foreign key resolves only once the table that it names has been imported."""

# ruff: noqa: F401
import kernelgate_service.access.tables
import kernelgate_service.audit.tables
import kernelgate_service.bisection.tables
import kernelgate_service.expectations.tables
import kernelgate_service.flaky.tables
import kernelgate_service.fleet.tables
import kernelgate_service.gates.tables
import kernelgate_service.github.tables
import kernelgate_service.repositories.tables
import kernelgate_service.results.tables
import kernelgate_service.runs.tables
import kernelgate_service.storage.tables
import kernelgate_service.verdicts.tables
from kernelgate_service.database.base import Base

METADATA = Base.metadata
