"""Open the port and the workers, and serve until a signal says to stop."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, cast

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from runner.core.addresses import TOKEN_VARIABLE, is_private_to_this_machine
from runner.core.bounded_json import TooManyValues
from runner.core.errors import InputError, RunnerError
from runner.core.records import Environment
from runner.core.tasks import Limits
from runner.core.text import shorten
from runner.service.grade_route import add_grade_route
from runner.service.grading import PROBLEMS, BoundedRoute, Datasets, Grading, Settings, json_answer, refusal
from runner.service.metrics import Metrics
from runner.service.middleware import Connection, Connections, RequestChecks
from runner.service.open_instruct import add_open_instruct_routes
from runner.service.scheduler import Scheduler, trial_work
from runner.version import __version__
from runner.workers.local import LocalPool
from runner.workers.pools import Pool, open_checked_pool

_PROBLEMS_SHOWN = 10
_DETAIL_CHARACTERS = 1000
_SECURITY = {"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}}
_BACKLOG = 4096
# Closing a connection just as a client reuses it loses a request, which open-instruct would score as 0.
_KEEP_ALIVE_SECONDS = 24 * 3600
_FEWEST_SPARES = 4
_CLUSTER_DEPTH = 8

_log = logging.getLogger(__name__)


class Health(BaseModel):
    status: str


def build_app(grading: Grading) -> FastAPI:
    # FastAPI's pages of documentation are left out: they load scripts from other sites.
    app = FastAPI(
        title="mbpp-runner",
        version=__version__,
        description="Grades programs and raw replies in a sandbox.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.router.route_class = BoundedRoute
    add_grade_route(app, grading)
    add_open_instruct_routes(app, grading)

    @app.get("/health", response_model=Health, responses={status: PROBLEMS[status] for status in (403, 503)})
    async def health() -> Response:
        """Answers 200 while samples can be graded. It needs no token."""
        if not await grading.scheduler.can_grade():
            raise HTTPException(503, "Samples cannot be graded. The server's log says why.")
        return json_answer({"status": "healthy"})

    @app.get("/metrics", response_class=Response, responses={status: PROBLEMS[status] for status in (401, 403)})
    async def metrics() -> Response:
        """Counts and timings, in Prometheus's text format."""
        return Response(generate_latest(grading.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    for kind in (HTTPException, RequestValidationError, RunnerError, Exception):
        app.add_exception_handler(kind, _answer_to_failure)
    app.add_middleware(RequestChecks, settings=grading.settings, metrics=grading.metrics)
    if grading.settings.token:
        _describe_token(app.openapi())
    return app


async def _answer_to_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error)
    if isinstance(error, RequestValidationError):
        return json_answer({"detail": list(map(_brief, error.errors()[:_PROBLEMS_SHOWN]))}, 422)
    if isinstance(error, TooManyValues):
        return json_answer({"detail": str(error)}, 413)
    if isinstance(error, RunnerError):
        return json_answer(
            {"detail": shorten(str(error), _DETAIL_CHARACTERS)}, 422 if isinstance(error, InputError) else 503
        )
    return json_answer({"detail": "This is a bug in mbpp-runner. The server's log shows where; please report it."}, 500)


def _brief(problem: dict[str, Any]) -> dict[str, Any]:
    """Without the input, which FastAPI would repeat however large it is."""
    place = [shorten(part, 80) if isinstance(part, str) else part for part in problem["loc"]]
    return {"loc": place, "msg": shorten(problem["msg"], _DETAIL_CHARACTERS), "type": problem["type"]}


def _describe_token(description: dict[str, Any]) -> None:
    description["components"]["securitySchemes"] = _SECURITY
    description["security"] = [{name: []} for name in _SECURITY]
    description["paths"]["/health"]["get"]["security"] = []


def serve(host: str, port: int, settings: Settings, announce: Callable[[str, Environment], None]) -> None:
    """`announce` gets the server's URL, once it is ready."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port, settings))
        datasets, metrics = Datasets(settings.dataset), Metrics()
        main = stack.enter_context(closing(open_checked_pool(settings.workers, settings.ray, Limits())))
        spares = [stack.enter_context(closing(_open_spare())) for _ in range(_spare_count(settings, main))]
        # Waited for, or their start would compete with the first requests.
        trial = trial_work()
        for spare in spares:
            spare.submit(trial.task, trial.code, trial.limits).result()
        _log.info("%d workers and %d spares are ready", main.workers, len(spares))
        scheduler = Scheduler(main, spares, _open_spare, metrics, _CLUSTER_DEPTH if settings.ray else 1)
        config = uvicorn.Config(
            build_app(Grading(settings, scheduler, datasets, metrics)),
            lifespan="off",
            http=cast(Any, partial(Connection, Connections())),
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        server = uvicorn.Server(config)
        _tune_process()
        # uvicorn raises the signal again once it has stopped. With its own handler in place, the exit status is 0.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        announce(_url_of(listener), main.environment())

        async def run() -> None:
            try:
                await server.serve([listener])
            finally:
                await scheduler.close()

        # From here on, the scheduler closes the pools.
        stack.pop_all()
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(run())


def _listen(host: str, port: int, settings: Settings) -> socket.socket:
    try:
        # IPv4 first, which is what clients that name localhost can always reach.
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if settings.token is None and not is_private_to_this_machine(str(address[0])):
            raise InputError(
                f"Other machines could reach {host} and run code here, so the server needs a token. Set "
                f"{TOKEN_VARIABLE} (with docker run, add -e {TOKEN_VARIABLE}), or add --host 127.0.0.1."
            )
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port.") from None


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _spare_count(settings: Settings, main: Pool) -> int:
    if settings.ray:
        return 0
    return max(_FEWEST_SPARES, main.workers // 2) if settings.spare_workers is None else settings.spare_workers


def _open_spare() -> Pool:
    return LocalPool(1)


def _tune_process() -> None:
    # A thread that parses a large batch then lets the event loop run sooner.
    sys.setswitchinterval(0.001)
    # Clients' code is parsed here, and its warnings are of no use in the log.
    warnings.simplefilter("ignore", SyntaxWarning)
    gc.freeze()
