"""Questions that come together are answered together, so that a busy process gets cheaper."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Context = TypeVar("Context")
Question = TypeVar("Question")
Answer = TypeVar("Answer")
_MOST = 200


class Batched(Generic[Context, Question, Answer]):
    """`answer` runs on a thread of its own, and gives one answer for each question, in order.

    A question that comes alone is answered at once. While they overlap, batches are
    `gather_seconds` apart.
    """

    def __init__(
        self, answer: Callable[[Context, list[Question]], Sequence[Answer]], gather_seconds: float
    ) -> None:
        self._answer, self._gather_seconds = answer, gather_seconds
        self._thread = ThreadPoolExecutor(1, answer.__name__)
        self._waiting: dict[object, list[tuple[Question, asyncio.Future[Answer]]]] = {}
        self._tasks: dict[object, asyncio.Task[None]] = {}

    async def ask(self, context: Context, question: Question) -> Answer:
        loop = asyncio.get_running_loop()
        key, future = (loop, context), loop.create_future()
        if key not in self._tasks:
            self._waiting[key] = []
            self._tasks[key] = loop.create_task(self._serve(loop, context))
        self._waiting[key].append((question, future))
        answer: Answer = await future
        return answer

    async def _serve(self, loop: asyncio.AbstractEventLoop, context: Context) -> None:
        waiting = self._waiting[loop, context]
        try:
            while batch := waiting[:_MOST]:
                del waiting[:_MOST]
                next_at, questions = loop.time() + self._gather_seconds, [q for q, _ in batch]
                work = loop.run_in_executor(self._thread, self._answer, context, questions)
                await asyncio.wait([work])
                overlapping = len(batch) > 1 or bool(waiting)
                for place, (_, future) in enumerate(batch):
                    if future.cancelled():
                        continue
                    if error := work.exception():
                        future.set_exception(error)
                    else:
                        future.set_result(work.result()[place])
                if overlapping and len(waiting) < _MOST:
                    await asyncio.sleep(next_at - loop.time())
        finally:
            del self._waiting[loop, context], self._tasks[loop, context]
