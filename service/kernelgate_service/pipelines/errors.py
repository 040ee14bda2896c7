"""What is wrong with a pipeline, and where."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

_MAX_SHOWN = 20


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.cause}"


class PipelineError(Exception):
    """Its text has one line for each problem."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        lines = [str(problem) for problem in self.problems[:_MAX_SHOWN]]
        if len(self.problems) > _MAX_SHOWN:
            lines.append(f"and {len(self.problems) - _MAX_SHOWN} more")
        super().__init__("\n".join(lines))


class MissingPipeline(PipelineError):
    """The commit has no pipeline file at all."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    spelt = {name.casefold(): name for name in known}
    word = word[:200].casefold()
    begun = [name for name in spelt if len(word) > 3 and name.startswith(word)]
    matches = begun if len(begun) == 1 else difflib.get_close_matches(word, spelt, n=1)
    return spelt[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str], noun: str) -> str:
    """The end of a sentence about an unknown `word`."""
    known = sorted(known)
    if match := nearest(word, known):
        return f"did you mean '{match}'?"
    return f"known {noun}: {', '.join(known[:30])}" if known else f"there are no {noun}"


class JobUnavailable(Exception):
    """Says why a job cannot run on a commit."""
