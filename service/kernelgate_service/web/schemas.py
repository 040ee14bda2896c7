"""Publishing the JSON Schemas."""

from typing import Any

from fastapi import APIRouter

from kernelgate_service.pipelines.schemas import Kind, json_schema

router = APIRouter()


@router.get("/schemas/{kind}.json", tags=["schemas"])
def schema(kind: Kind) -> dict[str, Any]:
    """The JSON Schema of `.kernelgate.yml` or of `kernelgate.toml`."""
    return json_schema(kind)
