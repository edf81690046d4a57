"""Measure the faults of the published tasks that a program can find, and write them to runner/suites/notes.jsonl.

    python scripts/derive_notes.py            # rewrite the file
    python scripts/derive_notes.py --check    # exit 1 if it is out of date

Notes from any other source are kept, and a task that has one gets no second.
"""

import ast
import json
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from runner.core.tasks import Limits, Task, TaskId, id_order
from runner.suites import CATALOGUE, load_dataset
from runner.suites.registry import NOTES_FILE
from runner.workers.local import LocalPool
from runner.workers.pools import Pool

MEASURED = "Measured by scripts/derive_notes.py"
_LONG_FLOAT = 13  # significant digits

_SETS_IN_ANOTHER_ORDER = """
class _Walked(set):
    def __init__(self, items):
        set.__init__(self, items)
        self.order = list(items)  # A copy of a set can have another order.
    def __iter__(self):
        known = dict.fromkeys([*self.order, *set.__iter__(self)])
        return iter([item for item in known if item in self][::{step}])
    def pop(self):
        item = next(iter(self))
        self.remove(item)
        return item
def _walked(value):
    return _Walked(value) if type(value) is set else value
"""


class _WrapSets(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, ast.Call | ast.BinOp | ast.Set | ast.SetComp):
            return ast.Call(ast.Name("_walked"), [node], [])
        return node


def needs_set_order(task: Task, pool: Pool) -> bool:
    """Whether the reference passes when its sets are walked as usual, and fails when they are walked backwards."""
    tree = ast.parse(task.code or "")
    has_sets = any(isinstance(n, ast.Set | ast.SetComp) or getattr(n, "id", "") == "set" for n in ast.walk(tree))
    # The one reference that is too slow for this only adds its set up.
    if task.reference_steps or not has_sets:
        return False
    wrapped = ast.unparse(_WrapSets().visit(tree))
    programs = (_SETS_IN_ANOTHER_ORDER.format(step=step) + wrapped for step in (1, -1))
    usual, backwards = (pool.submit(task, program, Limits()) for program in programs)
    return usual.result().passed and backwards.result().status == "wrong_answer"


def asserts_of(task: Task) -> list[ast.Assert]:
    """Those that decide the verdict. EvalPlus's datasets have none."""
    sources = () if task.plus else (*task.tests, task.test_program)
    return [node for source in sources for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assert)]


def expected_by(test: ast.Assert) -> ast.expr | None:
    match test.test:
        case ast.Compare(left=ast.Call(), ops=[ast.Eq()], comparators=[expected]):
            return expected
    return None


def has_long_float(expected: ast.expr) -> bool:
    values = (node.value for node in ast.walk(expected) if isinstance(node, ast.Constant))
    mantissas = (repr(value).partition("e")[0] for value in values if isinstance(value, float | complex))
    return any(len(digits.replace(".", "").strip("0j")) >= _LONG_FLOAT for digits in mantissas)


def fault_of(task: Task, pool: Pool) -> str | None:
    tests = asserts_of(task)
    expected = [value for value in map(expected_by, tests) if value]
    if any(test.msg and isinstance(test.msg, ast.Constant | ast.UnaryOp) and not is_text(test.msg) for test in tests):
        return "A comma turns part of the expected value into the assert's message, so the whole answer fails."
    # Where the text asks for an order, only the reference is at fault. EvalPlus compares such results as sets.
    if tests and "sorted order" not in task.text and needs_set_order(task, pool):
        return "The asserts follow the order in which Python walks a set, so another right answer fails."
    if any(map(has_long_float, expected)):
        return "An assert compares a float of 13 or more digits with ==, so a right formula can fail by rounding."
    if len(expected) == len(tests) > 1 and len(set(map(ast.dump, expected))) == 1:
        return "Every assert expects the same value, so a function that always returns it passes."
    return None


def is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def measured_rows(known: set[tuple[str, TaskId]]) -> Iterator[dict[str, Any]]:
    datasets: defaultdict[tuple[TaskId, str], list[str]] = defaultdict(list)
    with LocalPool(1) as pool:
        for name in CATALOGUE:
            for task in load_dataset(name).tasks:
                if (name, task.task_id) not in known and (fault := fault_of(task, pool)):
                    datasets[task.task_id, fault].append(name)
    for (task_id, fault), names in datasets.items():
        yield {"task_id": task_id, "datasets": names, "fault": fault, "source": MEASURED}


def main() -> None:
    warnings.simplefilter("ignore")  # Many references have invalid escapes in their strings.
    old = NOTES_FILE.read_text(encoding="utf-8")
    rows = [row for row in map(json.loads, old.splitlines()) if row["source"] != MEASURED]
    rows += measured_rows({(name, row["task_id"]) for row in rows for name in row["datasets"]})
    rows.sort(key=lambda row: (id_order(row["task_id"]), row["datasets"]))
    new = "".join(json.dumps(row) + "\n" for row in rows)
    if "--check" not in sys.argv:
        NOTES_FILE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit(f"{NOTES_FILE} is out of date. Run scripts/derive_notes.py.")


if __name__ == "__main__":
    main()
