"""Build the text that a model is asked, from a suite's preset or a user's template."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from runner.core.records import Api, Prompt
from runner.core.tasks import Task
from runner.core.text import closest, without_blanks
from runner.suites.protocol import PromptStyle, shown_tests, tidy
from runner.suites.registry import SUITES

# `prompt` is the paper's name for `text`.
TASK_FIELDS = ("text", "prompt", "tests", "first_test", "setup", "task_id", "starter_code", "test", "entry_point")
_SHOW_THE_TASK = {"text", "prompt", "tests", "first_test", "starter_code", "test"}
_EXAMPLES = "examples"
_NAME = r"[A-Za-z_]\w*+(?:[.\[!][^{}\s]*+)?"
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")
_REFERENCE = ("code", "solution", "canonical_solution", "reference", "answer")


@dataclass(frozen=True, slots=True)
class PromptSpec:
    """A preset or a template, never both. `system`, `stop` and `strip` replace the preset's when they are not None."""

    preset: str | None = "chat"
    template: str | None = None
    system: str | None = None
    stop: tuple[str, ...] | None = None
    strip: bool | None = None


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


def fill(template: str, fields: Mapping[str, str]) -> str:
    """One pass, so that braces in a task's own text stay as they are. `{{name}}` gives `{name}`."""
    return _PLACEHOLDER.sub(lambda found: found[1] or fields[found[2]], template)


def split_at_examples(template: str) -> tuple[str, str]:
    """The part that is said once, and the part that is said for each example and then for the task."""
    for found in _PLACEHOLDER.finditer(template):
        if found[2] == _EXAMPLES:
            return template[: found.start()], template[found.end() :].lstrip("\n")
    return "", template


def template_mistakes(template: str) -> Iterator[str]:
    names = _names(template)
    unknown = [name for name in dict.fromkeys(names) if name not in (*TASK_FIELDS, _EXAMPLES)]
    for name in unknown:
        if name in _REFERENCE:
            yield f"{{{name}}} is not a placeholder: a prompt never holds the reference solution."
        else:
            near = closest(name, (*TASK_FIELDS, _EXAMPLES))
            hint = f"did you mean {{{near}}}?" if near else f"use {', '.join(f'{{{n}}}' for n in TASK_FIELDS)}."
            yield f"{{{name[:40]}}} is not a placeholder; {hint} To keep it as text, double its braces."
    if names.count(_EXAMPLES) > 1:
        yield "{examples} can appear only once."
    if not unknown and not _SHOW_THE_TASK & set(_names(split_at_examples(template)[1])):
        after = " after {examples}" if _EXAMPLES in names else ""
        yield f"the template never shows the task. Put {{text}} or {{tests}} in it{after}, in single braces."


def _names(template: str) -> list[str]:
    return [found[2] for found in _PLACEHOLDER.finditer(template) if found[2]]
