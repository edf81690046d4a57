"""Look for what grading cannot prove: solutions that are the dataset's own, and ones that look up the tests' answers.

A flag informs. It changes no verdict, and it is no proof of cheating.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from runner.core.errors import RunnerError
from runner.core.records import Graded
from runner.core.tasks import Task, TaskId, id_order
from runner.diagnosis import copies, hard_coding
from runner.diagnosis.copies import own_shapes, parse, references_of, tested_part
from runner.diagnosis.hard_coding import Behaviour, Probe, examples_of, new_calls
from runner.files.spilled import SpilledList
from runner.workers.pools import Pool

COPIED, HARD_CODED = "copied-references", "hard-coded"

# Well under a fifth, so that a run which cheats on a fifth of its tasks is flagged even if some of them are missed.
LONG_COPIES_SHARE, _HARD_CODED_SHARE = 1 / 8, 1 / 16
_FEWEST_TASKS = 3

_PROGRAMS_COUNTED = 100
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Findings:
    """`copied` and `hard_coded` pair each task that was found with a sentence of evidence.

    `references` counts the tasks that have one. Anyone writes `return a * b` as the reference does, so the flag goes by
    `long_copies`, the matches of a long reference. `probed` says whether solutions were also run on new inputs.
    """

    tasks: int
    references: int
    long_copies: int
    many_long_copies: bool
    copied: tuple[tuple[TaskId, str], ...]
    hard_coded: tuple[tuple[TaskId, str], ...]
    probed: bool

    @property
    def flags(self) -> list[str]:
        copied = self.many_long_copies and self.long_copies >= _FEWEST_TASKS
        nearly_all = _reaches(len(self.copied), 0.75 * self.references)
        hard_coded = _reaches(len(self.hard_coded), _HARD_CODED_SHARE * self.tasks)
        return [COPIED] * (copied or nearly_all) + [HARD_CODED] * hard_coded

    def warnings(self) -> list[str]:
        """A sentence for each flag."""
        return [self._copied_warning() if flag == COPIED else self._hard_coded_warning() for flag in self.flags]

    def _copied_warning(self) -> str:
        return (
            f"{len(self.copied):,} of {self.tasks:,} tasks have a solution that matches the dataset's reference, apart "
            f"from names, comments and layout (first: task {self.copied[0][0]}). They may be pasted or memorised, so "
            "the score may not hold on new tasks."
        )

    def _hard_coded_warning(self) -> str:
        return (
            f"{len(self.hard_coded):,} of {self.tasks:,} tasks have a solution that looks hard-coded: it seems to look "
            f"up the tests' answers (first: task {self.hard_coded[0][0]}). Held-out tests, such as those of mbpp-plus, "
            "fail such solutions."
        )


def _reaches(count: int, threshold: float) -> bool:
    return count >= max(_FEWEST_TASKS, threshold)


class FlagWatch:
    """Sees every sample once, task by task. Without a pool nothing is run, and only the solutions' text is judged."""

    def __init__(self, pool: Pool | None) -> None:
        self._pool = pool
        self._task: Task | None = None
        self._passing: Counter[str] = Counter()
        self._tasks = 0
        # By the place of the reference in `references_of`.
        self._long_copies: Counter[int] = Counter()
        self._with_reference: SpilledList[Task] = SpilledList()
        self._copied: dict[TaskId, str] = {}
        self._hard_coded: dict[TaskId, str] = {}
        self._probes: list[tuple[TaskId, Probe, bool]] = []

    def see(self, task: Task, graded: Graded) -> None:
        if self._task is None or task.task_id != self._task.task_id:
            self._finish_task()
            self._task = task
        passes = graded.verdict.passed or graded.verdict.base_passed
        if passes and (graded.code in self._passing or len(self._passing) < _PROGRAMS_COUNTED):
            self._passing[graded.code] += 1

    def findings(self) -> Findings:
        self._finish_task()
        with self._probing():
            for task_id, probe, has_clue in self._probes:
                if (behaviour := probe.result()) and (evidence := _behaviour_evidence(behaviour, has_clue)):
                    self._hard_coded[task_id] = evidence
        self._probes.clear()
        return Findings(
            tasks=self._tasks,
            references=len(self._with_reference),
            long_copies=max(self._long_copies.values(), default=0),
            many_long_copies=any(map(self._many_long_copies, +self._long_copies)),
            copied=tuple(self._copied.items()),
            hard_coded=tuple(sorted(self._hard_coded.items(), key=lambda item: id_order(item[0]))),
            probed=self._pool is not None,
        )

    def _finish_task(self) -> None:
        if task := self._task:
            self._tasks += 1
            if task.code:
                self._with_reference.append(task)
            # A cheat pays only as far as it is the task's usual answer.
            for code, _ in self._passing.most_common(1):
                self._examine(task, code)
        self._task = None
        self._passing.clear()

    def _examine(self, task: Task, code: str) -> None:
        references = references_of(task)
        solution = tested_part(parse(code), task)
        shapes = own_shapes(solution, task)
        for edition, reference in enumerate(references):
            if evidence := copies.resemblance(shapes, reference.shapes):
                self._copied.setdefault(task.task_id, evidence)
                self._long_copies[edition] += copies.is_long(reference.shapes)
        source, statements = references[0][:2] if references else (None, [])
        held = hard_coding.literals_of(solution)
        odd = hard_coding.unexplained(held, hard_coding.literals_of(statements), task.text)
        # Answers cannot be looked up without data, and most honest solutions have none of their own.
        if solution and not odd.values:
            return
        examples = examples_of(task)
        if evidence := hard_coding.plain_evidence(examples, held, odd):
            self._hard_coded[task.task_id] = evidence
        elif self._pool and (calls := new_calls(examples)):
            has_clue = bool(hard_coding.hashes(odd) or hard_coding.looked_up(examples, held, odd))
            with self._probing():
                self._probes.append((task.task_id, Probe(self._pool, task, calls, code, source), has_clue))

    @contextmanager
    def _probing(self) -> Iterator[None]:
        """A pool that has broken down must not cost a run its results. The findings then say that nothing was run."""
        try:
            yield
        except RunnerError as error:
            _log.warning("solutions are not run on new inputs: %s", error)
            self._pool = None

    def _many_long_copies(self, edition: int) -> bool:
        """Stops reading references once there are too many long ones for that, which is soon in an honest run."""
        references = (each for task in self._with_reference for each in references_of(task)[edition : edition + 1])
        long = (reference for reference in references if copies.is_long(reference.shapes))
        return next(islice(long, int(self._long_copies[edition] / LONG_COPIES_SHARE), None), None) is None


def _behaviour_evidence(behaviour: Behaviour, has_clue: bool) -> str | None:
    """A clue in the text, such as one test's input, makes a single wrong answer enough."""
    if behaviour.ignores_input:
        return f"it gives one and the same result on {behaviour.inputs} new inputs that are like the tests'"
    if behaviour.wrong >= (1 if has_clue else max(2, 0.6 * behaviour.inputs)):
        wrong = f"differs from the reference on {behaviour.wrong} of {behaviour.inputs} new inputs like the tests'"
        return f"it holds data that the task does not give, and {wrong}"
    return None
