"""Matching the names that people give to jobs."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from kernelgate_service.runs.planned import PlannedJob

ALL = "all"


def folded(text: str) -> str:
    """Without the differences that people do not mean: case, width, and the amount of space."""
    visible = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    return " ".join("".join(visible).casefold().split())


def name_key(name: str) -> str:
    """`API benchmark`, `api_benchmark` and `api-benchmark` are one name."""
    return " ".join(re.split(r"[\s_(),-]+", folded(name))).strip()


def selectors(jobs: Iterable[PlannedJob]) -> list[str]:
    """Every name that picks some of `jobs`."""
    names = (name for job in jobs for name in _names(job))
    return list(dict.fromkeys([*names, ALL]))


def named(
    name: str, jobs: Sequence[PlannedJob], aliases: Mapping[str, Sequence[str]] | None = None
) -> list[str]:
    """The jobs whose name, pool or group is `name`, or that an alias of that name lists."""
    key = name_key(name)
    keys = {key}
    for alias, targets in (aliases or {}).items():
        if name_key(alias) == key:
            keys.update(map(name_key, targets))
    return [job.name for job in jobs if ALL in keys or keys & set(map(name_key, _names(job)))]


def _names(job: PlannedJob) -> list[str]:
    return [name for name in (job.name, job.family, job.group, job.pool) if name]
