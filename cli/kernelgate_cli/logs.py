"""The service's and workers' own logs: lines for a person, or JSON for a collector."""

import json
import logging
from datetime import UTC, datetime


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure(log_format: str, quiet: bool = False) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for part in ("kernelgate_service", "kernelgate_workers"):
        logging.getLogger(part).setLevel(logging.WARNING if quiet else logging.INFO)
    for library in ("celery", "kombu"):  # The worker says in one line what they say in fifty.
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
