from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kernelgate_service.context import ServiceDep
from kernelgate_service.operations.metrics import FleetMetrics

router = APIRouter()


@router.get("/metrics", response_class=Response)
def metrics(service: ServiceDep) -> Response:
    """Counts by pool, for Prometheus. They name no repository, job or person."""
    return Response(generate_latest(FleetMetrics(service)), media_type=CONTENT_TYPE_LATEST)
