import asyncio

from kernelgate_service.core.batching import Batched


def test_each_gets_its_own_answer_and_a_failed_batch_fails_no_later_one():
    batches = []

    def invert(scale, numbers):
        batches.append(len(numbers))
        return [scale / number for number in numbers]

    async def ask():
        batched = Batched(invert, 0.01)
        gone, *asked = (asyncio.create_task(batched.ask(1, n)) for n in range(1, 252))
        await asyncio.sleep(0)
        gone.cancel()
        assert await asyncio.gather(*asked) == [1 / n for n in range(2, 252)]
        failed = await asyncio.gather(batched.ask(1, 0), batched.ask(1, 1), return_exceptions=True)
        assert [type(each) for each in failed] == [ZeroDivisionError] * 2
        assert await asyncio.gather(batched.ask(1, 2), batched.ask(6, 2)) == [0.5, 3]

    asyncio.run(ask())
    assert batches == [200, 51, 2, 1, 1]
