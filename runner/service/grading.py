"""What the routes share: the server's settings and limits, the queue, the wait for verdicts, and the datasets."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from runner.api.lookup import TaskLookup
from runner.core.bounded_json import TooManyValues, parse_json
from runner.core.errors import InputError, RunnerError, SandboxError
from runner.core.records import Verdict
from runner.core.tasks import Limits
from runner.core.text import shorten
from runner.service.metrics import Metrics
from runner.service.scheduler import Scheduler, Work
from runner.suites import DATASETS, dataset_name, is_available

T = TypeVar("T")
# Up to this size, handing a request to a thread costs more than parsing it.
_SMALL_BODY_BYTES = 16_000
_LARGE_BODY_BYTES = 200_000
# Parsing takes up to 400 times a text's size in memory, so large bodies take turns. Others do not wait for them.
_MEDIUM_PARSER, _LARGE_PARSER = ThreadPoolExecutor(1, "parser"), ThreadPoolExecutor(1, "large-parser")
MB = 1 << 20
MAX_SAMPLE_LIMITS = Limits(steps=1_000_000_000, memory_mb=4096, cpu_seconds=120)
# Replies and tests are parsed in the server's own process, where a long parse would pause every request.
MAX_SOURCE_CHARACTERS = 1_000_000
MAX_TESTS = 10_000
# Of zlib, at its best.
MOST_EXPANSION = 1000


@dataclass(frozen=True, slots=True)
class Settings:
    """The options of `serve`. `dataset` is the one that a request means when it names none."""

    token: str | None = field(repr=False)
    dataset: str
    workers: int | None
    spare_workers: int | None
    ray: str | None
    max_body_bytes: int
    max_batch: int
    max_queue: int

    @property
    def max_held_bytes(self) -> int:
        """The bodies of all the requests in hand, together."""
        return 16 * self.max_body_bytes

    @property
    def max_decoded_bytes(self) -> int:
        """Compressed tests, once they are expanded."""
        return 4 * self.max_body_bytes


class Problem(BaseModel):
    detail: str


class FieldProblem(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class InvalidRequest(BaseModel):
    detail: str | list[FieldProblem]


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": InvalidRequest if status == 422 else Problem, "description": description}
    for status, description in {
        400: "The body cannot be read.",
        401: "The token is missing or wrong.",
        403: "The server has no token, and the request may come from a web page.",
        408: "The body did not arrive in time.",
        413: "The body, the batch or a sample is too large.",
        415: "The body is not declared as application/json.",
        422: "A field is wrong, or a task cannot be graded.",
        429: "The queue is full. Send the request again after Retry-After seconds.",
        500: "A bug in the server. No sample has a verdict.",
        503: "The sandbox or the cluster failed. No sample has a verdict.",
    }.items()
}


def json_answer(data: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, because a client's text can hold lone surrogates, which UTF-8 cannot.
    return Response(json.dumps(data, separators=(",", ":")), status, headers, "application/json")


def refusal(error: Any) -> Response:
    return json_answer({"detail": error.detail}, error.status_code, error.headers)


def queue_full(detail: str) -> HTTPException:
    return HTTPException(429, f"{detail} Send the request again shortly.", {"Retry-After": "1"})


class Datasets:
    """The published datasets and the server's own. A client can name no other, so it cannot make us read a file."""

    def __init__(self, default: str) -> None:
        self._lookups = {name: TaskLookup(name) for name in DATASETS}
        self._default = dataset_name(default) or ""
        if not self._default:
            own = TaskLookup(default)
            self._default = own.load().name
            self._lookups[self._default] = own
        elif is_available(self._default):
            self._lookups[self._default].load()

    async def open(self, given: str | None) -> tuple[str, TaskLookup]:
        """The dataset's usual name, and its tasks."""
        name = self._default if given is None else dataset_name(given) or given
        if name not in self._lookups:
            raise InputError(f"This server has no dataset {shorten(name, 80)!r}. It has {', '.join(self._lookups)}.")
        if not self._lookups[name].is_loaded:
            try:
                await asyncio.to_thread(self._lookups[name].load)
            except RunnerError as error:
                raise SandboxError(f"The server cannot read {name}: {error}") from None
        return name, self._lookups[name]


class Grading:
    def __init__(self, settings: Settings, scheduler: Scheduler, datasets: Datasets, metrics: Metrics) -> None:
        self.settings, self.scheduler, self.datasets, self.metrics = settings, scheduler, datasets, metrics
        self._queued = 0
        metrics.queued.set_function(lambda: self._queued)

    @contextmanager
    def place_in_queue(self, samples: int, *, may_refuse: bool) -> Iterator[None]:
        if may_refuse and self._queued + samples > self.settings.max_queue:
            raise queue_full(f"The queue is full: it holds at most {self.settings.max_queue:,} samples.")
        self._queued += samples
        try:
            yield
        finally:
            self._queued -= samples

    async def grade(self, request: Request, samples: Sequence[Work]) -> list[Verdict | InputError]:
        """An InputError stands for a task that proved broken. A fault of ours is raised."""
        cast(BoundedRequest, request).forget_json()
        grading = asyncio.ensure_future(self.scheduler.grade(samples))
        # The body has been read, so the next message says that the client has gone.
        hang_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((grading, hang_up), return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            was_unfinished = grading.cancel()
        if was_unfinished:
            raise HTTPException(499, "The client closed the connection.")
        outcomes = []
        for outcome in grading.result():
            if not isinstance(outcome, Verdict | InputError):
                raise outcome
            outcomes.append(outcome)
        for outcome in outcomes:
            if isinstance(outcome, Verdict):
                self.metrics.verdicts.labels(outcome.status).inc()
        return outcomes


async def prepare(size: int, parse: Callable[[], T]) -> T:
    """Call `parse`, which reads `size` bytes, in a thread if that could keep other requests waiting."""
    if size < _SMALL_BODY_BYTES:
        return parse()
    return await asyncio.wrap_future((_MEDIUM_PARSER if size < _LARGE_BODY_BYTES else _LARGE_PARSER).submit(parse))


class BoundedRequest(Request):
    """Parsed JSON can take ten times the body's size, so only one large request at a time holds any."""

    _large_turn = asyncio.Lock()
    _has_turn = False

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            body = await self.body()
            if len(body) >= _LARGE_BODY_BYTES:
                self._has_turn = await self._large_turn.acquire()
            try:
                self._json = await prepare(
                    len(body), lambda: parse_json(body.decode(json.detect_encoding(body), "surrogatepass"))
                )
            except TooManyValues as error:
                raise HTTPException(413, str(error)) from None
        return self._json

    def forget_json(self) -> None:
        if self._has_turn:
            self._has_turn = False
            if isinstance(parsed := getattr(self, "_json", None), dict | list):
                parsed.clear()
            self._large_turn.release()


class BoundedRoute(APIRoute):
    """A route whose body is parsed in bounded memory."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_bounded(request: Request) -> Response:
            bounded = BoundedRequest(request.scope, request.receive)
            try:
                return await handle(bounded)
            finally:
                bounded.forget_json()

        return handle_bounded


def check_source_length(characters: int, what: str) -> None:
    if characters > MAX_SOURCE_CHARACTERS:
        raise HTTPException(413, f"{what} may have {MAX_SOURCE_CHARACTERS:,} characters, and has {characters:,}.")
