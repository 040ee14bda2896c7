"""Runs a collective in one process for each card, and starts them all again if one is lost."""

import contextlib
import socket
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from kernelgate_conformance.device import ranks
from kernelgate_conformance.device.messages import LEFT_UNUSABLE, Request, Response
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.session import Session


class Ranks:
    """`session` is the run's own. It says what the device has, and takes no part."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._members: list[Session] = []
        self._held = contextlib.ExitStack()
        #: Why that many ranks could not meet. Each try may take minutes, so there is one.
        self._unable: dict[int, Response] = {}

    def close(self) -> None:
        self._held.close()
        self._members = []

    def answer(self, request: Request) -> Response:
        """The outputs of each rank in turn, or the first thing that went wrong."""
        count = len(request.args[0])
        if problem := self._lacking(request.op, count) or self._assemble(count):
            return problem

        def run(rank: int) -> Response:
            before = [([args[0][rank]], attrs) for args, attrs, *_ in request.before]
            own = replace(request, args=[request.args[0][rank]], before=before)
            own.memory *= count
            (response,) = self._members[rank].run([own])
            return response

        responses = self._at_once(run)
        if responses[0].status != "ok":
            return responses[0]
        return _joined(responses)

    def _lacking(self, op: str, count: int) -> Response | None:
        backend, cards = self._session.backend, self._session.call(ranks.cards_for, op)
        if not cards:
            return Response("unsupported", f"this backend has no call for {op}")
        if ":" in backend.device:
            return Response("unsupported", f"needs {count} cards, and {backend.name} names one")
        if cards < count:
            return Response("unsupported", f"needs {count} cards, and this run has {cards}")
        return None

    def _assemble(self, count: int) -> Response | None:
        if len(self._members) == count or count in self._unable:
            return self._unable.get(count)
        self.close()
        self._session.companions.callback(self.close)
        backend, port = self._session.backend, _free_port()
        folder = self._held.enter_context(tempfile.TemporaryDirectory())
        for rank in range(count):
            device = "cpu" if backend.device == "cpu" else f"{backend.device}:{rank}"
            member = Session(replace(backend, device=device, traced=False), self._session.timeout)
            self._members.append(self._held.enter_context(member))

        def join(rank: int) -> Response:
            self._members[rank].call(ranks.join, rank, count, folder, port)
            return Response("ok")

        if (first := self._at_once(join)[0]).status != "ok":
            self.close()
            self._unable[count] = replace(
                first, message=f"the ranks could not meet: {first.message}"
            )
        return self._unable.get(count)

    def _at_once(self, work: Callable[[int], Response]) -> list[Response]:
        """Each rank's response, or only one that says what went wrong.

        A rank that dies or hangs takes the others with it, since they would wait for it.
        """
        found: dict[int, Response] = {}
        lost = False
        with ThreadPoolExecutor(len(self._members)) as pool:
            futures = {pool.submit(work, rank): rank for rank in range(len(self._members))}
            try:
                for future in as_completed(futures):
                    try:
                        response = future.result()
                    except SuiteError as error:
                        response = Response("crashed", str(error))
                    found[futures[future]] = response
                    ended = response.status in ("crashed", "timeout")
                    lost = lost or ended
                    if ended and not _may_be_a_victim(response):
                        break
            finally:
                for member in self._members if len(found) < len(futures) else ():
                    member.interrupt()
        # Ranks that all refuse a call are still in step.
        if lost or len({response.status for response in found.values()}) > 1:
            self.close()
        wrong = [(rank, x) for rank, x in found.items() if x.status != "ok"]
        if not wrong:
            return [found[rank] for rank in sorted(found)]
        rank, response = min(
            wrong,
            key=lambda x: (
                x[1].status != "crashed",
                _may_be_a_victim(x[1]),
                x[1].status != "raised",
            ),
        )
        said = (
            response.message
            if response.status == "unsupported"
            else f"{response.message} (rank {rank})"
        )
        return [replace(response, message=said)]


def _may_be_a_victim(response: Response) -> bool:
    """A rank whose peer has died may answer before that death is seen."""
    return response.message.startswith(LEFT_UNUSABLE)


def _joined(responses: Sequence[Response]) -> Response:
    differing = next((each for each in responses if each.again is not None), None)
    again = [x for each in responses for x in each.again or each.outputs]
    return Response(
        "ok",
        outputs=[x for each in responses for x in each.outputs],
        again=again if differing else None,
        form=(differing or responses[0]).form,
        overwritten=next((each.overwritten for each in responses if each.overwritten), None),
    )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
