"""The tasks that a `Harness` scores."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core.errors import InputError
from runner.core.tasks import Task, TaskId
from runner.spec.loading import parse_spec
from runner.suites import default_split, load_dataset, select_ids, without_benchmarks
from runner.suites.checking import refuse_unusable

if TYPE_CHECKING:
    from runner.api.grader import Grader, TaskLike


class TaskSet:
    """A split of `dataset`, or of the file of tasks at `dataset_path`.

    `exclude` names benchmarks whose tasks, and repeats of them, are left out: `exclude=["mbpp", "mbpp-plus"]`.
    """

    default_dataset = "mbpp"

    def __init__(
        self,
        dataset_path: str | Path | None = None,
        split: str | None = None,
        *,
        dataset: str | None = None,
        limit: int | None = None,
        task_ids: Sequence[TaskId] | None = None,
        challenge_tests: bool = False,
        exclude: Iterable[str | Path] = (),
    ) -> None:
        self._source = (dataset or self.default_dataset) if dataset_path is None else Path(dataset_path)
        self._dataset = load_dataset(self._source, challenge_tests=challenge_tests)
        self._settings = {
            "dataset": {"path": str(self._source)} if self._dataset.own else self._dataset.name,
            "split": split or default_split(Path(self._source) if self._dataset.own else self._dataset.name),
            "limit": limit,
            "tasks": None if task_ids is None else list(task_ids),
            "challenge_tests": challenge_tests,
        }
        settings = {**self._settings, "agent": "reference"}
        spec = parse_spec(settings, source=type(self).__name__)
        self._split = spec.split
        ids = select_ids(self._dataset, spec.split, limit=None if exclude else spec.limit, ids=spec.tasks)
        if exclude:
            kept = without_benchmarks(self._dataset, self._dataset.by_id.only(ids).values(), exclude)
            ids = [task.task_id for task in kept[: spec.limit]]
            if not ids:
                raise InputError(f"`exclude` leaves no task of {self.name()}. Choose another split, such as train.")
            self._settings |= {"limit": None, "tasks": ids}
        self._tasks = self._dataset.by_id.only(ids)
        refuse_unusable(self._dataset, self._tasks.values())
        self._grader: Grader | None = None

    def __getstate__(self) -> dict[str, object]:
        # A copy starts its own sandbox.
        return vars(self) | {"_grader": None}

    def name(self) -> str:
        """The dataset and the split, such as `mbpp-test`."""
        return f"{self._dataset.name}-{self._split}"

    def tasks(self) -> list[Task]:
        """The tasks, with their references and held-out tests. An agent under test must not see them."""
        return list(self._tasks.values())

    def evaluate(self, task: "TaskLike", output: object) -> bool:
        """Whether a reply passes all the tests of a task. `output` is text, or has it in `.output`."""
        from runner.agents.python import text_of
        from runner.api.grader import Grader

        if isinstance(task, int | str):
            task_id = self._dataset.suite.parse_id(task)
            task = task if task_id is None else self._dataset.by_id.get(task_id, task)
        self._grader = self._grader or Grader(1, dataset=self._source)
        return self._grader.grade([(task, text_of(output))], extract=True)[0].passed


class MBPP(TaskSet):
    """MBPP's tasks, or with `dataset` or `dataset_path` any others.

    bench = MBPP(split="test", limit=20)
    task = bench.tasks()[0]
    bench.evaluate(task, task["code"])  # True
    """


class HumanEval(TaskSet):
    """HumanEval's tasks, or with `dataset="humaneval-plus"` those of HumanEval+.

    results = Harness(my_agent, HumanEval()).run()
    """

    default_dataset = "humaneval"
