"""The file that `kernelgate bench` writes, and what counts as a slowdown.

Imports only the standard library. A pull request's own code can write such a file, so reading
one checks every field.
"""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1
#: Fewer samples than this say nothing about the noise.
MIN_SAMPLES = 5
DEFAULT_THRESHOLD = 0.1


class TimingsError(ValueError):
    """The text is not a file of timings."""


@dataclass(slots=True)
class Timing:
    #: The id of the conformance case that was timed.
    id: str
    op: str
    dtype: str
    #: Seconds per call, one sample from each round.
    seconds: list[float]


@dataclass(slots=True)
class Timings:
    backend: str
    timings: list[Timing] = field(default_factory=list)
    #: A fixed piece of host work, timed in the same rounds, which shows a slower machine.
    control: list[float] = field(default_factory=list)
    #: Why each case that has no timing has none, by id.
    untimed: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    variant: str | None = None

    def write(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, **asdict(self)}) + "\n", encoding="utf-8")

    @classmethod
    def parse(cls, text: str | bytes) -> "Timings":
        try:
            data = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (ValueError, RecursionError) as error:
            raise TimingsError(f"not JSON: {error}") from None
        if not isinstance(data, dict) or data.get("format") != FORMAT or "timings" not in data:
            raise TimingsError(f'not a file of timings: it needs "format": {FORMAT} and "timings"')
        return cls(
            _field(data, "backend", str),
            [_timing(each) for each in _field(data, "timings", list)],
            _samples(data, "control") if data.get("control") else [],
            _texts(data, "untimed"),
            _texts(data, "versions"),
            _field(data, "variant", str) if data.get("variant") else None,
        )


@dataclass(frozen=True, slots=True)
class Change:
    """One case's timings in two runs. Times are medians, in seconds."""

    id: str
    op: str
    dtype: str
    before: float
    after: float
    #: The factor by which the medians could differ through noise alone; at least 1.
    noise: float
    #: "slower", "faster" or "same".
    verdict: str

    @property
    def ratio(self) -> float:
        return self.after / self.before

    def __str__(self) -> str:
        return (
            f"{self.id}: {self.before * 1e6:.4g} us to {self.after * 1e6:.4g} us,"
            f" {self.ratio:.2f} times (noise {self.noise:.2f})"
        )


def changes(base: Timings, head: Timings, threshold: float = DEFAULT_THRESHOLD) -> list[Change]:
    """The cases that both timed, most slowed first.

    A case is slower when the ratio of its medians passes `1 + threshold` times the noise. The
    noise is the distance from each median to the quartile that faces the other run, times any
    drift of the control in the same direction.
    """
    drift = 1.0
    if base.control and head.control:
        drift = statistics.median(head.control) / statistics.median(base.control)
    earlier = {timing.id: timing for timing in base.timings}
    found = []
    for timing in head.timings:
        if timing.id not in earlier:
            continue
        low, before, high = statistics.quantiles(earlier[timing.id].seconds)
        new_low, after, new_high = statistics.quantiles(timing.seconds)
        if after >= before:
            verdict, noise = "slower", high / before * after / new_low * max(drift, 1)
        else:
            verdict, noise = "faster", before / low * new_high / after * max(1 / drift, 1)
        if max(after / before, before / after) <= (1 + threshold) * noise:
            verdict = "same"
        found.append(Change(timing.id, timing.op, timing.dtype, before, after, noise, verdict))
    return sorted(found, key=lambda change: -change.ratio)


def _field(data: Any, name: str, wanted: type) -> Any:
    if not isinstance(data, dict) or not isinstance(data.get(name), wanted):
        raise TimingsError(f'"{name}" must be a {wanted.__name__}')
    return data[name]


def _texts(data: dict[str, Any], name: str) -> dict[str, str]:
    found = _field(data, name, dict) if data.get(name) else {}
    if not all(isinstance(each, str) for each in found.values()):
        raise TimingsError(f'the values of "{name}" must be strings')
    return found


def _samples(data: Any, name: str) -> list[float]:
    found = _field(data, name, list)
    if len(found) < MIN_SAMPLES or not all(
        type(each) in (int, float) and 1e-12 < each < 1e12 for each in found
    ):
        raise TimingsError(f'"{name}" must be at least {MIN_SAMPLES} positive numbers of seconds')
    return [float(each) for each in found]


def _timing(data: Any) -> Timing:
    name, op, dtype = (_field(data, key, str) for key in ("id", "op", "dtype"))
    return Timing(name, op, dtype, _samples(data, "seconds"))
