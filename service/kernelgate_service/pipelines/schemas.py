"""The JSON Schemas of the two files that people write, for editors and other tools."""

from typing import Any, Literal

from kernelgate_service.core.settings import FILE_NAME as SETTINGS_FILE_NAME
from kernelgate_service.core.settings import Settings
from kernelgate_service.pipelines.language import FILE_NAME, MainFile

Kind = Literal["pipeline", "configuration"]


def json_schema(kind: Kind) -> dict[str, Any]:
    model, title = (MainFile, FILE_NAME) if kind == "pipeline" else (Settings, SETTINGS_FILE_NAME)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **model.model_json_schema(), "title": title}
