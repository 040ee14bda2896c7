"""Reading op timings, and comparing them with the base's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from kernelgate_service.results.cases import clean_name

MAX_BYTES = 32 * 2**20
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Timings = Mapping[str, Sequence[float]]  # By id: low, median and high.


class Unreadable(Exception):
    """Says what is wrong with a report, to follow its name."""


class _Timing(BaseModel):
    id: str
    seconds: Seconds
    low: Seconds | None = None
    high: Seconds | None = None


class _Report(BaseModel):
    format: Literal[1]
    timings: list[_Timing] = Field(min_length=1)


class Change(NamedTuple):
    ratio: float  # Of the medians: above 1 is slower.
    id: str


def read_timings(source: IO[bytes]) -> dict[str, list[float]]:
    raw = source.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise Unreadable(f"is larger than {MAX_BYTES:,} bytes")
    try:
        report = _Report.model_validate_json(raw.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise Unreadable(f"is not a benchmark report ({where}: {first['msg']})") from None
    return {
        clean_name(each.id): [each.low or each.seconds, each.seconds, each.high or each.seconds]
        for each in report.timings
    }


def fastest(rounds: Iterable[Timings]) -> Timings:
    """Noise only ever adds time, so each op's best round is its truest."""
    best: dict[str, Sequence[float]] = {}
    for timings in rounds:
        for name, timing in timings.items():
            if name not in best or timing[1] < best[name][1]:
                best[name] = timing
    return best


def slower(timings: Timings, than: Timings, margin: float) -> list[Change]:
    """By more than `margin`, and with intervals that do not overlap. The worst come first."""
    changes = [
        Change(median / other[1], name)
        for name, (low, median, _) in timings.items()
        if (other := than.get(name)) and median > other[1] * (1 + margin) and low > other[2]
    ]
    return sorted(changes, reverse=True)
