"""Ratios beside their targets. A benchmark that misses one exits 1."""

import os
from typing import Self

import click


class Targets:
    def __enter__(self) -> Self:
        self._missed: list[str] = []
        click.echo(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._missed and not error:
            raise click.ClickException(f"missed: {'; '.join(self._missed)}")

    def at_least(self, what: str, ratio: float, target: float) -> None:
        self._note(what, ratio, f"at least {target:.3g}", ratio >= target)

    def at_most(self, what: str, ratio: float, target: float) -> None:
        self._note(what, ratio, f"at most {target:.3g}", ratio <= target)

    def _note(self, what: str, ratio: float, target: str, met: bool) -> None:
        click.echo(f"{what}: {ratio:.2f} (target: {target}){'' if met else ', missed'}")
        self._missed += [what] * (not met)
