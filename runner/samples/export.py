"""A run's samples in other tools' formats."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from runner.core.records import Failure
from runner.core.text import one_line
from runner.results.model import suite_of_run
from runner.results.store import ResultsFile

_FUTURE_IMPORT = re.compile(r"^from +__future__ +import +(?:\([^()]*\))?.*\n", re.MULTILINE)
_COLUMNS = (
    *("name", "benchmark", "task_id", "sample"),
    *("passed", "status", "base_passed"),
    *("cause", "exception", "test"),
    *("cut_off", "turns", "prompt_tokens", "completion_tokens"),
    *("source_passed", "note"),
)
# A spreadsheet runs a cell that starts so. Where it splits at semicolons, a cell also starts after each of those.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_csv_cell, values))
    return line.getvalue()


def _csv_cell(value: object) -> object:
    """Text stays text in a spreadsheet, on one line. Truth values are written as `true` and `false`."""
    if isinstance(value, bool):
        return json.dumps(value)
    return _FORMULA.sub(r"\1'", one_line(value)) if isinstance(value, str) else value


def evalplus_lines(results: ResultsFile) -> Iterator[str]:
    """One line for every sample, with the code that ran. A reply with no code stays, or the score would rise.

    Each line names its dataset, since ids alone do not tell a subset of one from another.
    """
    suite, dataset = suite_of_run(results.head), results.head.dataset.name
    preamble = results.head.spec.get("preamble")
    for task in results.tasks():
        for graded in task.samples:
            code = _with_preamble(graded.code, preamble) if preamble and graded.code.strip() else graded.code
            yield json.dumps({"task_id": suite.export_id(task.task_id), "solution": code, "dataset": dataset}) + "\n"


def _with_preamble(code: str, preamble: str) -> str:
    """Other tools have no preamble. Python accepts an import from __future__ only at the top of a file."""
    start = max((found.end() for found in _FUTURE_IMPORT.finditer(code)), default=0)
    return f"{code[:start]}{preamble}\n{code[start:]}"


def csv_lines(parts: list[ResultsFile]) -> Iterator[str]:
    """A row for each sample. Replies and code are left out, since a spreadsheet's cell cannot hold them."""
    yield csv_line(_COLUMNS)
    for part in parts:
        for task in part.tasks():
            for index, graded in enumerate(task.samples):
                reply, verdict, failure = graded.reply, graded.verdict, graded.verdict.failure or Failure("")
                yield csv_line(
                    (
                        *(part.head.name, part.head.benchmark, task.task_id, index),
                        *(verdict.passed, verdict.status, verdict.base_passed),
                        *(failure.cause, failure.exception and failure.exception.partition(":")[0], failure.test),
                        *(reply.truncated, len(graded.turns) or 1, reply.prompt_tokens, reply.completion_tokens),
                        *(reply.source_passed, task.note),
                    )
                )


FORMATS: dict[str, Callable[[list[ResultsFile]], Iterable[str]]] = {
    "evalplus": lambda parts: chain.from_iterable(map(evalplus_lines, parts)),
    "csv": csv_lines,
}
