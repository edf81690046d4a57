"""Conversations: ask again after a failed visible test, and check the feedback of stored ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from runner.core.records import Exchange, Reply, Request, Verdict
from runner.core.statuses import Status
from runner.core.tasks import Task, TaskId
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.sources import Conversation
from runner.results.store import ResultsFile
from runner.workers.pools import Pool, grade_stream

# One sentence for both limits: which of the two stops a slow program can depend on the machine.
_TOO_SLOW = "It did not finish in time. Look for an endless loop, or use a faster method."
_FIXED: dict[Status, str] = {
    "no_code": "Your answer holds no code.",
    "step_limit": _TOO_SLOW,
    "time_limit": _TOO_SLOW,
    "memory_limit": "It used too much memory.",
    "crashed": "Its process ended before the test did.",
}


def feedback_on(visible: Verdict) -> str | None:
    """None if the visible tests pass."""
    if not (failure := visible.failure):
        return None
    where = f"Your solution fails this test:\n{failure.test}" if failure.test else "Your solution cannot be used."
    line = f" (line {failure.line})" if failure.line else ""
    why = _FIXED.get(visible.status) or f"Result: {failure.cause}{line}"
    return f"{where}\n{why}\nCorrect it, and give the whole solution again."


def converse(benchmark: Benchmark, pool: Pool, request: Request, ask: Callable[[Request], Reply]) -> Conversation:
    """Ask until a reply passes the visible tests, or the turns are used up. Held-out tests play no part."""
    turns: Conversation = []
    while True:
        reply = ask(request)
        feedback = None
        if request.turn < benchmark.spec.turns and reply.is_answer:
            feedback = feedback_on(grade_visible(benchmark, pool, request.task_id, reply))
        turns.append((reply, feedback))
        if feedback is None:
            return turns
        history = (*request.prompt.history, Exchange(reply.text, feedback))
        request = replace(request, prompt=replace(request.prompt, history=history))


def grade_visible(benchmark: Benchmark, pool: Pool, task_id: TaskId, reply: Reply) -> Verdict:
    task = benchmark.tasks[task_id]
    return pool.submit(benchmark.visible(task), benchmark.code(task, reply), benchmark.spec.sandbox).result()


def wrong_feedback(results: ResultsFile, benchmark: Benchmark, pool: Pool) -> Iterator[tuple[str, bool]]:
    """Each difference, and whether a clock decided the verdict behind it."""

    def jobs() -> Iterator[tuple[tuple[str, str | None], Task, str]]:
        for stored in results.tasks() if benchmark.spec.turns > 1 else ():
            task = benchmark.tasks.get(stored.task_id)
            for index, graded in enumerate(stored.samples if task else ()):
                # The last turn that the spec allows gets no feedback, whatever its verdict.
                for number, turn in enumerate(graded.turns[: benchmark.spec.turns - 1], 1):
                    if task and turn.reply.is_answer:
                        where = f"task {task.task_id}, sample {index}, turn {number}"
                        yield (where, turn.feedback), benchmark.visible(task), benchmark.code(task, turn.reply)

    for (where, stated), verdict in grade_stream(pool, jobs(), benchmark.spec.sandbox):
        if stated != feedback_on(verdict):
            by_clock = bool(verdict.failure and verdict.failure.by_clock)
            yield f"{where}: the feedback is not what the visible tests give", by_clock
