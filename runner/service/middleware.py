"""What every caller passes before a request is parsed: who may call, how long they may take, and how much they send."""

import asyncio
import base64
import ctypes
import gc
import hmac
import os
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from runner.core.addresses import TOKEN_VARIABLE, is_private_to_this_machine
from runner.service.grading import MB, Settings, queue_full, refusal
from runner.service.metrics import Metrics

_BODY_SECONDS = 60

Headers = dict[bytes, bytes]
HEAD_SECONDS = 10
_MAX_HEAD_BYTES = 64 << 10
# For workers that are replaced, datasets that are read, and connections that have been accepted but not yet counted.
_RESERVED_DESCRIPTORS = 64
_FEWEST_CONNECTIONS = 16
# Each holds a buffer, so there is a limit even where descriptors are plenty.
_MAX_STRANGERS = 2048


class Connections:
    """Connecting needs no token, so some are closed to make room, oldest first. A stranger has had no POST accepted."""

    def __init__(self) -> None:
        # Each connection takes a descriptor, and many trainers keep a hundred connections each.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        free = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - len(os.listdir("/proc/self/fd"))
        self._room = max(_FEWEST_CONNECTIONS, free - _RESERVED_DESCRIPTORS)
        self.strangers: dict[Connection, None] = {}
        self.idle: dict[Connection, None] = {}
        self.busy: set[Connection] = set()

    def admit(self, newcomer: "Connection") -> None:
        is_full = len(self.strangers) + len(self.idle) + len(self.busy) >= self._room
        if is_full or len(self.strangers) >= _MAX_STRANGERS:
            # The last few strangers may be honest clients whose first request is on its way.
            oldest_of = self.strangers if len(self.strangers) >= _FEWEST_CONNECTIONS // 2 else self.idle
            if oldest := next(iter(oldest_of), None):
                self.forget(oldest)
                oldest.transport.abort()
        self.strangers[newcomer] = None

    def forget(self, connection: "Connection") -> None:
        self.strangers.pop(connection, None)
        self.idle.pop(connection, None)
        self.busy.discard(connection)


class Connection(HttpToolsProtocol):
    """uvicorn's own waits for a request's headers for ever, however long they grow."""

    def __init__(self, everyone: Connections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._everyone = everyone
        self._head_deadline: asyncio.TimerHandle | None = None
        self._head_bytes = 0
        # Each request's scope gets a copy.
        self.app_state = {"connection": self}

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Keeps the connection open while a request from an accepted caller is in hand."""
        self._everyone.forget(self)
        self._everyone.busy.add(self)
        try:
            yield
        finally:
            self._everyone.forget(self)
            if not self.transport.is_closing():
                self._everyone.idle[self] = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._everyone.admit(self)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._everyone.forget(self)
        self._stop_expecting_head()
        self.app_state = {}
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_deadline and self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers may have {_MAX_HEAD_BYTES >> 10} KB.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._expect_head()

    def on_headers_complete(self) -> None:
        self._stop_expecting_head()
        super().on_headers_complete()

    def _expect_head(self) -> None:
        if self._head_deadline is None:
            self._head_bytes = 0
            self._head_deadline = self.loop.call_later(HEAD_SECONDS, self.transport.abort)

    def _stop_expecting_head(self) -> None:
        if self._head_deadline:
            self._head_deadline.cancel()
            self._head_deadline = None


class RequestChecks:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, headers = time.perf_counter(), 500, dict(scope["headers"])
        chunks: list[bytes] = []

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._check_caller(scope["path"], headers)
            if scope["method"] != "POST":
                return await self._app(scope, receive, note_status)
            await self._read_body(headers, receive, chunks)
            # In place, so that the body is held once.
            chunks[:] = [b"".join(chunks)]
            with scope["state"]["connection"].serving():
                await self._app(scope, _replay(chunks[0], receive), note_status)
        except HTTPException as error:
            await refusal(error)(scope, receive, note_status)
        except asyncio.CancelledError:
            # Only a second Ctrl-C cancels a request.
            await refusal(HTTPException(503, "The server was stopped."))(scope, receive, note_status)
        finally:
            self._held_bytes -= (size := sum(map(len, chunks)))
            if size > MB:
                asyncio.get_running_loop().call_soon(_give_memory_back)
            self._metrics.count_request(scope["path"], status, time.perf_counter() - began)

    def _check_caller(self, path: str, headers: Headers) -> None:
        token = self._settings.token
        if token is None and _may_come_from_a_web_page(headers):
            raise HTTPException(
                403,
                "A server with no token answers no web page, and only to the names localhost, 127.0.0.1 and [::1]. "
                f"Start it with {TOKEN_VARIABLE} set.",
            )
        if token and path != "/health" and not hmac.compare_digest(_token_in(headers), token.encode()):
            detail = "Send the server's token as a bearer token, or as the password of Basic authentication."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    async def _read_body(self, headers: Headers, receive: Receive, chunks: list[bytes]) -> None:
        """Appends to `chunks`, whose bytes count as held until the request is answered."""
        # A page can send this type to another site only after asking leave, which this server never gives.
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        self._check_size(int(headers.get(b"content-length", 0)))
        size, message = 0, {"more_body": True}
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while message.get("more_body"):
                    message = dict(await receive())
                    chunks.append(bytes(message.get("body", b"")))
                    size += len(chunks[-1])
                    self._held_bytes += len(chunks[-1])
                    self._check_size(size)
        except TimeoutError:
            raise HTTPException(408, f"The body did not arrive within {_BODY_SECONDS} seconds.") from None

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body_bytes:
            limit = self._settings.max_body_bytes // MB
            raise HTTPException(413, f"A body may have {limit} MB. Send less at once, or raise --max-body-mb.")
        if self._held_bytes > self._settings.max_held_bytes:
            raise queue_full(f"The requests in hand already take {self._settings.max_held_bytes // MB} MB.")


def _give_memory_back() -> None:
    """An error's traceback holds its request in a cycle, and glibc keeps what is freed for the thread that had it."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _may_come_from_a_web_page(headers: Headers) -> bool:
    """Browsers mark what a page sends. A page whose own name resolves to 127.0.0.1 (DNS rebinding) shows in Host."""
    if b"origin" in headers or headers.get(b"sec-fetch-site", b"none") != b"none":
        return True
    return not _names_loopback(headers.get(b"host", b"localhost"))


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return is_private_to_this_machine(urlsplit("//" + host_header.decode()).hostname or "")
    except ValueError:
        return False


def _token_in(headers: Headers) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""


def _replay(body: bytes, receive: Receive) -> Receive:
    """Gives the body again, and then whatever the connection says next."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
