"""What a command is, and what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.gate.commands.parsing import command_key
from kernelgate_service.gate.permissions import AUTHOR, WRITE
from kernelgate_service.gate.skips import Aliases, no_such_job
from kernelgate_service.github import markup
from kernelgate_service.pipelines.patterns import named
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.tables import Job, Run


class Declined(Exception):
    """Undoes the command. The text is the reply, in Markdown."""


@dataclass(frozen=True)
class Call:
    service: Service
    session: Session  # A write session, with `run` locked.
    pull: PullRequest
    run: Run
    user: str
    argument: str  # As typed, but with single spaces.
    made_at: datetime

    @property
    def repository(self) -> str:
        return self.pull.repository

    @property
    def aliases(self) -> Aliases:
        return self.pull.inputs.aliases

    def names(self) -> list[str]:
        """The argument as names of jobs, groups or pools: one name, or several."""
        jobs = [job.plan for job in self.run.jobs]
        whole = self.argument.replace("`", "").strip("'\"“”.。!！ ")
        if named(whole, jobs, self.aliases):
            return [whole]
        words = whole.replace(",", " ").replace("，", " ").split() or [""]
        for word in words:
            if not named(word, jobs, self.aliases):
                raise Declined(f"{markup.code(word)} {no_such_job(word, jobs, self.aliases)}")
        return words

    def jobs(self) -> list[Job]:
        """`xpu build` is the jobs that are both; where there are none, it is those of either."""
        plans = [job.plan for job in self.run.jobs]
        picks = [set(named(name, plans, self.aliases)) for name in self.names()]
        listed = "," in self.argument or "，" in self.argument
        chosen = (not listed and set.intersection(*picks)) or set.union(*picks)
        return [job for job in self.run.jobs if job.name in chosen]


@dataclass(frozen=True)
class Command:
    name: str
    usage: str
    help: str
    handle: Callable[[Call], str | None]  # Returns a reply in Markdown, if one is called for.
    who: Sequence[str] = (AUTHOR, WRITE)  # Unless the repository's `allow` names this command.
    also: Sequence[str] = ()  # Other names for it.
    # It acts on the run that its writer saw, so it is dropped if it is heard only after a push.
    perishable: bool = False

    @property
    def keys(self) -> list[str]:
        return [command_key(name) for name in (self.name, *self.also)]
