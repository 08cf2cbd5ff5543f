"""A TCP proxy on loopback, to the first of its targets that answers."""

import argparse
import asyncio
import contextlib
import math


class Proxy:
    def __init__(self, targets: list[int], budget: float) -> None:
        self.targets, self.budget = targets, budget

    async def pump(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(sink):
            while self.budget > 0 and (data := await source.read(65536)):
                self.budget -= len(data)
                sink.write(data)
                await sink.drain()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        for port in self.targets:
            with contextlib.suppress(OSError):
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(self.pump(reader, far_writer), self.pump(far_reader, writer))
                return
        writer.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("targets", type=int, nargs="+")
    parser.add_argument("--fail-after", type=float, default=math.inf, help="cut every connection after so many bytes")
    args = parser.parse_args()
    server = await asyncio.start_server(Proxy(args.targets, args.fail_after).serve, "127.0.0.1", args.port)
    await server.serve_forever()


asyncio.run(main())
