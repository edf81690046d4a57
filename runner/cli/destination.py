"""Where the results of `run`, `grade` and `regrade` go, what is printed of them, and whether they were expected."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from runner.container.inside import in_image, warn_unless_mounted
from runner.core.errors import IncompleteError, InputError
from runner.core.text import one_line
from runner.pipeline.requested import STANDARD_STREAM
from runner.pipeline.run import FinishedRun
from runner.results.codec import encode_head
from runner.results.expectation import Expectation
from runner.results.folder import JOURNAL_FILE, default_folder, plain_name
from runner.results.model import Head
from runner.results.report import labelled, runtime_of, scores_of, second_opinion, summary_lines
from runner.results.store import ResultsFile


class Destination:
    """`datasets` names those of a run that has a folder for each."""

    def __init__(self, args: argparse.Namespace, expect: str | None, datasets: Sequence[str] = ()) -> None:
        self._out: Path | None = args.out
        self._as_json, self._piped = args.json, args.out == STANDARD_STREAM
        self._parts = [plain_name(name) for name in datasets]
        if twice := [name for name in self._parts if self._parts.count(name) > 1]:
            raise InputError(f"Of the datasets, two are called {twice[0]}. Remove one, or rename its file.")
        if self._piped and len(datasets) > 1:
            raise InputError("--out - writes one results file, and each dataset has its own. Name a folder instead.")
        self._expectation = None if expect is None else Expectation(expect, len(datasets) or 1)
        self._folder: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._folder is None or not self._folder.exists():
            return
        if not self._piped:
            warn_unless_mounted(self._folder)
        elif not (failure and (self._folder / JOURNAL_FILE).exists()):
            shutil.rmtree(self._folder, ignore_errors=True)
        elif in_image():
            _say("With --out -, a run in a container cannot be resumed. For a long one, use a mounted folder.")
        else:
            _say(f"The replies so far are kept. To go on, run the command with --out {self._folder}")

    def folders(self, name: str, not_over: Sequence[ResultsFile] = ()) -> list[Path]:
        """One for each dataset. The default folder is never that of the expected results, or of `not_over`."""
        if self._piped:
            self._folder = _temporary_folder()
            return [self._folder]
        folder, expected = self._out or default_folder(name), self._expectation.files if self._expectation else []
        if not self._out and self._would_replace(folder, [*expected, *not_over]):
            folder = folder.with_name(f"{folder.name}-again")
        if self._would_replace(folder, expected):
            raise InputError(f"The results in {folder} are the expected ones. Name another folder with --out.")
        self._folder = folder
        warn_unless_mounted(folder)
        return [folder / part for part in self._parts] or [folder]

    def _would_replace(self, folder: Path, results: list[ResultsFile]) -> bool:
        written = {os.path.realpath(folder / part / "results.json") for part in ("", *self._parts)}
        return any(os.path.realpath(each.path) in written for each in results)

    def finish(self, outcomes: list[FinishedRun]) -> int:
        """Print the summary, and return the exit status."""
        if self._piped:
            with outcomes[0].path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()
        with redirect_stdout(sys.stderr if self._piped else sys.stdout):
            if self._piped:
                _finish(replace(outcomes[0], path=Path("standard output")), self._as_json)
            elif self._parts:
                _finish_all(outcomes, self._as_json)
            else:
                _finish(outcomes[0], self._as_json)
            if not self._expectation:
                return 0
            return report_expectation(self._expectation, [ResultsFile(each.path) for each in outcomes], self._as_json)


def report_expectation(expectation: Expectation, found: list[ResultsFile], as_json: bool) -> int:
    differences = expectation.differences(found)
    print("\n".join(differences) or "The digest is the expected one.", file=sys.stderr if as_json else sys.stdout)
    return 1 if differences else 0


def _say(message: str) -> None:
    print(one_line(message), file=sys.stderr)


def _temporary_folder() -> Path:
    try:
        return Path(tempfile.mkdtemp(prefix="mbpp-runner-"))
    except OSError:
        raise InputError("--out - needs a temporary folder. Set TMPDIR, or give `docker run` --tmpfs /tmp.") from None


def _finish_all(outcomes: list[FinishedRun], as_json: bool) -> None:
    for outcome in outcomes:
        _say_what_was_kept(outcome)
    if as_json:
        print_json({"runs": [_outcome_json(outcome) for outcome in outcomes]})
    else:
        print("\n".join(_datasets_table(outcomes)))
        for outcome in outcomes:
            _print_warnings(outcome.head, f"{outcome.head.benchmark}: ")
    if stopped := [outcome for outcome in outcomes if not outcome.head.summary.complete]:
        raise IncompleteError(
            f"The run on {stopped[0].head.benchmark} is incomplete. {stopped[0].stopped_by or ''}".strip()
        )


def _finish(outcome: FinishedRun, as_json: bool) -> None:
    _say_what_was_kept(outcome)
    if as_json:
        print_json(_outcome_json(outcome))
    else:
        print(*summary_lines(outcome.head), labelled("results", one_line(str(outcome.path))), sep="\n")
        for line in second_opinion(outcome.head.summary):
            print(line)
        _print_warnings(outcome.head)
    if not outcome.head.summary.complete:
        raise IncompleteError(f"The run is incomplete. {outcome.stopped_by or ''}".strip())


def _say_what_was_kept(outcome: FinishedRun) -> None:
    if outcome.kept:
        print(f"The earlier results are kept as {one_line(str(outcome.kept))}.", file=sys.stderr)


def _print_warnings(head: Head, prefix: str = "") -> None:
    for warning in head.warnings:
        print(f"Warning: {one_line(prefix + warning)}")


def _datasets_table(outcomes: list[FinishedRun]) -> Iterator[str]:
    """One row for each score of each dataset."""
    rows = [("benchmark", "score", "", "passed", "results")]
    for outcome in outcomes:
        summary = outcome.head.summary
        passed = f"{summary.statuses.get('passed', 0)}/{summary.samples}" + " (partial)" * summary.partial
        first = (one_line(outcome.head.benchmark), passed, one_line(str(outcome.path)))
        for number, (label, text) in enumerate(scores_of(summary) if summary.complete else [("incomplete", "")]):
            name, passed, path = ("", "", "") if number else first
            rows.append((name, label, text, passed, path))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"{one_line(outcomes[0].head.name)}, {runtime_of(outcomes[0].head.environment)}"
    yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def print_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2))


def _outcome_json(outcome: FinishedRun) -> dict[str, Any]:
    return head_json(outcome.head) | {"results": str(outcome.path), "stopped_by": outcome.stopped_by}


def head_json(head: Head) -> dict[str, Any]:
    """A results file's fields, without its tasks."""
    return encode_head(replace(head, dataset=replace(head.dataset, own_tasks=None)))
