"""Read a samples file against a dataset, and warn of signs that it was read in a way that its maker did not mean."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from runner.core.errors import InputError
from runner.core.records import Reply
from runner.core.syntax import parse_or_none
from runner.core.tasks import Task, TaskId, id_order
from runner.core.text import counted, shorten, without_blanks
from runner.extraction import Question, extract_code
from runner.files.decoding import Place
from runner.files.json_stream import parse_literal
from runner.samples.dataset_detection import Evidence, better_dataset_warnings
from runner.samples.entries import Entry, Reading, all_text, is_published_id
from runner.samples.formats import read_entries
from runner.samples.matching import OTHER_DATASET, Matcher
from runner.samples.suggestions import is_reference, likely_descriptions, likely_ids, likely_texts, missing_field
from runner.spec.model import FileSpec
from runner.suites import CATALOGUE, Dataset

_INDENTED = re.compile(r"(?:[ \t]*+(?:#.*+)?\r?\n)*+(?:  | ?\t)[ \t]*+(?!```)\S")
_CODE_START = re.compile(r"^(?:import|from|def|class) |^@", re.MULTILINE)
_LONGEST_PARSED = 100_000
_MOST_STARTS = 10
_ROWS_COMPARED = 50
_MODEL_FIELDS = ("model", "model_name", "llm_name")
_MOST_MODELS = 5
_TEST_FIELDS = ("test_list", "test", "tests", "test_cases")
# A lone "plus" can also be part of a model's name.
_PLUS = re.compile(r"(?P<benchmark>mbpp|human.?eval)(?:.?plus|\+)|(?<!sur)plus", re.IGNORECASE)


def continued(reply: Reply, task_prefix: str, row_prompt: object) -> Reply:
    """A program follows its task's prefix. A function's body follows whichever of the two prompts opens a function."""
    if not reply.text.strip():
        return reply
    opened = _open_function(row_prompt) if isinstance(row_prompt, str) and not _open_function(task_prefix) else None
    if opened and not re.search(rf"\bdef +{opened[1]} *\(", reply.text):
        code, name = opened
        if _INDENTED.match(reply.text):
            return replace(reply, text=code + ("" if code.endswith("\n") else "\n") + reply.text)
        if reply.raw:
            # A chat model fences its body, or does not indent it.
            whole = extract_code(reply.text, Question(names=[name], starter_code=code))
            return replace(reply, text=whole) if f"def {name}" in whole else reply
    # Extraction knows the task, and completes a raw reply itself.
    return reply if reply.raw else replace(reply, text=task_prefix + reply.text)


@lru_cache(maxsize=64)
def _open_function(prompt: str) -> tuple[str, str] | None:
    """The code that a prompt ends with, and the name of its last function. Prose before the code is left out."""
    if len(prompt) > _LONGEST_PARSED or "def " not in prompt:
        return None
    starts = [0, *(found.start() for found in _CODE_START.finditer(prompt))]
    for start in starts[:_MOST_STARTS]:
        code = prompt[start:].rstrip(" \t")
        statements = parse_or_none(f"{code.rstrip()} pass" if code.rstrip().endswith(":") else code)
        if statements and isinstance(statements[-1], ast.FunctionDef):
            return code, statements[-1].name
    return None


def read_samples(path: Path, dataset: Dataset, split: str, *, extract: bool = False) -> Iterator[tuple[TaskId, Reply]]:
    return SampleReader(FileSpec(Path(path), extract), dataset, split).samples()


class SampleReader:
    """Streams (task id, reply) in file order. Tasks of other splits are included; `split` only settles ties."""

    def __init__(self, spec: FileSpec, dataset: Dataset, split: str) -> None:
        self._path, self._dataset, self._split = spec.file, dataset, split
        self._tasks = dataset.by_id
        # Whether the file says that its run was to have more samples. It is known after `survey`.
        self.cut_short = False
        # A folder's name cannot hold a slash, so EvalPlus writes an underscore.
        self._by_folder_name = {str(task_id).replace("/", "_"): task_id for task_id in self._tasks}
        self._published = None if dataset.own else CATALOGUE.get(dataset.name)
        self._reading = replace(
            Reading.of(spec), is_id=self._is_id, on_plus=bool(self._published and self._published.plus)
        )

    def samples(self) -> Iterator[tuple[TaskId, Reply]]:
        for task_id, entry in self._entries(self._reading):
            if task_id in self._tasks:
                yield from ((task_id, reply) for reply in entry.replies)

    def survey(self) -> tuple[Counter[TaskId], list[str]]:
        """Read the whole file. Returns how many samples each task has, and warnings about the file."""
        counts: Counter[TaskId] = Counter()
        dropped: Counter[TaskId] = Counter()
        notices: list[str] = []
        checks = _Checks(self._path, self._dataset, self._reading)
        for task_id, entry in self._entries(replace(self._reading, warn=notices.append, mark_partial=self._mark)):
            (counts if task_id in self._tasks else dropped)[task_id] += len(entry.replies)
            checks.see(self._tasks.get(task_id), entry)
        notices[:0] = [self._dropped_notice(dropped)] if dropped else []
        if dropped and not counts:
            raise Place(self._path).error(f"no samples remain. {notices[0]}")
        return +counts, notices + checks.warnings()

    def _mark(self) -> None:
        self.cut_short = True

    def _entries(self, reading: Reading) -> Iterator[tuple[TaskId, Entry]]:
        """Entries with their replies as they are to be stored. Those of dropped tasks are included."""
        first: Entry | None = None
        has_text = False
        for entry in self._placed(reading):
            task_id = self._task_id(entry)
            first = first or (entry if entry.replies else None)
            has_text |= not entry.lacks_text or any(reply.text or reply.reasoning for reply in entry.replies)
            yield task_id, self._completed(entry, self._tasks[task_id]) if task_id in self._tasks else entry
        if first is None:
            raise Place(self._path).error("there are no samples in it.")
        if not has_text:
            cause = f"`{shorten(first.field)}` is missing or empty in every row."
            raise missing_field(first.place, dict(first.row), self._reading, cause)

    def _placed(self, reading: Reading) -> Iterator[Entry]:
        with closing(read_entries(self._path, reading)) as entries:
            for entry in entries:
                if entry.given_id is None:
                    yield from Matcher(self._dataset, self._split).place(chain([entry], entries))
                else:
                    yield entry

    def _completed(self, entry: Entry, task: Task) -> Entry:
        if not entry.continues_prompt:
            return entry
        prefix = self._dataset.suite.completion_prefix(task)
        return entry._replace(replies=[continued(reply, prefix, entry.row.get("prompt")) for reply in entry.replies])

    def _parse(self, value: object) -> TaskId | None:
        task_id = self._dataset.suite.parse_id(value)
        if task_id in self._tasks or not isinstance(value, str):
            return task_id
        return self._by_folder_name.get(value, task_id)

    def _is_id(self, value: object) -> bool:
        return self._parse(value) in self._tasks or is_published_id(value)

    def _task_id(self, entry: Entry) -> TaskId:
        task_id = self._parse(entry.given_id)
        dropped = self._published.dropped_ids if self._published else frozenset()
        if task_id is None or (task_id not in self._tasks and task_id not in dropped):
            raise self._unknown_id(entry, task_id)
        return task_id

    def _unknown_id(self, entry: Entry, task_id: TaskId | None) -> InputError:
        field = shorten(self._reading.id_field or "task_id")
        if task_id is None:
            cause = f"{field} must be {self._dataset.suite.id_forms}, not {shorten(repr(entry.given_id), 40)}."
        else:
            cause = f"{self._dataset.name} has no task {shorten(str(task_id), 100)}."
        others = [other for other in likely_ids(entry.row, self._reading) if other != field]
        advice = f" If {field} only numbers the rows, try --id-field {shorten(others[0])}." if others else ""
        return entry.place.error(f"{cause} {OTHER_DATASET}{advice}")

    def _dropped_notice(self, dropped: Counter[TaskId]) -> str:
        assert self._published
        return (
            f"Left out {counted(dropped.total(), 'sample')} of {counted(len(dropped), 'task')} that only "
            f"{self._published.earlier_version} had ({', '.join(map(str, sorted(dropped, key=id_order)))}). The others "
            f"were graded on today's {self._dataset.name}, so the score may differ from one on that version."
        )


class _Checks:
    def __init__(self, path: Path, dataset: Dataset, reading: Reading) -> None:
        self._path, self._dataset, self._reading = path, dataset, reading
        self._evidence = Evidence()
        self._first: Entry | None = None
        self._rows = self._without_text = self._references = 0
        self._samples = self._verdicts = 0
        self._models: set[str] = set()
        self._scores: Counter[tuple[int, float]] = Counter()
        # For each task whose tests a row has copied: the hash of the last copy, and how the first odd one differs.
        self._last_copies: dict[TaskId, int] = {}
        self._differences: dict[TaskId, str] = {}

    def see(self, task: Task | None, entry: Entry) -> None:
        self._evidence.add(entry)
        self._first = self._first or entry
        self._rows += 1
        self._without_text += entry.lacks_text
        self._samples += len(entry.replies)
        self._verdicts += sum(reply.source_passed is not None for reply in entry.replies)
        if entry.score:
            self._scores[entry.score] += 1
        if task and (copy := _copy_of_tests(task, entry)) and hash(copy) != self._last_copies.get(task.task_id):
            self._last_copies[task.task_id] = hash(copy)
            if difference := _difference(task, copy):
                self._differences.setdefault(task.task_id, difference)
        if self._rows <= _ROWS_COMPARED and task and task.code and entry.replies:
            self._references += without_blanks(entry.replies[0].text) == without_blanks(task.code)
        model = next(filter(None, map(entry.row.get, _MODEL_FIELDS)), None)
        if isinstance(model, str) and len(self._models) < _MOST_MODELS:
            self._models.add(shorten(model, 60))

    def warnings(self) -> list[str]:
        if not self._first:
            return []
        return [
            *(better_dataset_warnings(self._evidence, self._dataset) or self._named_plus()),
            *self._row_numbers(self._first),
            *self._other_tests(),
            *self._reference_field(self._first),
            *self._missing_text(self._first),
            *self._missing_verdicts(self._first),
            *self._several_models(),
        ]

    def _named_plus(self) -> Iterator[str]:
        files = {} if self._dataset.own or self._reading.on_plus else self._dataset.suite.files
        plus, said = next((name for name in files if files[name].plus), None), _PLUS.search(self._path.name)
        if not plus or not said or self._evidence.stated:
            return
        graded = f'The file\'s name says "plus", but it was graded as {self._dataset.name}, with no extended tests.'
        if self._evidence.ids(self._dataset.suite) <= CATALOGUE[plus].ids | CATALOGUE[plus].dropped_ids:
            yield f"{graded} To run them too, pass --dataset {plus}."
        elif said["benchmark"]:
            yield f"{graded} It has tasks that {plus} lacks."

    def _other_tests(self) -> Iterator[str]:
        if ids := sorted(self._differences, key=id_order):
            named = shorten(", ".join(map(str, ids)), 100)
            yield (
                f"The file's own copy of the tests differs from {self._dataset.name}'s in {counted(len(ids), 'task')} "
                f"({named}). In the first, the copy {self._differences[ids[0]]}. The dataset's tests were run, so a "
                "score that was made with the file's may differ."
            )

    def _missing_verdicts(self, first: Entry) -> Iterator[str]:
        if first.score and self._scores.total() == self._rows and self._verdicts < self._samples:
            mean = sum(score for _, score in self._scores.elements()) / self._rows
            yield (
                f"The file's own pass@{first.score[0]} is {mean:.1%}. It has one score for all of a task's replies, "
                f"which gives the verdict of only {self._verdicts:,} of its {self._samples:,} samples. Our score "
                "covers them all, but only those are set beside ours."
            )
        elif 0 < self._verdicts < self._samples:
            yield (
                f"The file has a verdict for only {self._verdicts:,} of its {self._samples:,} samples. The score "
                "covers them all, but only those are set beside ours."
            )
        elif not self._verdicts and (field := self._reading.verdict_field):
            yield f"--verdict-field {shorten(field)} finds nothing in any row, so no verdicts are set beside ours."
        elif not self._verdicts and self._reading.on_plus and "base_status" in first.row:
            yield "The file has no verdicts on the extended tests, so compare its score with our base pass@1."

    def _row_numbers(self, first: Entry) -> Iterator[str]:
        quotes = list(islice(self._evidence.quotes(self._dataset), _ROWS_COMPARED))
        foreign = [quote for task, quote in quotes if without_blanks(task.text) not in without_blanks(quote)]
        if len(foreign) <= len(quotes) / 2:
            return
        matcher = Matcher(self._dataset, "all")
        # Counted once each, because the examples in a prompt are the same in every row.
        described = {tasks[0].task_id for tasks in map(matcher.described_in, foreign) if tasks}
        if len(described) > max(1, len(quotes) / 2):
            field = next(iter(likely_descriptions(first.row)), "FIELD")
            yield (
                "Most rows quote another task than the one with their id, so the ids may be row numbers. "
                f"To find each task by its description, pass --id-field {shorten(field)}."
            )

    def _reference_field(self, first: Entry) -> Iterator[str]:
        # A harness's log has one place for its replies, and so no field to choose.
        if not first.field or self._references <= min(self._rows, _ROWS_COMPARED) / 2:
            return
        others = [field for field in likely_texts(first.row) if field != first.field and not is_reference(field)]
        if others or self._reading.text_field:
            likely = f", such as {shorten(others[0])}" if others else ""
            yield (
                f"`{shorten(first.field)}` mostly holds the dataset's own reference solutions. "
                f"To score the model, name its field with --text-field{likely}."
            )

    def _missing_text(self, first: Entry) -> Iterator[str]:
        if self._without_text:
            yield (
                f"--text-field {shorten(first.field)} finds nothing in {counted(self._without_text, 'row')}. "
                "Each gap counts as an empty reply, which fails."
            )

    def _several_models(self) -> Iterator[str]:
        if len(self._models) > 1:
            yield (
                f"The rows name several models ({', '.join(sorted(self._models))}), and were scored as one. "
                "For a score of each, split the file."
            )


def _copy_of_tests(task: Task, entry: Entry) -> str:
    """Copies of the extended tests come in other forms than the dataset's, so they are not compared."""
    if task.plus or entry.for_plus:
        return ""
    holders = (entry.row, *(value for value in entry.row.values() if isinstance(value, dict)))
    copies = (holder.get(field) for holder in holders for field in _TEST_FIELDS)
    return all_text(parse_literal(next(filter(None, copies), "")))


def _difference(task: Task, copy: str) -> str | None:
    visible = "\n".join((*task.tests, task.test_program))
    if copy.strip() == visible.strip():
        return None
    copied, required = _asserts(copy, task), _asserts(visible, task)
    if not copied or not required:
        return None
    held_out = _asserts("\n".join(task.hidden_tests), task)
    if added := [test for test in copied if test not in required and test not in held_out]:
        return f"has `assert {shorten(added[0], 150)}`"
    lacking = [test for test in required if test not in copied]
    return f"lacks `assert {shorten(lacking[0], 150)}`" if lacking else None


def _asserts(source: str, task: Task) -> dict[str, None]:
    """What each assert tests, in order, however it is spaced and quoted."""
    nodes = [node for statement in parse_or_none(source, _LONGEST_PARSED) or () for node in ast.walk(statement)]
    for node in nodes:
        # Some copies of HumanEval call the function by its name.
        if isinstance(node, ast.Name) and node.id == "candidate" and task.entry_point:
            node.id = task.entry_point
    tests = (node.test for node in nodes if isinstance(node, ast.Assert))
    try:
        return dict.fromkeys(ast.unparse(test) for test in tests if not isinstance(test, ast.Constant))
    except (ValueError, RecursionError):
        return {}
