"""The geometry of the plots. Templates draw it as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelgate_conformance.report import MAX_ULPS

Tick = tuple[float, str]

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 616, 16, 256
_INSET = 14
_UNMEASURED_ROW = 30
_LINEAR_DECADES = 4
_LEAST_TREND = 0.1


@dataclass(frozen=True)
class Sample:
    x: float
    y: float
    input: float
    error: float
    bound: float

    @property
    def unmeasured(self) -> bool:
        """Wrong, but by no number of ulps: a NaN, an infinity or the sign of a zero."""
        return self.error >= MAX_ULPS

    @property
    def beyond(self) -> bool:
        return self.error > self.bound


@dataclass(frozen=True)
class ErrorPlot:
    samples: list[Sample]
    bound: str  # SVG points.
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    logarithmic: bool
    left: float = _LEFT
    right: float = _RIGHT
    bottom: float = _BOTTOM


def error_plot(points: Sequence[Sequence[float]]) -> ErrorPlot:
    """From [input, error in ulps, bound in ulps] points, which may span all of float64."""
    ordered = sorted((float(x), max(0.0, error), max(0.0, bound)) for x, error, bound in points)
    inputs = [x for x, _, _ in ordered]
    decades = [math.log10(abs(x)) for x in inputs if x] or [0]
    logarithmic = max(decades) - min(decades) > _LINEAR_DECADES or max(map(abs, decades)) > 30
    warp, marks = _log_axis(decades) if logarithmic else _linear_axis(inputs[0], inputs[-1])
    across = _scale(warp(inputs[0]), warp(inputs[-1]), _LEFT + _INSET, _RIGHT - _INSET)
    sizes = [size for _, *both in ordered for size in both if size < MAX_ULPS]
    height = math.log10(1 + max([2.0, *sizes]))
    unmeasured = any(error >= MAX_ULPS for _, error, _ in ordered)
    top = _TOP + _UNMEASURED_ROW * unmeasured
    up = _scale(0, height, _BOTTOM, top)

    def y_of(ulps: float) -> float:
        return _TOP if ulps >= MAX_ULPS else up(math.log10(1 + ulps))

    bound = [(across(warp(x)), y_of(allowed)) for x, _, allowed in ordered]
    bound = [(_LEFT, bound[0][1]), *bound, (_RIGHT, bound[-1][1])]
    levels = [0.0, *(10.0**power for power in range(int(height) + 1))]
    y_ticks = [(y, _label(level)) for level in levels if (y := y_of(level)) >= top]
    x_ticks = [(across(warp(x)), _label(x)) for x in marks if inputs[0] <= x <= inputs[-1]]
    return ErrorPlot(
        samples=[Sample(across(warp(x)), y_of(e), x, e, b) for x, e, b in ordered],
        bound=" ".join(f"{x},{y}" for x, y in bound),
        x_ticks=_spaced(x_ticks, 64) or [(across(warp(inputs[0])), _label(inputs[0]))],
        y_ticks=_spaced(y_ticks, 30) + [(_TOP, "∞")] * unmeasured,
        logarithmic=logarithmic,
    )


def trend(values: Sequence[float], width: float, height: float) -> list[tuple[float, float]]:
    """A sparkline of shares, oldest first. A small change is drawn small."""
    across = _scale(0, len(values) - 1, 4, width - 4)
    slack = max(0, _LEAST_TREND - (max(values) - min(values))) / 2
    up = _scale(min(values) - slack, max(values) + slack, height - 4, 4)
    return [(across(number), up(value)) for number, value in enumerate(values)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    def place(value: float) -> float:
        return round(
            start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1
        )

    return place


def _log_axis(decades: Sequence[float]) -> tuple[Callable[[float], float], list[float]]:
    """Logarithmic on both sides of zero."""
    floor = math.floor(min(decades))

    def warp(x: float) -> float:
        return math.copysign(math.log10(abs(x)) - floor + 1, x) if x else 0

    powers = [float(f"1e{power}") for power in range(floor, int(max(decades)) + 1)]
    return warp, [0.0, *(mark for power in powers for mark in (power, -power))]


def _linear_axis(low: float, high: float) -> tuple[Callable[[float], float], list[float]]:
    if low == high:
        return float, [low]
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= 7)
    return float, [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _spaced(ticks: Sequence[Tick], gap: float) -> list[Tick]:
    """Earlier ticks win the room."""
    kept: list[Tick] = []
    for tick in ticks:
        if all(abs(tick[0] - other[0]) >= gap for other in kept):
            kept.append(tick)
    return kept


def _label(value: float) -> str:
    return f"{value:.4g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
