import asyncio
import contextlib
import gc
import os
import threading

import pytest

import freshwire as fw


def test_a_server_and_its_clients_share_one_loop(path):
    async def serve(listener):
        async with await listener.accept_async() as peer:
            async for command in peer:
                await command.reply_async(command.data.upper())

    async def main():
        async with fw.Listener("shout", network="127.0.0.1:0") as listener:
            server = asyncio.create_task(serve(listener))
            async with await fw.connect_async(listener.ticket, path=path) as channel:
                calls = [await channel.command_async(word, 60) for word in "abc"]
                assert await asyncio.gather(*calls) == [b"A", b"B", b"C"]
            await server

    asyncio.run(main())


def test_cancelled_receives_lose_nothing(open_pair):
    a, b = open_pair(max_events=4)
    sent = [b"%d" % number for number in range(500)]

    async def main():
        received, cancelled, turn = [], 0, 0
        while len(received) < len(sent):
            task, turn = asyncio.create_task(b.recv_async()), turn + 1
            for _ in range(turn % 4):
                await asyncio.sleep(0)
            cancelled += task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                received.append((await task).data)
        return received, cancelled

    threading.Thread(target=lambda: [a.send(data) for data in sent]).start()
    received, cancelled = asyncio.run(main())
    assert received == sent
    assert cancelled > 0


def test_a_cancelled_send_sends_nothing_and_frees_its_buffer(open_pair):
    a, b = open_pair(max_events=1)

    async def main():
        await a.send_async("first")
        data = bytearray(b"never")
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(a.send_async(data), 0.02)
        data.clear()
        last = asyncio.create_task(a.send_async("last"))
        assert [(await b.recv_async()).data for _ in range(2)] == [b"first", b"last"]
        await last

    asyncio.run(main())


def test_a_stale_notice_wakes_a_task_after_another_was_cancelled(pair):
    a, b = pair

    async def main():
        a.set("speed", "1", lifetime=0.3)
        message = await b.recv_async()
        if isinstance(message, fw.Stale):
            return message
        staying = asyncio.create_task(b.recv_async())
        await asyncio.sleep(0)
        with contextlib.suppress(fw.TimeoutError):
            return await b.recv_async(timeout=0.01)
        return await staying

    assert isinstance(asyncio.run(main()), fw.Stale)


def test_a_lossless_stream_paces_its_task(pair):
    async def produce():
        async with pair[0].open_stream("log", 8, lossless=True, depth=1) as writer:
            for time in range(20):
                await writer.send_async(bytes([time]), time)

    async def main():
        producer = asyncio.create_task(produce())
        times = [bytes(frame)[0] async for frame in await pair[1].recv_async()]
        await producer
        return times

    assert asyncio.run(main()) == list(range(20))


def test_loops_that_come_and_go_leave_no_descriptors(pair):
    def descriptors_after_a_loop():
        with contextlib.suppress(fw.TimeoutError):
            asyncio.run(pair[1].recv_async(timeout=0.001))
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    counts = [descriptors_after_a_loop() for _ in range(20)]
    assert counts[-1] < counts[0] + 10
