import asyncio
import contextvars

from oxynb.base import main_loop


def test_a_turn_bears_another_thread_adding_to_the_queue_and_keeps_the_order(monkeypatch):
    ran, is_entered = [], main_loop._is_entered

    async def cell():
        loop = asyncio.get_running_loop()

        def interrupted(context):  # as when another thread gets its turn just here
            loop.call_soon_threadsafe(ran.append, "late")
            return is_entered(context)

        monkeypatch.setattr(main_loop, "_is_entered", interrupted)
        kernel = contextvars.copy_context()
        loop.call_soon(ran.append, "held 1", context=kernel)
        loop.call_soon(ran.append, "free")
        loop.call_soon(ran.append, "held 2", context=kernel)
        kernel.run(main_loop.take_a_turn, loop)
        assert ran == ["free", "late", "late", "late"]
        await asyncio.sleep(0)

    asyncio.run(cell())
    assert ran[4:] == ["held 1", "held 2"]
