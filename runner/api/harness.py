"""Score an agent on a set of tasks from Python, through the command line's pipeline, and read the results."""

import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from runner.agents.python import PythonAgent, text_of
from runner.api.grader import Grader, TaskLike
from runner.core.errors import IncompleteError, InputError
from runner.core.log import Progress
from runner.core.tasks import Limits, Task, TaskId
from runner.core.text import one_line
from runner.pipeline import run as pipeline
from runner.results.folder import open_run
from runner.results.model import TaskResult
from runner.results.report import second_opinion, summary_lines
from runner.results.store import FILE_NAME
from runner.results.summary import Count, score
from runner.spec.loading import parse_spec
from runner.spec.model import PythonSpec
from runner.suites import default_split, load_dataset, select_ids, without_benchmarks
from runner.suites.checking import refuse_unusable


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

    def evaluate(self, task: TaskLike, output: object) -> bool:
        """Whether a reply passes all the tests of a task. `output` is text, or has it in `.output`."""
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


class Results:
    """A results file. `summary`, `digest` and `warnings` are as the file has them.

    results = Results("results/my-model")
    print(results)  # the summary that the command line prints
    print(results.pass_rate(), results.summary.statuses)
    """

    def __init__(self, path: str | Path) -> None:
        self._file, *others = open_run(Path(path))
        if others:
            raise InputError(f"{path} is a run on several datasets. Name one, such as {self._file.path.parent}.")
        self._stopped_by: str | None = None
        self._agent_error: Exception | None = None
        self._keep_file: Callable[[], object] = lambda: None
        self.path = self._file.path
        self.summary = self._file.head.summary
        self.digest = self._file.head.digest
        self.warnings = self._file.head.warnings

    def __repr__(self) -> str:
        head = self._file.head
        warned = (f"Warning: {one_line(warning)}" for warning in head.warnings)
        return "\n".join([*summary_lines(head), *second_opinion(head.summary), *warned])

    def pass_rate(self, k: int = 1) -> float:
        """pass@k, from 0 to 1. An incomplete run has no score."""
        if not self.summary.complete:
            message = f"The run is incomplete, so it has no score. {self._stopped_by or ''}".strip()
            raise IncompleteError(message) from self._agent_error
        if str(k) in self.summary.pass_at:
            return self.summary.pass_at[str(k)]
        outcomes = ([sample.verdict.passed for sample in task.samples] for task in self.tasks())
        counts = [Count(len(each), sum(each)) for each in outcomes]
        if not 1 <= k <= min(count.samples for count in counts):
            raise InputError(f"pass@{k} needs at least {k} samples of every task. Raise `samples`.")
        return score(counts, k).value

    def tasks(self) -> Iterator[TaskResult]:
        """Each task with its samples, read from the file as they are needed."""
        return self._file.tasks()

    def save(self, path: str | Path) -> None:
        """Copy the file to `path`, or into it if it is a folder. Missing folders are made."""
        target = Path(os.path.expanduser(path))
        if os.path.isdir(target) or str(path).endswith(("/", os.sep)):
            target /= FILE_NAME
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(shutil.SameFileError):
                shutil.copyfile(self.path, target)
        except OSError as error:
            self._keep_file()
            error.add_note(f"The results were not saved there. They are kept in {self.path}.")
            raise


class Harness:
    """Asks `agent` for each task of `benchmark`, and grades the replies.

        results = Harness(agent=lambda prompt: ask_my_model(prompt), benchmark=MBPP(limit=20), turns=3).run()
        print(results.pass_rate(), results.summary.pass_by_turn)

    The agent is a function of `prompt` or of `prompt, env`, an object with `run(prompt, env)`, or a spec's `agent`
    value. With `extract=False`, a Python agent returns programs, which are run as they are. With a `version` and an
    `out` folder, its replies are stored as they come, and a second `run()` asks only for the missing ones.
    """

    def __init__(
        self,
        agent: object,
        benchmark: TaskSet,
        *,
        name: str = "run",
        few_shot: int = 0,
        prompt: str | Mapping[str, Any] | None = None,
        samples: int = 1,
        pass_at: Sequence[int] = (1,),
        seed: int = 0,
        limits: Limits | None = None,
        concurrency: int = 1,
        workers: int | None = None,
        ray: str | None = None,
        out: str | Path | None = None,
        turns: int = 1,
        visible_tests: int | None = None,
        extract: bool = True,
        reasoning: str = "auto",
        preamble: str = "",
        about: Mapping[str, Any] | None = None,
        version: str | None = None,
        fresh: bool = False,
    ) -> None:
        python = None if isinstance(agent, str | Mapping) else PythonSpec(bool(extract))
        if not python and (version is not None or not extract):
            raise InputError("`version` and `extract` are for agents written in Python. Leave them out.")
        if version is not None and not out:
            raise InputError("A `version` lets a run resume from its folder. Give `out` too.")
        settings = benchmark._settings | {
            "agent": "reference" if python else agent,
            "few_shot": few_shot,
            "prompt": prompt,
            "samples": samples,
            "pass_at": list(pass_at),
            "seed": seed,
            "sandbox": asdict(limits or Limits()),
            "ray": ray,
            "turns": turns,
            "visible_tests": visible_tests,
            "reasoning": reasoning,
            "preamble": preamble,
            "about": about,
        }
        self._spec = parse_spec(settings, source="Harness", default_name=name, python=python)
        self._dataset = benchmark._dataset
        self._agent, self._concurrency, self._out = agent, concurrency, out
        self._version = None if version is None else str(version)
        self._options = pipeline.Options(workers, fresh=fresh)

    def run(self) -> Results:
        """Without `out`, the file lasts as long as the returned object."""
        wanted, agent = self._spec.agent, None
        if isinstance(wanted, PythonSpec):
            agent = PythonAgent(self._agent, self._concurrency, extract=wanted.extract, version=self._version)
        out = Path(self._out or tempfile.mkdtemp(prefix="mbpp-results-"))
        try:
            outcome = pipeline.run(self._spec, out, self._options, Progress(), agent=agent, dataset=self._dataset)
        except BaseException:
            if not self._out:
                shutil.rmtree(out, ignore_errors=True)
            raise
        results = Results(outcome.path)
        if not self._out:
            # Tied to the reader, which an iterator over the tasks keeps alive.
            results._keep_file = weakref.finalize(results._file, shutil.rmtree, out, ignore_errors=True).detach
        results._stopped_by, results._agent_error = outcome.stopped_by, agent.last_error if agent else None
        kept = f"The earlier results are kept as {outcome.kept}." if outcome.kept else None
        for message in filter(None, (*results.warnings, outcome.stopped_by, kept)):
            warnings.warn(message, stacklevel=2)
        return results
