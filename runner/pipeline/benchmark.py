"""What a spec asks: its tasks, their prompts, and the code that a reply stands for."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from runner.agents.protocol import request_seed
from runner.core.records import Environment, Failure, Prompt, Reply, Request, Verdict
from runner.core.syntax import changed_by, excess, names_in, parse_or_none
from runner.core.tasks import Task, TaskId
from runner.results import audit
from runner.results.corrections import rules_of
from runner.results.model import Protocol
from runner.spec.model import Spec, api_of
from runner.suites import Dataset, draw_examples, load_dataset
from runner.suites.checking import refuse_unusable
from runner.suites.programs import program_of
from runner.suites.prompts import build_prompt
from runner.suites.protocol import Tasks
from runner.suites.rows import with_preamble
from runner.suites.selection import select_ids, split_ids


def shown(task: Task, visible_tests: int | None) -> Task:
    """The task as a prompt sees it: all but its first `visible_tests` tests have become hidden ones."""
    if visible_tests is None or visible_tests >= len(task.tests) + len(task.io_tests) + len(task.call_tests):
        return task
    tests, data_count = task.tests[:visible_tests], max(0, visible_tests - len(task.tests))
    held_out = task.tests[visible_tests:]
    return replace(
        task,
        tests=tests,
        hidden_tests=held_out + task.hidden_tests,
        io_tests=task.io_tests[:data_count],
        hidden_io_tests=task.io_tests[data_count:] + task.hidden_io_tests,
        call_tests=task.call_tests[:data_count],
        hidden_call_tests=task.call_tests[data_count:] + task.hidden_call_tests,
        setup=_setup_without(task.setup, tests, held_out) if task.setup and held_out else task.setup,
    )


def visible_only(task: Task, visible_tests: int | None) -> Task:
    """A task that has no other tests than the visible ones. Feedback and `env.check` are graded on it."""
    view = shown(task, visible_tests)
    setup = _setup_without(view.setup, view.tests, task.hidden_tests) if view.setup else ""
    return replace(
        view, setup=setup, hidden_tests=(), hidden_io_tests=(), hidden_call_tests=(), plus=None, test_program=""
    )


@lru_cache(maxsize=64)
def _setup_without(setup: str, visible: tuple[str, ...], held_out: tuple[str, ...]) -> str:
    """The setup code, less the statements that only build the inputs or answers of held-out tests."""
    # Tasks that a results file embeds have not been checked yet.
    if not held_out or excess(setup, *visible, *held_out):
        return setup
    statements = parse_or_none(setup) or []

    def used_by(tests: tuple[str, ...]) -> set[str]:
        names = {name for test in tests for each in parse_or_none(test) or () for name in names_in(each)}
        return _with_sources(names, statements)

    secret = used_by(held_out) - used_by(visible)
    kept = [statement for statement in statements if not changed_by(statement) & secret]
    return setup if len(kept) == len(statements) else "\n".join(map(ast.unparse, kept))


def _with_sources(names: set[str], statements: list[ast.stmt]) -> set[str]:
    """The names, and all those that the statements use to build them."""
    while more := {name for each in statements if changed_by(each) & names for name in names_in(each)} - names:
        names = names | more
    return names


def verdict_without_answer(task: Task, reply: Reply) -> Verdict:
    """The verdict of a sample for which the provider gave no text."""
    if reply.prompt_too_long:
        return Verdict("prompt_too_long", Failure("the prompt does not fit the model's context"), task.base_failed)
    return Verdict("refused", Failure(reply.refusal or "the provider refused"), task.base_failed)


class Benchmark:
    def __init__(self, spec: Spec, dataset: Dataset | None = None) -> None:
        self.spec = spec
        self.dataset = dataset or load_dataset(
            spec.dataset, challenge_tests=spec.challenge_tests, fields=spec.dataset_fields, skip_unreadable=True
        )
        if self.dataset.unreadable:
            refuse_unusable(self.dataset, self.dataset.by_id.values())
        self.name = f"{self.dataset.name}-{spec.split}"
        self.split_ids = frozenset(split_ids(self.dataset, spec.split))
        selected = select_ids(self.dataset, spec.split, limit=spec.limit, ids=spec.tasks)
        self.tasks = self.dataset.by_id.only(selected, partial(with_preamble, preamble=spec.preamble))
        # Tasks that a results file embeds have no places, and are checked only if they are graded.
        if self.dataset.places or not self.dataset.own:
            refuse_unusable(self.dataset, self.tasks.values())
        self.asks = spec.asks
        examples = draw_examples(self.dataset, self.tasks.values(), spec.few_shot)
        self.examples = [shown(example, spec.visible_tests) for example in examples]
        self.example_ids = tuple(example.task_id for example in self.examples) if self.asks else ()
        self.rules = rules_of(self.dataset.suite.name)

    @property
    def split_size(self) -> int:
        return self.dataset.whole_split or len(self.split_ids)

    def is_partial(self, task_ids: Iterable[TaskId]) -> bool:
        return self.dataset.whole_split is not None or set(task_ids) != self.split_ids

    def tasks_to_store(self, task_ids: Iterable[TaskId]) -> Tasks:
        """What results embed of a user's own tasks, for a run that has samples of `task_ids`.

        A run on a whole split can be ranked, so it keeps the whole set, by which the set's hash is checked.
        """
        needed = set(task_ids)
        if not self.is_partial(needed):
            return self.dataset.by_id
        # With these, the spec chooses the same tasks and examples from the part as it did from the whole.
        if self.spec.tasks or self.examples:
            needed |= {*self.tasks, *(example.task_id for example in self.examples)}
        return self.dataset.by_id.only(task_id for task_id in self.dataset.by_id if task_id in needed)

    def prompt(self, task: Task) -> Prompt:
        return build_prompt(
            self.spec.prompt, shown(task, self.spec.visible_tests), self.examples, api=api_of(self.spec.agent)
        )

    def prompt_sent(self, task: Task) -> Prompt | None:
        return self.prompt(task) if self.asks else None

    def visible(self, task: Task) -> Task:
        return visible_only(task, self.spec.visible_tests)

    def requests(self) -> Iterator[Request]:
        for task in self.tasks.values():
            prompt = self.prompt(task)
            for index in range(self.spec.samples):
                seed = request_seed(self.spec.seed, task.task_id, index)
                yield Request(task.task_id, index, prompt, seed, preset_stop=self.spec.prompt.stop is None)

    def code(self, task: Task, reply: Reply) -> str:
        return program_of(task, reply, self.prompt_sent(task), self.spec.reasoning)

    def protocol(self, task_ids: list[TaskId], rules: int, environment: Environment) -> Protocol:
        prompts = (self.prompt(self.tasks[task_id]) for task_id in task_ids)
        return audit.protocol(
            self.spec,
            dataset_sha256=self.dataset.sha256,
            task_ids=task_ids,
            prompts=prompts if self.asks else "none" if self.spec.agent == "reference" else "unknown",
            rules=rules,
            environment=environment,
        )
