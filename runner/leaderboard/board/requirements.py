"""Check that a submission has the board's settings and tasks, and all of its samples. Nothing is graded."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from hashlib import sha256
from typing import Any, NamedTuple

from runner.core.tasks import TaskId, id_order
from runner.core.text import counted
from runner.leaderboard.board.settings import Board, Listing
from runner.pipeline.benchmark import Benchmark
from runner.results.comparability import benchmark_title, setting, temperature_sent
from runner.results.model import Head, TaskResult, agent_kind, is_reference
from runner.spec.loading import public_spec, stored_spec

# Every other key must have the board's value, which is the default where the board leaves it out.
_FREE = {"name", "about", "ray", "pass_at"}
_CHECKED_APART = {"dataset", "limit", "tasks", "samples", "sandbox", "agent"}
_WITHOUT_AN_ENDPOINT = {"file": "a samples file", "command": "a command", "python": "a Python agent"}

# What a submitter may make the build grade, where the board does not set `samples`.
MOST_SAMPLES = 200
# With fewer tasks than this, a pattern can be chance.
_ENOUGH_TASKS = 20


def benchmark_for(head: Head, board: Board) -> Benchmark | None:
    """The board's benchmark that has the run's dataset."""
    own = head.dataset.own_tasks is not None
    same = (b for b in board.benchmarks if (b.dataset.sha256, b.dataset.own) == (head.dataset.sha256, own))
    return next(same, None)


def mismatches(head: Head, board: Board) -> Iterator[str]:
    """Why the run is not of the board's protocol. Raises InputError if its spec is not valid."""
    if (benchmark := benchmark_for(head, board)) is None:
        names = " and ".join(each.name for each in board.benchmarks)
        yield f"its dataset is not the board's: it has {benchmark_title(head)}, and the board has {names}"
        return
    if is_reference(head):
        yield "it grades the dataset's own reference solutions"
        return
    if not head.summary.complete:
        yield "it is incomplete"
    theirs, ours = public_spec(stored_spec(head.spec)), public_spec(benchmark.spec)
    free = _FREE | _CHECKED_APART | ({"seed"} - set(board.named))
    if not board.fixes_prompts or agent_kind(head) == "file":
        free |= {"prompt", "few_shot"}
    for key in (key for key in theirs | ours if key not in free):
        yield from _differs(key, theirs.get(key), ours.get(key))
    if board.fixes_prompts and agent_kind(head) == "file":
        yield "it comes from a samples file, whose prompts are unknown, and the board sets the prompts"
    yield from _in_limits(theirs, benchmark)
    wanted = {key: ours["agent"][key] for key in board.named_for_agent}
    if waived_temperature(head, board):
        del wanted["temperature"]
    yield from _in_agent(head, theirs["agent"], wanted)


def waived_temperature(head: Head, board: Board) -> bool:
    """Whether the run sent no temperature, to a board that names one but accepts models that take none."""
    waives = board.temperature_optional and "temperature" in board.named_for_agent
    return waives and agent_kind(head) == "endpoint" and temperature_sent(head) is None


def _in_limits(theirs: dict[str, Any], benchmark: Benchmark) -> Iterator[str]:
    """Tighter limits gave the run no advantage, unless they shaped the feedback of a later turn."""
    for name, ours in asdict(benchmark.spec.sandbox).items():
        if theirs["sandbox"][name] > ours or theirs.get("turns", 1) > 1:
            yield from _differs(f"sandbox.{name}", theirs["sandbox"][name], ours)


def _in_agent(head: Head, agent: Any, wanted: dict[str, Any]) -> Iterator[str]:
    if wanted and (source := _WITHOUT_AN_ENDPOINT.get(agent_kind(head))):
        yield f"it comes from {source}, so it does not state the board's agent.{next(iter(wanted))}"
        return
    for key, value in wanted.items():
        # What `extra_body` says is what was sent.
        yield from _differs(f"agent.{key}", agent["extra_body"].get(key, agent[key]), value)


def _differs(key: str, theirs: object, ours: object) -> list[str]:
    one, other = ("not set" if value in (None, "") else setting(value) for value in (theirs, ours))
    return [] if theirs == ours else [f"its {key} is {one}, and the board's is {other}"]


class _Samples(NamedTuple):
    """One task's samples: how many there are, how many passed, and how many different replies."""

    total: int
    passed: int
    different: int


class Survey:
    """Counts samples as they pass through. `reply_hashes` has one for each different reply to a task."""

    def __init__(self) -> None:
        self.reply_hashes: set[bytes] = set()
        self._found: dict[TaskId, _Samples] = {}

    def watch(self, tasks: Iterable[TaskResult]) -> Iterator[TaskResult]:
        for task in tasks:
            total, passed, known = 0, 0, len(self.reply_hashes)
            for graded in task.samples:
                total, passed = total + 1, passed + graded.verdict.passed
                # Left out, so that marking some replies as refused does not make another's run a new one.
                if graded.reply.is_answer:
                    self.reply_hashes.add(sha256(f"{task.task_id} {graded.reply.text.strip()}".encode()).digest()[:12])
            if total:
                self._found[task.task_id] = _Samples(total, passed, len(self.reply_hashes) - known)
            yield task

    def problems(self, head: Head, board: Board, benchmark: Benchmark, listing: Listing) -> Iterator[str]:
        found, wanted = self._found, benchmark.spec.samples if "samples" in board.named else None
        if found.keys() != benchmark.tasks.keys():
            yield _other_tasks(set(found), set(benchmark.tasks))
            return
        fewest, most = (pick(found, key=lambda task_id: found[task_id].total) for pick in (min, max))
        samples = found[most].total
        if found[fewest].total != samples:
            yield (
                f"samples were dropped or repeated: task {fewest} has {found[fewest].total:,} and task {most} has "
                f"{samples:,}, but every task needs the same number"
            )
        elif wanted and samples != wanted:
            yield f"it has {counted(samples, 'sample')} a task, and the board asks for {counted(wanted, 'sample')}"
        elif not wanted and samples > MOST_SAMPLES:
            yield f"it has {samples:,} samples a task, past the limit of {MOST_SAMPLES} for a board that sets no number"
        elif samples > 1 and listing.run_by != "maintainer":
            yield from _repeats(list(found.values()), head)


def _other_tasks(theirs: set[TaskId], ours: set[TaskId]) -> str:
    if lacking := ours - theirs:
        first = min(lacking, key=id_order)
        return (
            f"it has only {len(ours & theirs):,} of the board's {len(ours):,} tasks (task {first} is missing; in a "
            "samples file, an empty reply counts as a failure)"
        )
    return f"it has {counted(len(theirs - ours), 'task')} that the board does not"


def _repeats(tasks: list[_Samples], head: Head) -> Iterator[str]:
    """Honest samples repeat too, most of all on easy tasks, so only two patterns that sampling cannot give count."""
    varied = [task for task in tasks if task.different > 1]
    if not varied and len(tasks) >= _ENOUGH_TASKS and not _is_greedy(head):
        yield "samples were repeated: all the samples of each task are one and the same reply"
    unsolved = sum(task.passed == 0 for task in varied)
    mixed = sum(0 < task.passed < task.total for task in varied)
    filled = sum(task.passed == task.total > task.different for task in tasks)
    if min(unsolved, filled) >= _ENOUGH_TASKS and mixed <= len(varied) / 100:
        yield (
            f"failed samples seem to have been replaced by repeats of passing ones: the replies vary on {len(varied):,}"
            f" tasks, yet {mixed:,} of those have both a pass and a failure"
        )


def _is_greedy(head: Head) -> bool:
    """A program may well answer the same each time, and so does a model at temperature 0."""
    agent = head.spec["agent"]
    return not isinstance(agent, dict) or ("file" not in agent and not temperature_sent(head))
