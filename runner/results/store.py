"""Write and read results files, a sample at a time, checking each against the schema."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.core.errors import InputError, RunnerError
from runner.core.records import Graded
from runner.core.source import schema
from runner.core.tasks import id_order
from runner.core.text import printable, shorten
from runner.files.json_stream import JsonStream
from runner.files.spilled import SpilledList
from runner.files.storage import atomic_write
from runner.results import codec, model
from runner.results.corrections import rules_of
from runner.results.model import SCHEMA_VERSION, DatasetInfo, Head, TaskResult, suite_of_run
from runner.suites.loading import MAX_TASKS

if TYPE_CHECKING:
    from jsonschema_rs import Validator

FILE_NAME = "results.json"

# A sample holds a reply and its code, and an escaped character takes up to twelve.
_MAX_VALUE = 512 << 20


class InconsistentResults(InputError):
    """The file has the right shape, but contradicts itself."""


def write_results(path: Path, head: Head, tasks: Iterable[TaskResult]) -> None:
    """Put the head first and each sample on a line of its own. A failure leaves any earlier file as it was."""
    with atomic_write(Path(path)) as file:
        opening = json.dumps(_fit_to_write("head", codec.encode_head(head)), indent=2).removesuffix("\n}")
        before, key, after = opening.partition('\n    "own_tasks": [')
        file.write((before + key).encode())
        for number, row in enumerate(head.dataset.own_tasks or ()):
            file.write(f"{',' * bool(number)}\n      {json.dumps(row, allow_nan=False)}".encode())
        file.write(f'{after},\n  "tasks": ['.encode())
        previous = None
        for task in tasks:
            if previous is not None and id_order(task.task_id) <= id_order(previous):
                raise RunnerError(f"Results not written: task {task.task_id} comes after task {previous}.")
            file.write(b"\n" if previous is None else b",\n")
            file.writelines(part.encode() for part in _task_text(task))
            previous = task.task_id
        file.write(b"\n  ]\n}\n")


def _task_text(task: TaskResult) -> Iterator[str]:
    yield "    " + json.dumps(_fit_to_write("task", {**codec.encode_task(task), "samples": []})).removesuffix("]}")
    separator = "\n"
    for graded in task.samples:
        yield f"{separator}      {json.dumps(_fit_to_write('sample', codec.encode_sample(graded)))}"
        separator = ",\n"
    yield "\n    ]}"


def _fit_to_write(part: str, value: codec.Json) -> codec.Json:
    try:
        return _checked(part, value)
    except ValueError as error:
        raise RunnerError(f"Results not written: a {part} does not fit their schema: {error}.") from None


def _checked(part: str, value: Any, version: int = SCHEMA_VERSION) -> codec.Json:
    """The value as plain JSON data; ValueError if it is not a valid head, task or sample."""
    checked: codec.Json = codec.plain(value)
    validator = _validator(part, version)
    if not validator.is_valid(checked):
        error = next(validator.iter_errors(checked))
        where = ".".join(map(str, error.instance_path))
        raise ValueError(printable(shorten(f"{where}: {error.message}" if where else error.message, 300)))
    return checked


def _schema(version: object) -> dict[str, Any]:
    return schema(model.VERSION_1_SCHEMA if version == 1 else "results")


@cache
def _validator(part: str, version: int) -> "Validator":
    """A validator for one part of the schema. Tasks and samples are streamed, so each is checked on its own."""
    import jsonschema_rs

    whole = _schema(version)
    rules = whole if part == "head" else {**whole["$defs"][part], "$defs": whole["$defs"]}
    required = [key for key in rules["required"] if key != "tasks"]
    return jsonschema_rs.Draft202012Validator({**rules, "required": required}, mask="the value")


class ResultsFile:
    """A results file, or the folder that holds one. Opening it reads the head alone, where that comes first."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path) / FILE_NAME if os.path.isdir(path) else Path(path)
        with JsonStream(self.path, max_value=_MAX_VALUE) as stream:
            own_tasks: SpilledList[codec.Json] = SpilledList()
            self._fields = _read_head(stream, own_tasks)
            self._version = 1 if self._fields["schema_version"] == 1 else SCHEMA_VERSION
            self.head: Head = codec.decode_head(_valid(stream, "head", self._fields, 0, self._version))
        if self.head.dataset.own_tasks is not None:
            self.head = replace(self.head, dataset=replace(self.head.dataset, own_tasks=own_tasks))
        _check_rules(self.path, self.head)

    def tasks(self) -> Iterator[TaskResult]:
        """Read the file again. The samples of each task can be kept, and walked more than once."""
        with JsonStream(self.path, max_value=_MAX_VALUE) as stream:
            fields = {}
            for key in stream.members():
                if key == "tasks":
                    yield from _read_tasks(stream, self._version)
                else:
                    fields[key] = _read_field(stream, key, None)
            stream.end()
            if _valid(stream, "head", fields, 0, self._version) != self._fields:
                raise InputError(f"{self.path} changed while it was being read. Try again.")


def _read_field(stream: JsonStream, key: str, own_tasks: SpilledList[codec.Json] | None) -> Any:
    """A field of the head. A user's own tasks go to `own_tasks` one at a time, and leave an empty list behind."""
    if key != "dataset" or stream.peek() != "{":
        return stream.value()
    dataset: codec.Json = {}
    for name in stream.members():
        if len(dataset) > len(DatasetInfo.__slots__):
            raise stream.error("not valid results: the dataset has unknown keys.")
        if name != "own_tasks" or stream.peek() != "[":
            dataset[name] = stream.value()
            continue
        dataset[name] = []
        for count, _ in enumerate(stream.items()):
            if stream.peek() != "{" or count == MAX_TASKS:
                raise stream.error(f"not valid results: own_tasks holds at most {MAX_TASKS:,} objects.")
            row = stream.value()
            if own_tasks is not None:
                own_tasks.append(row)
    return dataset


def _read_head(stream: JsonStream, own_tasks: SpilledList[codec.Json]) -> codec.Json:
    fields: codec.Json = {}
    if stream.peek() != "{":
        raise _not_results(stream.path)
    has_tasks = False
    for key in stream.members():
        if key != "tasks":
            fields[key] = _read_field(stream, key, own_tasks)
            _check_version(stream.path, fields.get("schema_version"))
            continue
        has_tasks = True
        if set(_schema(fields.get("schema_version"))["required"]) <= {"tasks", *fields}:
            break
        stream.skip()
    if "schema_version" not in fields or not has_tasks:
        raise _not_results(stream.path)
    return fields


def _not_results(path: Path) -> InputError:
    return InputError(
        f"{path} is not a results file: it needs the keys schema_version and tasks. "
        f"Name the {FILE_NAME} that `mbpp-runner run` or `mbpp-runner grade` wrote."
    )


def _check_version(path: Path, version: object) -> None:
    if isinstance(version, int | float) and version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this mbpp-runner reads up to version {SCHEMA_VERSION}. "
            "Upgrade mbpp-runner."
        )


def _check_rules(path: Path, head: Head) -> None:
    if head.grading_rules > (ours := rules_of(suite_of_run(head).name)):
        raise InputError(
            f"{path} was graded under rules {head.grading_rules}, and this mbpp-runner knows rules up to {ours}. "
            "Upgrade mbpp-runner."
        )


def _read_tasks(stream: JsonStream, version: int) -> Iterator[TaskResult]:
    previous = None
    for line in stream.items():
        fields: codec.Json = {}
        samples: SpilledList[Graded] = SpilledList()
        for key in stream.members():
            if key == "samples":
                fields[key] = []
                for sample_line in stream.items():
                    samples.append(_read_sample(stream, sample_line, version))
            else:
                fields[key] = stream.value()
        kept = tuple(samples) if samples.is_in_memory else samples
        task = codec.decode_task(_valid(stream, "task", fields, line, version), kept)
        if previous is not None and id_order(task.task_id) <= id_order(previous):
            problem = "appears twice" if task.task_id == previous else f"comes after task {previous}"
            raise InconsistentResults(f"{stream.path}, line {line}: task {task.task_id} {problem}.")
        previous = task.task_id
        yield task


def _read_sample(stream: JsonStream, line: int, version: int) -> Graded:
    value = _valid(stream, "sample", stream.value(), line, version)
    for answer in (value, *value.get("turns", ())):
        if answer["passed"] != (answer["status"] == "passed"):
            raise InconsistentResults(
                f"{stream.path}, line {line}: a sample has passed: {json.dumps(answer['passed'])}, "
                f"but its status is {answer['status']}."
            )
    return codec.decode_sample(value)


def _valid(stream: JsonStream, part: str, value: Any, line: int, version: int) -> codec.Json:
    try:
        return _checked(part, value, version)
    except ValueError as error:
        place = f"{stream.path}, line {line}: not a valid {part}" if line else f"{stream.path}: not valid results"
        raise InputError(f"{place}: {error}. Use the file as mbpp-runner wrote it.") from None
