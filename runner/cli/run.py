"""`run` generates and grades as a spec says. `prompt` prints what it would send for one task. `init` writes a spec."""

import argparse
import shlex
import sys
from collections.abc import Iterable

from runner.cli.destination import Destination
from runner.cli.terminal import show_progress
from runner.container.inside import warn_unless_mounted
from runner.core.errors import InputError, raise_if_host_fault
from runner.core.tasks import Task
from runner.core.text import printable
from runner.pipeline import run as pipeline
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.requested import requested_run
from runner.pipeline.verify import checked_benchmark
from runner.spec.loading import load_specs
from runner.spec.model import Spec, api_of
from runner.suites.prompts import is_stripped

_STARTER = """\
# Run this with `mbpp-runner run FILE`. docs/spec.md lists every key.
dataset: mbpp             # or mbpp-plus, humaneval, humaneval-plus, demo, {path: tasks.jsonl}, or a list of them
limit: 20                 # the first 20 tasks; remove this line for a full run
samples: 1                # replies for each task
agent:
  endpoint: http://localhost:8000/v1
  model: my-model         # its name on that server
  # api_key_env: MY_KEY   # the variable that holds the key, never the key itself
  temperature: 0
  max_tokens: 1024        # a reasoning model needs many more
# expect: DIGEST          # exit 1 unless the run gives this digest; see docs/pinning.md
"""


def init_command(args: argparse.Namespace) -> int:
    try:
        args.file.parent.mkdir(parents=True, exist_ok=True)
        with args.file.open("x", encoding="utf-8") as file:
            file.write(_STARTER)
    except OSError as error:
        raise_if_host_fault(error)
        raise InputError(f"Cannot write {args.file}: {error.strerror}. Name a new file.") from None
    name = printable(shlex.quote(str(args.file)))
    print(f"Wrote {name}. Set its endpoint and model, then run: mbpp-runner run {name}")
    warn_unless_mounted(args.file.parent)
    return 0


def run_command(args: argparse.Namespace) -> int:
    run = requested_run(args)
    for note in run.notes:
        print(note, file=sys.stderr)
    options = pipeline.Options(
        args.workers, fresh=args.fresh, same_model=args.same_model, accept_refusals=args.accept_refusals
    )
    # Several datasets are read first, so that a mistake in the last one is found before any request.
    datasets = [
        checked_benchmark(stored).dataset if stored else Benchmark(spec).dataset if run.lists_datasets else None
        for spec, stored in zip(run.specs, run.tasks_from, strict=True)
    ]
    names = [dataset.name for dataset in datasets if dataset and run.lists_datasets]
    with Destination(args, run.expect, names) as destination:
        folders = destination.folders(run.specs[0].name, not_over=run.results)
        with show_progress() as progress:
            outcomes = [
                pipeline.run(spec, folder, options, progress, dataset=dataset)
                for spec, dataset, folder in zip(run.specs, datasets, folders, strict=True)
            ]
        return destination.finish(outcomes)


def prompt_command(args: argparse.Namespace) -> int:
    benchmark, task = _find_task(load_specs(args.spec, getattr(args, "set", None)).specs, args.task)
    prompt = benchmark.prompt(task)
    # Standard output holds the prompt and nothing else, to the byte.
    if prompt.system:
        print(f"System message: {printable(prompt.system)}", file=sys.stderr)
    if prompt.all_stop:
        print(f"Stop strings: {list(prompt.all_stop)!r}", file=sys.stderr)
    if is_stripped(benchmark.spec.prompt, task, api_of(benchmark.spec.agent)):
        print("White space is stripped from the prompt's end.", file=sys.stderr)
    text = printable(prompt.text.replace("\r\n", "\n")) if sys.stdout.isatty() else prompt.text
    sys.stdout.buffer.write(text.encode())
    return 0


def _find_task(specs: Iterable[Spec], wanted: str | None) -> tuple[Benchmark, Task]:
    """The task in the first of the spec's datasets that has it."""
    searched = []
    for benchmark in map(Benchmark, specs):
        ids = list(benchmark.tasks)
        task_id = ids[0] if wanted is None else benchmark.dataset.suite.parse_id(wanted)
        if task_id is not None and task_id in benchmark.tasks:
            return benchmark, benchmark.tasks[task_id]
        searched.append(f"{benchmark.name}, whose ids run from {ids[0]} to {ids[-1]}")
    raise InputError(
        f"Task {wanted} is not among the spec's tasks of {', or '.join(searched)}. "
        "Check the id, or the spec's split, limit and tasks."
    )
