"""The worker's own log."""

import json
import logging
from datetime import UTC, datetime


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level = record.levelname.lower()
        message = super().format(record)
        return json.dumps({"time": time, "level": level, "logger": record.name, "message": message})


def configure(log_format: str, quiet: bool) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    if log_format == "json":
        logging.root.handlers[0].setFormatter(_Json())
    logging.getLogger("kernelgate_workers").setLevel(logging.WARNING if quiet else logging.INFO)
    for library in ("celery", "kombu"):  # The doorbell says in one line what they say in fifty.
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
