"""Whether a card is fit for work. Only a probe takes one out, never what a job printed."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from kernelgate_workers import processes
from kernelgate_workers.config import Config
from kernelgate_workers.devices import known_answers
from kernelgate_workers.devices.discovery import Card, list_cards
from kernelgate_workers.devices.probing import CannotProbe, Prober
from kernelgate_workers.errors import WorkerError
from kernelgate_workers.protocol.messages import Device

log = logging.getLogger(__name__)

Watch = Callable[[], None]


class Health:
    def __init__(
        self,
        card: Card,
        config: Config,
        versions: dict[str, str],
        changed: Callable[[], None],
        scratch: Path,
    ) -> None:
        self.card = card
        self.versions = dict(versions)
        self.problem = ""
        self.machine_problem = ""
        self._settings = config.probe
        self.mistake = ""  # Why the last probe could not run.
        self.opened = True  # False if the probe's framework found no such device.
        self._prober = Prober(config, scratch)
        self._changed = changed
        self._configured = set(config.versions)
        self._backend = config.probe.backend
        self._guesses = list(card.tool.backends) if card.tool else []

    def report(self) -> Device:
        problem = (self.machine_problem or self.problem)[:2000]
        return Device(id=self.card.id, model=self.card.model, healthy=not problem, problem=problem)

    def note_machine(self, problem: str) -> None:
        if problem != self.machine_problem:
            self.machine_problem = problem
            self._announce()

    def probe(self, watch: Watch = lambda: None) -> str:
        """What is wrong with the card, or nothing."""
        try:
            problem = self._unlisted() or self._own_command(watch) or self._wrong_answers(watch)
            self.mistake = ""
        except CannotProbe as error:
            if not self.mistake:
                log.warning(
                    "card %s is not probed, by a fault of the set-up: %s", self.card.id, error
                )
            problem, self.mistake = self.problem, str(error)
        was, self.problem = self.problem, problem
        if bool(problem) != bool(was):
            self._announce()
        return problem

    def _announce(self) -> None:
        if problem := self.report().problem:
            log.warning("card %s is out: %s", self.card.id, problem)
        else:
            log.info("card %s is back", self.card.id)
        self._changed()

    def _unlisted(self) -> str:
        if self.card.tool is None:
            return ""
        try:
            listing = list_cards(self.card.tool)
        except WorkerError as error:
            return str(error)
        self.versions = self.versions | {
            name: version
            for name, version in listing.versions.items()
            if name not in self._configured
        }
        gone = set(self.card.id.split(",")) - set(listing.models)
        return f"{self.card.tool.command[0]} no longer lists it" if gone else ""

    def _own_command(self, watch: Watch) -> str:
        if not self._settings.command:
            return ""
        return _complaint(*self._prober.run(self._settings.command, self.card, watch))

    def _wrong_answers(self, watch: Watch) -> str:
        if self._backend:
            code, printed = self._known_answers(self._backend, watch)
            if code == known_answers.NO_FRAMEWORK:
                raise CannotProbe(processes.last_line(printed))
            self.opened = code != known_answers.NO_SUCH_DEVICE
            return _complaint(code, printed)
        # With none configured, the first of the vendor's usual backends that opens is kept.
        while self._guesses:
            code, printed = self._known_answers(self._guesses[0], watch)
            guess = self._guesses.pop(0)
            if code not in (known_answers.NO_FRAMEWORK, known_answers.NO_SUCH_DEVICE):
                self._backend = guess
                return _complaint(code, printed)
            if not self._guesses:
                log.warning("card %s gets no known-answer probe: set probe.backend", self.card.id)
        return ""

    def _known_answers(self, backend: str, watch: Watch) -> tuple[int | None, str]:
        command = [self._prober.python, "-c", Path(known_answers.__file__).read_text(), backend]
        for card in self.card.id.split(","):
            code, printed = self._prober.run(command, self.card.named(card), watch)
            if code != 0:
                break
        marked = re.findall(rf"^{known_answers.VERSION_MARK} (\w+) (\S+)", printed, re.MULTILINE)
        self.versions = self.versions | dict(marked)
        return code, printed


def check_set_up(healths: Sequence[Health]) -> None:
    """After the first probes. Raises WorkerError where the fault is not some one card's."""
    advice = (
        "probe.python names the interpreter that has the framework, and probe.in_wrapper runs "
        "the probe where jobs run"
    )
    for health in healths:
        if health.mistake:
            raise WorkerError(f"the probe cannot run: {health.mistake}\n{advice}")
    if not any(health.opened for health in healths):
        raise WorkerError(f"the probe opens no card: {healths[0].problem}\n{advice}")


def _complaint(code: int | None, printed: str) -> str:
    return "" if code == 0 else processes.last_line(printed) or f"the probe exited with {code}"
