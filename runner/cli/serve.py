"""`serve`: grade over HTTP."""

import argparse
import sys
from importlib.util import find_spec

from runner.core.addresses import read_token
from runner.core.errors import InputError
from runner.core.records import Environment
from runner.pipeline.run import NO_LANDLOCK
from runner.sandbox.launch import require_linux


def serve_command(args: argparse.Namespace) -> int:
    require_linux()
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise InputError("`serve` needs FastAPI and uvicorn. Run `pip install 'mbpp-runner[serve]'`, or use the image.")
    if args.ray and args.spare_workers:
        raise InputError("With --ray, the cluster does all the grading. Leave out --spare-workers.")
    from runner.service.grading import MB, Settings
    from runner.service.server import serve

    settings = Settings(
        token=read_token(),
        dataset=args.dataset,
        workers=args.workers,
        spare_workers=args.spare_workers,
        ray=args.ray,
        max_body_bytes=args.max_body_mb * MB,
        max_batch=args.max_batch,
        max_queue=args.max_queue,
    )
    serve(args.host, args.port, settings, _announce)
    return 0


def _announce(url: str, environment: Environment) -> None:
    if not environment.protections["landlock"]:
        print(f"Warning: {NO_LANDLOCK}", file=sys.stderr)
    print(f"Serving on {url}", flush=True)
