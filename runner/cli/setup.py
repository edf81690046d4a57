"""`data` gets datasets ready, or checks a user's. `doctor` tries the sandbox, and says what protects and is pinned."""

import argparse
import gzip
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from runner.cli.terminal import show_progress
from runner.container.inside import warn_unless_mounted
from runner.core.errors import InputError, SandboxError, raise_if_host_fault
from runner.core.records import SOLUTION_LIBRARIES, Environment
from runner.core.source import GraderId
from runner.core.tasks import Limits
from runner.core.text import counted, one_line
from runner.files.decoding import Place
from runner.files.storage import atomic_write, cache_folder
from runner.judges.choose import judge_for
from runner.suites import CATALOGUE, DATASETS, Dataset, fetch, is_available, load_dataset
from runner.suites.checking import unusable_task
from runner.suites.loading import read_file, task_records
from runner.suites.rows import FieldMap
from runner.workers.local import LocalPool
from runner.workers.pools import PROTECTION_TRIALS, failed_trials, grade_stream, prepare_expected, self_check
from runner.workers.worker import slowdown


def doctor_command(args: argparse.Namespace) -> int:
    with LocalPool(args.workers) as pool:
        self_check(pool, Limits())
        print("\n".join(_describe(pool.environment(), pool.workers)), "\nProtections, each tried", sep="\n")
        failed = failed_trials(pool)
        for name in PROTECTION_TRIALS:
            print(f"  FAILED  {name}: {failed[name]}" if name in failed else f"  ok      {name}")
        problems = list(failed)
        print("\nReferences", flush=True)
        for name in DATASETS:
            problems += _try_references(pool, name)
    if problems:
        raise SandboxError(f"Verdicts here cannot be trusted: {'; '.join(problems)}. Use --docker or another machine.")
    print("\nAll is well.")
    return 0


def _describe(environment: Environment, workers: int) -> Iterator[str]:
    landlock = environment.protections["landlock"]
    why_not = "Landlock is missing" if environment.image else "outside the image; --docker pins it"
    libraries = (f"{name} {environment.libraries.get(name, 'missing')}" for name in SOLUTION_LIBRARIES)
    rows = {
        "mbpp-runner": str(GraderId.of(environment)),
        "pinned": "yes" if environment.pinned else f"no ({why_not})",
        "image": ", ".join(f"{key} {value}" for key, value in (environment.image or {}).items()) or "none",
        "Python": f"{environment.python} on {environment.architecture}, {workers} workers",
        "libraries": ", ".join(libraries),
        "fingerprint": environment.behaviour,
        "real clocks": "as the spec sets them"
        if slowdown() == 1
        else f"{slowdown()} times as long: this machine is slow",
        "seccomp": "on",
        "Landlock": f"version {landlock}" if landlock else "MISSING: no writing at all; reading is only guarded",
        "solutions run": "as a user other than root" if environment.protections["not_root"] else "as uid 0",
        "capabilities": "none",
    }
    return (f"{label:<15}{text}" for label, text in rows.items())


def _try_references(pool: LocalPool, name: str) -> list[str]:
    if not is_available(name):
        print(f"  {'skipped':<8}{name}: not here; `mbpp-runner data fetch` gets it")
        return []
    tasks, failed = [task for task in load_dataset(name).tasks if task.code], []
    with show_progress() as progress:
        prepare_expected(pool, tasks, progress)
        progress.begin(name, len(tasks))
        for task_id, verdict in grade_stream(pool, ((each.task_id, each, each.code or "") for each in tasks), Limits()):
            progress.advance()
            if verdict.failure:
                failed.append(f"the reference of {name} task {task_id} fails ({verdict.failure.cause})")
    print(f"  {'FAILED' if failed else 'ok':<8}{name}: {len(tasks) - len(failed)}/{len(tasks)}", flush=True)
    return sorted(failed)[:5]


def data_command(args: argparse.Namespace) -> int:
    if args.action == "check":
        return _check(args.file, args.field, args.out)
    if args.action == "fetch":
        for path in fetch(args.names, mirror=args.mirror):
            print(f"{path}: SHA-256 checked")
        return 0
    tasks = [task for name in CATALOGUE for task in load_dataset(name).tasks if task.plus]
    with LocalPool(args.workers) as pool, show_progress() as progress:
        prepare_expected(pool, tasks, progress)
        if not all(map(pool.expected.is_stored, tasks)):
            raise InputError(f"Cannot write to {cache_folder()}. Set MBPP_RUNNER_CACHE to a writable folder.")
    print(f"{cache_folder()}: expected values of {len(tasks)} tasks")
    return 0


def _check(path: Path, field_options: list[str], out: Path | None) -> int:
    """Exits 1 if a row is unusable, unless the others were asked for and written. Nothing is run."""
    field_map = FieldMap((name.strip(), where) for name, _, where in (each.partition("=") for each in field_options))
    if out and out.exists() and path.exists() and out.samefile(path):
        raise InputError("--out names the file that is checked, whose unusable rows would be lost. Name another.")
    dataset = read_file(path, field_map, challenge_tests=True)
    unusable = list(dataset.unreadable)
    judges: Counter[str] = Counter()
    with show_progress() as progress:
        progress.begin(f"Checking {dataset.name}", len(dataset.by_id))
        for task in dataset.by_id.values():
            if row := unusable_task(dataset, task):
                unusable.append(row)
            else:
                judges[judge_for(task)] += 1
            progress.advance()
    for row in sorted(unusable, key=lambda row: row.place.number or 0):
        print(one_line(f"{row.place.position}: {row.cause}"))
    layout = f"in the layout of {' and '.join(dataset.layouts)}" if dataset.layouts else "of your own"
    rows = counted(judges.total() + len(unusable), "row")
    print(f"{one_line(str(path))}: {rows} {layout if dataset.own else f'of {dataset.name}'}")
    counts = {"isolated judge": judges["isolated"], "shared judge": judges["shared"], "unusable": len(unusable)}
    print(*(f"  {label:<16}{count:>7,}" for label, count in counts.items()), sep="\n")
    if out and judges:
        _write_usable(path, field_map, dataset, {row.place for row in unusable}, out)
        print(f"Wrote the {counted(judges.total(), 'usable row')} to {one_line(str(out))}.")
        warn_unless_mounted(out)
        return 0
    return 1 if unusable else 0


def _write_usable(path: Path, field_map: FieldMap, dataset: Dataset, unusable: set[Place], out: Path) -> None:
    """The rows keep their columns, which a trainer needs. One that had no id gets the one that it had in the file."""
    ids = {place: task_id for task_id, place in dataset.places.items()}
    try:
        with atomic_write(out) as file, ExitStack() as stack:
            target = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file)) if out.suffix == ".gz" else file
            for place, row in task_records(path, field_map):
                if place not in unusable:
                    added = {"task_id": ids[place]} if place in ids and row.get("task_id") is None else {}
                    target.write(json.dumps(row | added, default=str).encode() + b"\n")
    except OSError as error:
        raise_if_host_fault(error)
        raise InputError(f"Cannot write to {out}: {error.strerror}. Name another file with --out.") from None
