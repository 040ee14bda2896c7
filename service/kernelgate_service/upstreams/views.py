"""A run's pins, as checks, the API and the dashboard show them."""

from collections.abc import Iterable

from pydantic import BaseModel

from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.tables import Job


class InputView(BaseModel):
    name: str
    repository: str | None
    ref: str | None
    job: str | None
    package: str | None
    commit: str | None  # These three are null until it is pinned.
    version: str | None
    attempt_id: int | None  # The one that made a build.
    pulls: list[int]  # The upstream's pull requests that are merged into it.


def pins_of(jobs: Iterable[Job]) -> list[Input]:
    inputs = [each for job in jobs if "inputs" in job.spec for each in job.plan.inputs]
    by_name = {each.name: each for each in sorted(inputs, key=lambda each: each.is_pinned)}
    return [by_name[name] for name in sorted(by_name)]


def input_views(jobs: Iterable[Job]) -> list[InputView]:
    return [
        InputView(
            **pin.model_dump(include=set(InputView.model_fields) - {"version"}),
            commit=None if pin.package else pin.pinned,
            version=pin.pinned if pin.package else None,
        )
        for pin in pins_of(jobs)
    ]


def described(pin: Input) -> str:
    if pin.package:
        return f"{pin.package} {pin.pinned}"
    made_by = f"{pin.job} of " if pin.job else ""
    pulls = f", with {', '.join(f'#{number}' for number in pin.pulls)}" if pin.pulls else ""
    return f"{made_by}{pin.repository} at {pin.pinned}{pulls}"
