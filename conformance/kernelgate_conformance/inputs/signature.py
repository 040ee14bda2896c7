"""What an op says about its operands, so that the shared input classes can be derived for it."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

#: Takes the size of each dimension by name, with a small default. Returns a level of `shape`.
Form = Callable[..., Any]

#: The dimension along which results are independent, so that a large case can repeat a few rows.
ROWS = "rows"


def usual_sizes(form: Form) -> dict[str, int]:
    return {name: each.default for name, each in inspect.signature(form).parameters.items()}


class Signature:
    """Each other keyword names a form of the call. Its dimensions may have any sizes."""

    def __init__(
        self,
        *,
        grid: int = 0,
        axes: Mapping[str, Sequence[Any]] | None = None,
        models: Mapping[str, Mapping[str, int]] | None = None,
        deep_models: Mapping[str, Mapping[str, int]] | None = None,
        large: Mapping[str, Any] | None = None,
        costly: bool = False,
        longest: int = 4099,
        numbers: Sequence[str] = (),
        narrower: Sequence[str] = (),
        wider: Sequence[str] = (),
        lacks: Mapping[str, str] | None = None,
        **forms: Form,
    ) -> None:
        self.forms = {name.replace("_", "-"): form for name, form in forms.items()}
        #: Which of the op's grids builds the calls, and the only levels to take from some axes.
        self.grid, self.axes = grid, axes or {}
        #: Sizes of the first form in real models, by name; and those that take gigabytes.
        self.models, self.deep_models = models or {}, deep_models or {}
        #: The levels under which the rows are independent, where the first ones are not.
        self.large = large or {}
        #: Kernels take its rows one at a time, so most of its large cases wait for a deep run.
        self.costly = costly
        #: The most that a dimension may be, where the reference is slow along one.
        self.longest = longest
        #: Inputs that may be Python numbers, or 16-bit beside float32 data, or float32 beside 16.
        self.numbers, self.narrower, self.wider = numbers, narrower, wider
        #: Why a class does not apply: "empty-" or "one-" and a dimension or operand, or "large".
        self.lacks = lacks or {}

    def but(self, **changes: Any) -> "Signature":
        fields = dict(vars(self))
        return Signature(**{**fields.pop("forms"), **fields, **changes})

    @property
    def first(self) -> Form:
        return next(iter(self.forms.values()))

    def thin_shapes(self) -> dict[str, Any]:
        """Each form with each dimension empty, with each of size 1, and with all of size 1.

        Later forms also come at their usual sizes, which the op's own shapes may lack.
        """
        found: dict[str, Any] = {}
        for label, shape in self._thin():
            if repr(shape) not in map(repr, found.values()):
                found[label] = shape
        return found

    def _thin(self) -> Iterator[tuple[str, Any]]:
        for name, form in self.forms.items():
            sizes = usual_sizes(form)
            for word, size in (("empty", 0), ("one", 1)):
                for each in sizes:
                    if f"{word}-{each}" not in self.lacks:
                        yield f"{name}-{word}-{each}", form(**{each: size})
            ones = {each: 1 for each in sizes if f"one-{each}" not in self.lacks}
            yield f"{name}-one", form(**ones)
            if form is not self.first:
                yield f"{name}-usual", form()
