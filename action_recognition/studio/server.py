"""Serves the page, and one WebSocket for each open copy of it."""

import asyncio
import errno
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from aiohttp import WSMsgType, web

from action_recognition.base.errors import InputError
from action_recognition.studio.console import Console
from action_recognition.studio.guard import refusal
from action_recognition.studio.orders import MAX_BYTES
from action_recognition.studio.pages import Page

STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by another studio. Give another --port, or "
                "--port 0 for any free one."
            ) from None
        raise InputError(
            f"The studio cannot listen on {host}, port {port}: {error.strerror}. Give an address "
            "of this computer as --host, and a --port above 1023."
        ) from None


def address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


async def serve(
    console: Console, listener: socket.socket, host: str, on_ready: Callable[[], None]
) -> None:
    """Until Ctrl-C or SIGTERM. `host` is what the user asked to listen on."""
    site = Site(console, host)
    runner = web.AppRunner(site.application(), access_log=None)
    running = asyncio.create_task(console.run())
    loop = asyncio.get_running_loop()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(running.cancel))
    try:
        await runner.setup()
        await web.SockSite(runner, listener).start()
        on_ready()
        with suppress(asyncio.CancelledError):
            await running
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        site.hang_up()
        await runner.cleanup()


class Site:
    def __init__(self, console: Console, host: str) -> None:
        self._console, self._host = console, host
        self._connections: set[asyncio.Transport] = set()
        # Read by name, since aiohttp's static routes refuse the links of a symlinked install.
        self._files = {file.name: file for file in STATIC.iterdir() if file.suffix in _TYPES}

    def application(self) -> web.Application:
        @web.middleware
        async def guard(
            request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
        ) -> web.StreamResponse:
            headers = request.headers
            if reason := refusal(self._host, headers.get("Host", ""), headers.get("Origin")):
                raise web.HTTPForbidden(text=reason)
            return await handler(request)

        application = web.Application(middlewares=[guard], client_max_size=MAX_BYTES)
        application.router.add_get("/socket", self._converse)
        application.router.add_get("/{name:[^/]*}", self._file)
        return application

    def hang_up(self) -> None:
        """A polite close would wait for pages that may never answer."""
        for connection in self._connections:
            connection.abort()

    async def _file(self, request: web.Request) -> web.Response:
        file = self._files.get(request.match_info["name"] or "index.html")
        if not file:
            raise web.HTTPNotFound
        kind = _TYPES[file.suffix]
        return web.Response(
            body=file.read_bytes(), content_type=kind, charset="utf-8", headers=_HEADERS
        )

    async def _converse(self, request: web.Request) -> web.WebSocketResponse:
        websocket = web.WebSocketResponse(max_msg_size=MAX_BYTES, heartbeat=30, compress=False)
        await websocket.prepare(request)
        if not (connection := request.transport):
            return websocket
        page = Page()
        self._connections.add(connection)
        self._console.join(page)
        sending = asyncio.create_task(_send(page, websocket))
        try:
            async for message in websocket:
                if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    await self._console.obey(page, message.data)
        finally:
            sending.cancel()
            self._console.leave(page)
            self._connections.discard(connection)
        return websocket


async def _send(page: Page, websocket: web.WebSocketResponse) -> None:
    with suppress(ConnectionError):
        while batch := await page.next_batch():
            await websocket.send_str(batch)
        await websocket.close()
