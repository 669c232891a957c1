"""Runs the studio as a user does, and talks to it as its page does."""

import asyncio
import json
import re
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

import aiohttp
import numpy as np

from support.commands import COMMAND

DEADLINE = 60.0
RATE = 20
START, LANDMARK = (0.2, 0.25), (0.45, 0.25)


class Studio(NamedTuple):
    url: str
    said: str  # on standard error, as it started


@contextmanager
def running_studio(folder, *arguments):
    """Ctrl-C ends it, which it must take quietly."""
    log = folder / "studio.log"
    command = [*COMMAND, "studio", "--port", "0", *map(str, arguments)]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=folder
        ) as process,
    ):
        try:
            url = re.search(r"http://\S+", process.stdout.readline())
            assert url, log.read_text()
            yield Studio(url.group(), log.read_text())
            process.send_signal(signal.SIGINT)
            assert process.wait(DEADLINE) == 0
            assert "Traceback" not in log.read_text()
        finally:
            process.kill()


def path_of(action, size=1.0):
    """The trajector's positions at `RATE`, from `START`, beside a still landmark."""
    share = np.linspace(0, 1, 25)
    if action == "jumps over":
        x, y = 0.5 * share, 0.17 * np.sin(np.pi * share)
    else:
        assert action == "pokes"
        x, y = 0.19 * np.sin(np.pi * share), 0 * share
    return (START + size * np.column_stack([x, y])).tolist()


def with_rests(path):
    return [path[0]] * (RATE // 2) + path + [path[-1]] * (2 * RATE)


class Client:
    def __init__(self, socket):
        self.socket = socket
        self._unread = []

    async def send(self, do, **fields):
        await self.socket.send_json({"do": do, **fields})

    async def expect(self, kind, condition=lambda _: True):
        """The next such message. Earlier ones of its kind are passed over."""
        while True:
            for message in [x for x in self._unread if x["type"] == kind]:
                self._unread.remove(message)
                if condition(message):
                    return message
            self._unread += json.loads(await self.socket.receive_str())

    async def notice(self):
        return (await self.expect("notice", lambda x: x["text"]))["text"]

    async def action(self):
        return (await self.expect("action", lambda x: x["final"]))["label"]

    async def library(self, *labels):
        """Waits until the demonstrations are of these labels, and returns them."""

        def matches(library):
            return sorted(x["label"] for x in library["demonstrations"]) == sorted(labels)

        return (await self.expect("library", matches))["demonstrations"]

    async def move(self, path):
        await self.send("take")
        await self.send("move", samples=[[n / RATE, *x, *LANDMARK] for n, x in enumerate(path)])

    async def perform(self, action, size=1.0):
        await self.move(with_rests(path_of(action, size)))


@asynccontextmanager
async def connected(studio):
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{studio.url}socket") as socket,
    ):
        yield Client(socket)


def converse(studio, script):
    """Run `script(client)` against the deadline."""

    async def run():
        async with connected(studio) as client:
            return await script(client)

    return asyncio.run(asyncio.wait_for(run(), DEADLINE))
