"""Turn `grade`'s arguments into a spec, and score the file."""

import argparse
import logging
import os
import re
import shlex

from runner.cli.destination import Destination
from runner.cli.terminal import show_progress
from runner.core.errors import InputError
from runner.core.log import Progress
from runner.core.text import shorten
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.run import FinishedRun, score
from runner.pipeline.sources import Options, SamplesFile
from runner.samples import origin_of, recognise_dataset
from runner.samples.entries import Origin
from runner.samples.suggestions import MissingField
from runner.spec.loading import parse_spec
from runner.spec.model import FileSpec, Spec
from runner.suites import Dataset, default_split, load_dataset
from runner.workers.pools import Pool

_log = logging.getLogger(__name__)

_SUFFIXES = re.compile(r"(\.(gz|zip|jsonl|ndjson|json|csv|tsv|parquet|txt|eval))+$", re.IGNORECASE)
# The options that the suggested command repeats.
_KEPT = (
    "dataset split name id_field text_field verdict_field extract reasoning preamble pass_at challenge_tests"
    " out expect json"
)


def grade_file(args: argparse.Namespace, pool: Pool) -> int:
    try:
        with Destination(args, args.expect) as destination:
            with show_progress() as progress:
                outcome = _grade(args, pool, destination, progress)
            return destination.finish([outcome])
    except MissingField as error:
        if not error.options:
            raise
        raise InputError(f"{error}\nIf that is the right choice, run:\n  {_command(args, error.options)}") from None


def _grade(args: argparse.Namespace, pool: Pool, destination: Destination, progress: Progress) -> FinishedRun:
    file = FileSpec(args.samples, args.extract, args.id_field, args.text_field, args.verdict_field)
    source, warnings = args.dataset, []
    if not source:
        recognised = recognise_dataset(file)
        source, warnings = recognised.name, recognised.warnings
        progress.say(f"Grading as {source}, because {recognised.reason}. --dataset names another.")
    dataset = load_dataset(source, challenge_tests=args.challenge_tests)
    spec = _spec(args, source, dataset, origin_of(file))
    _log.info("reading %s as samples for %s", args.samples, dataset.name)
    samples = SamplesFile(Benchmark(spec, dataset), file)
    samples.warnings[:0] = warnings
    options = Options(args.workers, usual_k=not args.pass_at)
    return score(samples, pool, destination.folders(spec.name)[0], options, progress)


def _spec(args: argparse.Namespace, source: str, dataset: Dataset, origin: Origin) -> Spec:
    fields = {name: field for name in ("id_field", "text_field", "verdict_field") if (field := getattr(args, name))}
    logged_split = origin.split if origin.dataset == dataset.name else None
    settings = {
        "agent": {"file": str(args.samples), "extract": args.extract} | fields,
        "dataset": {"path": source} if dataset.own else dataset.name,
        "split": args.split or logged_split or ("all" if dataset.own else default_split(dataset.name)),
        "name": args.name,
        "pass_at": args.pass_at,
        "challenge_tests": args.challenge_tests,
        "reasoning": args.reasoning,
        "preamble": args.preamble,
        "ray": args.ray,
    }
    stem = _SUFFIXES.sub("", os.path.basename(os.path.abspath(args.samples)))
    return parse_spec(settings, source="The arguments", default_name=shorten(origin.model or "") or stem)


def _command(args: argparse.Namespace, suggested: dict[str, str]) -> str:
    options = {f"--{name.replace('_', '-')}": getattr(args, name) for name in _KEPT.split()} | suggested
    words = ["mbpp-runner", "grade", str(args.samples)]
    for option, value in options.items():
        if value:
            words += [option, *map(str, [] if value is True else value if isinstance(value, list) else [value])]
    return shlex.join(words)
