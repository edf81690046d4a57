"""Choose the tasks under test, and the examples that are shown before them."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from runner.core.errors import InputError
from runner.core.syntax import DEFINITIONS, parse_or_none
from runner.core.tasks import Task, TaskId, id_order
from runner.core.text import suggestion
from runner.suites.loading import load_dataset
from runner.suites.protocol import Dataset
from runner.suites.registry import dataset_name, default_split

# MBPP's authors began a description with either.
_OPENING = re.compile(r"^write a (?:python )?function ")


def split_ids(dataset: Dataset, split: str) -> list[TaskId]:
    """Ascending. Splits go by id. A suite with none is all test, as other tools call it."""
    split = split.strip().lower()
    if split == "all" or (split == "test" and not dataset.suite.splits):
        return list(dataset.by_id)
    if split not in dataset.suite.splits:
        raise InputError(f"There is no split called {split!r}: {suggestion(split, [*dataset.suite.splits, 'all'])}")
    ids = dataset.suite.splits[split]
    found: list[TaskId] = [task_id for task_id in ids if task_id in dataset.by_id]
    if not found:
        raise InputError(f"{dataset.name} has no task in the {split} split (ids {ids[0]} to {ids[-1]}). Use split all.")
    return found


def select_ids(
    dataset: Dataset, split: str, *, limit: int | None = None, ids: Iterable[TaskId] | None = None
) -> list[TaskId]:
    """The split's first `limit` ids, or the given ones; ascending."""
    found = split_ids(dataset, split)
    if ids is not None:
        wanted = set(ids)
        found = [task_id for task_id in found if task_id in wanted]
        if absent := wanted.difference(found):
            raise InputError(_explain_absence(dataset, split, min(absent, key=id_order)))
    return found[:limit]


def split_tasks(dataset: Dataset, split: str) -> tuple[Task, ...]:
    return tuple(dataset.by_id.only(split_ids(dataset, split)).values())


def draw_examples(dataset: Dataset, under_test: Iterable[Task], count: int) -> tuple[Task, ...]:
    """The suite's first `count` examples that are not under test."""
    if count == 0:
        return ()
    taken = {task.task_id for task in under_test}
    candidates = dataset.suite.example_candidates(dataset, load_dataset)
    if not candidates:
        raise InputError(f"few_shot is {count}, but {dataset.name} sets no tasks aside as examples. Remove few_shot.")
    examples = tuple(islice((task for task in candidates if task.code and task.task_id not in taken), count))
    if len(examples) < count:
        raise InputError(
            f"few_shot is {count}, but only {len(examples)} tasks of {dataset.name} can be examples: "
            f"{dataset.suite.example_rule}. Lower few_shot, or test other tasks."
        )
    return examples


def _explain_absence(dataset: Dataset, split: str, task_id: TaskId) -> str:
    if task_id not in dataset.by_id:
        return f"{dataset.name} has no task {task_id}. Check the id and the dataset."
    home = next((f"{name} or all" for name, ids in dataset.suite.splits.items() if task_id in ids), "all")
    return f"Task {task_id} is not in the {split} split of {dataset.name}. Set the split to {home}."


def without_benchmarks(dataset: Dataset, tasks: Iterable[Task], benchmarks: Iterable[str | Path]) -> tuple[Task, ...]:
    """Those of `dataset`'s `tasks` that are in none of the benchmarks, under their own id or as a repeat.

    A benchmark is a dataset's name or path, which means its usual split, or a name and a split, as "mbpp-validation".
    A repeat has the same description, or the same reference or asserts once names are set aside.
    """
    held_out: list[Task] = []
    for benchmark in [benchmarks] if isinstance(benchmarks, str | Path) else benchmarks:
        source, chosen = _load_benchmark(benchmark)
        held_out += chosen
        # MBPP's datasets share ids, and word the same task differently. The ids of other files are their own.
        if {source.name, dataset.name} <= dataset.suite.files.keys():
            ids = {task.task_id for task in chosen}
            held_out += (task for task in dataset.tasks if task.task_id in ids)
    taken = {trait for task in held_out for trait in _traits(task)}
    return tuple(task for task in tasks if not taken or taken.isdisjoint(_traits(task)))


def _load_benchmark(benchmark: str | Path) -> tuple[Dataset, tuple[Task, ...]]:
    if isinstance(benchmark, str) and not dataset_name(benchmark):
        name, _, split = benchmark.rpartition("-")
        if dataset_name(name) and not Path(benchmark).suffix:
            dataset = load_dataset(name)
            return dataset, split_tasks(dataset, split)
    dataset = load_dataset(benchmark)
    return dataset, split_tasks(dataset, "all" if dataset.own else default_split(dataset.name))


def _traits(task: Task) -> Iterator[tuple[str, object]]:
    """What a repeat of the task would share with it. One is enough."""
    yield "text", _OPENING.sub("", " ".join(re.findall(r"\w+|[-+*/%<>=^]", task.text.lower())))
    if task.code:
        yield "code", _without_names(task.code)
    if task.tests:
        yield "tests", frozenset(_without_names(test, also_unbound=True) for test in task.tests)


def _without_names(source: str, *, also_unbound: bool = False) -> str:
    """The source's syntax tree, with the names that it defines replaced by numbers, in order of appearance."""
    if (body := parse_or_none(source)) is None:
        return source
    try:
        tree = ast.Module(body, [])
        nodes = list(ast.walk(tree))
        defined = {node.name for node in nodes if isinstance(node, DEFINITIONS)}
        defined |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        names = (node for node in nodes if isinstance(node, ast.Name))
        defined |= {node.id for node in names if also_unbound or isinstance(node.ctx, ast.Store)}
        numbers: dict[str, str] = {}
        for node in nodes:
            for field in ("name", "arg", "id"):
                if (name := getattr(node, field, "")) in defined:
                    setattr(node, field, numbers.setdefault(name, str(len(numbers))))
        return ast.dump(tree)
    except (RecursionError, ValueError):
        return source
