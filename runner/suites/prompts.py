"""Build the text that a model is asked, from a suite's preset or a user's template."""

from collections.abc import Sequence

from runner.core.records import Prompt
from runner.core.tasks import Task
from runner.core.text import without_blanks
from runner.spec.checks import fill, split_at_examples
from runner.spec.model import Api, PromptSpec
from runner.suites.protocol import PromptStyle
from runner.suites.registry import SUITES
from runner.suites.styles import shown_tests, tidy


def build_prompt(spec: PromptSpec, task: Task, examples: Sequence[Task], *, api: Api = "chat") -> Prompt:
    """The prompt for one task. An example that would give away its reference solution is left out."""
    style = _style(spec, task, api)
    solved = [_solved(spec, example, api) for example in examples if not _gives_away(example, task)]
    opening = fill(split_at_examples(spec.template)[0], _placeholders(task)) if spec.template else ""
    text = opening + "\n\n".join([*solved, style.ask(task)])
    return Prompt(
        text=style.stripped(text) if is_stripped(spec, task, api) else text,
        system=spec.system or None,
        stop=style.stop if spec.stop is None else spec.stop,
        added_stop=style.added_stop if spec.stop is None else (),
    )


def is_stripped(spec: PromptSpec, task: Task, api: Api) -> bool:
    """Whether white space is removed from the prompt's end: the spec's choice, or else the preset's."""
    return _style(spec, task, api).strip if spec.strip is None else spec.strip


def _solved(spec: PromptSpec, example: Task, api: Api) -> str:
    style = _style(spec, example, api)
    return style.ask(example) + style.answer(example)


def _style(spec: PromptSpec, task: Task, api: Api) -> PromptStyle:
    if spec.template is None:
        return SUITES[task.suite].prompt_style(task, spec.preset or "chat", api)
    pattern = split_at_examples(spec.template)[1]
    gap = "" if pattern.endswith("\n") else "\n"
    return PromptStyle(lambda each: fill(pattern, _placeholders(each)), lambda each: gap + tidy(each.code or ""))


def _placeholders(task: Task) -> dict[str, str]:
    tests = shown_tests(task)
    return {
        "text": task.text,
        "prompt": task.text,
        "tests": "\n".join(tests),
        "first_test": "".join(tests[:1]),
        "setup": task.setup,
        "task_id": str(task.task_id),
        "starter_code": task.starter_code,
        "test": task.test_program,
        "entry_point": task.tested_function or "",
    }


def _gives_away(example: Task, task: Task) -> bool:
    """Whether the example holds the task's solution. MBPP repeats a few tasks under other ids, across its splits."""
    if example.task_id == task.task_id:
        return True
    return bool(task.code and example.code and without_blanks(task.code) in without_blanks(example.code))
