"""Signs that solutions fail for a missing name, a limit or the wrong tests, and not for what they compute."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from importlib import import_module

from runner.core.records import SOLUTION_LIBRARIES, Failure, Graded, Prompt
from runner.core.statuses import Status
from runner.core.tasks import Task
from runner.core.text import one_line
from runner.diagnosis.watch import Watch, defined_names
from runner.judges.budgets import ran_out_after_a_pass
from runner.spec.model import Spec
from runner.suites.programs import names_to_define
from runner.workers.pools import Pool

# Where two modules have a name, the first wins: collections.Counter, not typing.Counter.
_USUAL_MODULES = ("collections", "typing", "math", "itertools", "functools", "heapq", "bisect", "operator", "copy")
_OTHERS = {
    "np": "import numpy as np",
    "Fraction": "from fractions import Fraction",
    "Decimal": "from decimal import Decimal",
    "dataclass": "from dataclasses import dataclass",
    "inf": "from math import inf",
    "pi": "from math import pi",
}

# Models make each of these mistakes by themselves now and then, so a sign counts only from this share of the samples.
_BODY_SHARE = _IMPORT_SHARE = 0.05
_UNDEFINED_SHARE = 0.3
_MAX_IMPORTS_SHOWN = 6
_MISSING_NAME = re.compile(r"name '(\w+)' is not defined|(?:cannot import name|has no attribute) '(\w+)'")
_HEADING = re.compile(r"\bdef\s")
_RETURN = re.compile(r"\breturn\b")

_FEWEST_SAMPLES = 3
_MAX_WAYS = 200  # Solutions can define exceptions of their own.
_ADVICE = {
    "step_limit": "If the solutions are right but slow, raise sandbox.steps.",
    "time_limit": "If the solutions are right but slow, raise sandbox.cpu_seconds.",
    "memory_limit": "If the solutions are right but large, raise sandbox.memory_mb.",
    "no_code": "Check that the replies hold Python, and for a samples file that --text-field names them.",
    "ModuleNotFoundError": f"Solutions can import only the standard library and {', '.join(SOLUTION_LIBRARIES)}.",
    "TypeError": "If the arguments do not fit the tests, check the dataset, and that the prompt shows a test.",
}
_Way = tuple[Status, str]  # The second part is the exception of an `error`.


def import_for(name: str, code: str) -> str | None:
    """None unless the code uses the name as the library's: `count(...)` may be itertools', `count += 1` is not."""
    if name in _OTHERS:
        return _OTHERS[name]
    if (name in sys.stdlib_module_names or name in SOLUTION_LIBRARIES) and re.search(rf"\b{name}\.", code):
        return f"import {name}"
    module = _modules_by_member().get(name)
    if module == "typing" and name[0].isupper():
        return "from typing import *"
    return f"from {module} import {name}" if module and re.search(rf"@{name}\b|\b{name}\(", code) else None


@cache
def _modules_by_member() -> dict[str, str]:
    modules = map(import_module, reversed(_USUAL_MODULES))
    return {name: module.__name__ for module in modules for name in getattr(module, "__all__", dir(module))}


class SolutionWatch(Watch):
    tried_signs = ("import",)

    def __init__(self, spec: Spec, pool: Pool | None) -> None:
        super().__init__(spec, pool)
        self._imports: Counter[str] = Counter()
        self._first_missing_name = self._first_undefined = self._first_slow = ""

    def sign_of(self, task: Task, prompt: Prompt | None, graded: Graded) -> str | None:
        failure, status = graded.verdict.failure, graded.verdict.status
        if failure and ran_out_after_a_pass(graded.verdict):
            self._first_slow = self._first_slow or self._advice_on_limit(task, status, failure)
            return "slow"
        if failure and status == "error":
            return self._sign_of_missing_name(task, graded.code, failure)
        is_body = status == "syntax_error" and _RETURN.search(graded.code) and not _HEADING.search(graded.code)
        return "body" if is_body else None

    def _advice_on_limit(self, task: Task, status: Status, failure: Failure) -> str:
        limit = "steps" if status == "step_limit" else "cpu_seconds"
        key, where = f"sandbox.{limit}", "a spec that has this file as agent.file" if self.from_file else "the spec"
        if getattr(task.limits, limit):
            key, where = f"limits.{limit}", "the task's row"
        cause = one_line(f"on task {task.task_id}, {failure.cause}", 250)
        return f"The first, {cause}. To find out, set {key} above that limit, in {where}."

    def _sign_of_missing_name(self, task: Task, code: str, failure: Failure) -> str | None:
        missing = _MISSING_NAME.search(failure.cause)
        if not missing:
            return None
        name = missing[1] or missing[2]
        if name in names_to_define(task) and name not in (defined := defined_names(code)):
            instead = f", and the solution defines {defined[-1]}" if defined else ""
            self._first_undefined = self._first_undefined or f"task {task.task_id} calls {name}{instead}"
            return "undefined"
        if missing[1] and (statement := import_for(name, code)):
            self._imports[statement] += 1
            self._first_missing_name = self._first_missing_name or name
            return "import"
        return None

    def explanations(self) -> dict[str, str]:
        if self.from_file:
            for_bodies = "Give each row its signature as `prompt`, beside its `completion` or its --text-field."
            for_names = (
                f"They may answer another dataset or other ids: check {self.option('--dataset', 'dataset')} and "
                "--id-field. Or their prompt hid the name, which it shows if it has one of the tests."
            )
        else:
            for_bodies = "Give the tasks their signature as starter_code, or ask for the whole function in `prompt`."
            for_names = "The prompt may hide the name: show a test in it, as {tests} does in prompt.template."
        texts = {
            "import": self._about_imports() if self.reaches("import", _IMPORT_SHARE) else "",
            "slow": f"solutions may be right but slow. {self._first_slow}",
        }
        if self.reaches("body", _BODY_SHARE):
            texts["body"] = f"solutions are a function's body with no signature. {for_bodies}"
        if self.reaches("undefined", _UNDEFINED_SHARE) and self.counts["undefined"] >= min(2, self.samples):
            first = f"(first: {one_line(self._first_undefined)})"
            texts["undefined"] = f"solutions do not define the function that the tests call {first}. {for_names}"
        return texts

    def _about_imports(self) -> str:
        imports = "; ".join(statement for statement, _ in self._imports.most_common(_MAX_IMPORTS_SHOWN))
        gain = self.gain("import", lambda task, reply: (replace(task, preamble=f"{task.preamble}\n{imports}"), reply))
        if not gain.passed:
            return ""
        option = self.option(f"--preamble {shlex.quote(imports)}", f'preamble: "{imports}"')
        keep = " Keep what the preamble already holds." if self.spec.preamble else ""
        return (
            f"solutions raise NameError on a standard name, such as {self._first_missing_name}."
            f"{gain.sentence('With the imports')} If their prompt supplied those, add {option}.{keep}"
        )


class CommonFailure:
    def __init__(self) -> None:
        self._samples = 0
        self._counts: Counter[tuple[_Way, tuple[str, ...]]] = Counter()
        self._examples: dict[_Way, str] = {}

    def see(self, task: Task, graded: Graded, signs: tuple[str, ...]) -> None:
        """`signs` are those that may explain the sample's failure."""
        self._samples += 1
        status, failure = graded.verdict.status, graded.verdict.failure
        if status in ("passed", "wrong_answer"):
            return
        way = (status, (failure.exception or "") if failure and status == "error" else "")
        if way not in self._examples and len(self._examples) < _MAX_WAYS:
            self._examples[way] = f"task {task.task_id}" + (f", {failure.cause}" if failure else "")
        if way in self._examples:
            self._counts[way, signs] += 1

    def warnings(self, reported: Collection[str]) -> list[str]:
        """Says nothing if the signs that were `reported` explain most of those failures."""
        failed: Counter[_Way] = Counter()
        explained: Counter[_Way] = Counter()
        for (way, signs), count in self._counts.items():
            failed[way] += count
            explained[way] += count * any(sign in reported for sign in signs)
        for way, count in failed.most_common(1):
            if count >= _FEWEST_SAMPLES and count * 2 > self._samples and explained[way] * 2 <= count:
                return [self._warning(way, count)]
        return []

    def _warning(self, way: _Way, count: int) -> str:
        status, exception = way
        return (
            f"{count:,} of {self._samples:,} samples fail in the same way, with {one_line(exception, 80) or status} "
            f"(first: {one_line(self._examples[way], 200)}). That usually comes from the set-up, not the model. "
            f"See them with `mbpp-runner show RESULTS --status {status}`. {_ADVICE.get(exception or status, '')}"
        ).rstrip()
