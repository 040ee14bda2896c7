"""Every table. A foreign key resolves only once the table that it names has been imported."""

# ruff: noqa: F401
import kernelgate_service.core.tables
import kernelgate_service.gate.tables
import kernelgate_service.gate.vendor_webhooks.tables
import kernelgate_service.github.tables
import kernelgate_service.repositories.tables
import kernelgate_service.results.tables
import kernelgate_service.runs.fleet.tables
import kernelgate_service.runs.tables
import kernelgate_service.verdicts.bisection.tables
import kernelgate_service.verdicts.flaky.tables
import kernelgate_service.verdicts.tables
import kernelgate_service.web.access.tables
from kernelgate_service.core.database.base import Base

METADATA = Base.metadata
