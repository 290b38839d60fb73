import asyncio
import gc

from devenv.helper.relay import relay_to


def test_a_late_answer_arrives_although_garbage_was_collected_meanwhile():
    async def answer_late(reader, writer):
        question = await reader.read()
        gc.collect()
        writer.write(question.upper())
        writer.close()

    async def ask():
        async with await asyncio.start_server(answer_late, "127.0.0.1", 0) as server:
            relay = relay_to(*server.sockets[0].getsockname())
            async with await asyncio.start_server(relay, "127.0.0.1", 0) as entrance:
                reader, writer = await asyncio.open_connection(*entrance.sockets[0].getsockname())
                writer.write(b"hello")
                writer.write_eof()
                answer = await asyncio.wait_for(reader.read(), 30)
                writer.close()
                return answer

    assert asyncio.run(ask()) == b"HELLO"
