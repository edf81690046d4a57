"""From a reply to the program that is graded."""

from runner.core.records import Prompt, Reasoning, Reply
from runner.core.tasks import Task
from runner.judges.names import required_names
from runner.suites.registry import SUITES


def program_of(task: Task, reply: Reply, prompt: Prompt | None = None, reasoning: Reasoning = "auto") -> str:
    """`prompt` is the one that the reply answers, if that is known."""
    if not reply.is_answer:
        return ""

    def extract(text: str) -> str:
        from runner.extraction import Question, extract_code

        question = Question(
            names=() if task.is_script else names_to_define(task),
            description=task.text,
            starter_code=task.starter_code,
            is_script=task.is_script,
            prompt=prompt.text if prompt else "",
            stop=prompt.all_stop if prompt else (),
            # A server that puts the reasoning in a field of its own has removed the closing tag too.
            reasoning_is_open=reasoning == "open" and not reply.reasoning,
        )
        return extract_code(text, question)

    return SUITES[task.suite].program(task, reply, extract)


def names_to_define(task: Task) -> tuple[str, ...]:
    return (task.entry_point,) if task.entry_point and task.entry_point.isidentifier() else required_names(task)
