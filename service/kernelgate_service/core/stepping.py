"""For a chore that moves many separate things along."""

from collections.abc import Callable, Sequence

from kernelgate_service.context import Service


def step_each(service: Service, ids: Sequence[int], step: Callable[[Service, int], bool]) -> bool:
    """Whether any moved. One's trouble does not hold up the others."""
    moved, errors = False, []
    for each in ids:
        try:
            moved |= step(service, each)
        except Exception as error:
            errors.append(error)
    if errors and not moved:
        raise errors[0]
    return moved
