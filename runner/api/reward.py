"""A reward function in the shapes that TRL and verl call."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from runner.api.grader import Grader
from runner.api.lookup import Screening, UnusableTask, task_name
from runner.core.errors import IncompleteError, InputError, SandboxError
from runner.core.records import Reasoning, Verdict
from runner.core.tasks import Limits, Task
from runner.core.text import one_line
from runner.suites import CATALOGUE, dataset_name
from runner.suites.fields import Row, plain
from runner.suites.layouts import LAYOUTS
from runner.suites.rows import OWN_TESTS, has_own_tests, layout_of, tidied, unread_tests

# What TRL passes beside the dataset's columns, and MBPP's tests that a run too grades only when it is asked to.
_NOT_COLUMNS = frozenset({"completion_ids", "environments", "challenge_test_list"})
# In a trainer's data these can hold anything, such as an answer or a conversation.
_ONLY_IF_TEXT = ("prompts", "solution", "canonical_solution")
_TASK_COLUMNS = frozenset(
    {"task_id", "reward_model", *OWN_TESTS, *(each for layout in LAYOUTS for each in layout.tests)}
)
_NUMBER = re.compile(r"\s*[0-9]+(?:\.0+)?\s*")
# The sources of verl's own rewards, whose ground truth is an answer, and sets on the Hub that are not named for code.
_NOT_CODE = re.compile(
    "gsm|math|numina|aops|olympiad|geometry|deepscaler|dapo|mmlu|(?<![a-z])(?:aime|amc|search)"
    "|^(?!.*(?:code|coding|python|mbpp|human.?eval)).*(?:/|qa)"
)
_TO_SKIP = "Reward(skip_unusable=True) leaves such rows out, and `mbpp-runner data check FILE` finds them all."

# A rollout that is cut short ends inside the tool's output.
_TOOL_OUTPUT = re.compile(r"^<(tool_response|tool_result)>.*?(?:</\1>|\Z)", re.MULTILINE | re.DOTALL)
# Code is matched too, so that a line in it is never taken for a role. Llama's roles follow JSON with no line break.
_CODE_OR_ROLE = re.compile(
    r'''^```[^\n]*+\n(?:(?!```|assistant$)[^\n]*+\n)*+```|"""(?:(?!""").)*+"""'''
    r"""|(?:^|(?<=</tool_call>)|(?<=["}])(?=(?:ipython|assistant)\n\n)|<\|im_start\|>|<\|start_header_id\|>)"""
    r"""(assistant|user|tool|ipython)(?:<\|end_header_id\|>)?(?:\n|\Z)""",
    re.MULTILINE | re.DOTALL,
)
_MARKUP_OF_TURNS = re.compile(r"</?tool_(?:call|response|result)>|<\|(?:im_start|start_header_id)\|>")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")

_log = logging.getLogger(__name__)


def rows_of_columns(columns: Mapping[str, Any], count: int) -> list[Row]:
    """TRL repeats a row for each of its completions. Equal neighbours become one object, which is read once."""
    given = {name: list(plain(column)) for name, column in columns.items() if _is_column(name, column)}
    for name, column in list(given.items()):
        if len(column) != count and name in _TASK_COLUMNS:
            raise InputError(f"There are {count} completions, but the column {name} has {len(column)} values.")
        if len(column) != count:
            del given[name]
    for name in given.keys() & _ONLY_IF_TEXT:
        given[name] = [text if isinstance(text, str) else None for text in given[name]]
    # TRL takes the column `prompt` away, and LeetCodeDataset has its helpers there.
    if "prompts" in given:
        given.setdefault("prompt", given.pop("prompts"))
    rows: list[Row] = []
    for number in range(count):
        row = tidied({name: column[number] for name, column in given.items()})
        rows.append(rows[-1] if rows and _are_equal(row, rows[-1]) else row)
    if not given.keys() & _TASK_COLUMNS and not any(layout_of(row) or unread_tests(row, None) for row in rows):
        raise InputError("Reward needs to know each completion's task. Add a task_id or test_list column to the data.")
    return rows


def _is_column(name: str, value: object) -> bool:
    is_sequence = hasattr(value, "__len__") and not isinstance(value, str | Mapping)
    return is_sequence and name not in _NOT_COLUMNS


def _are_equal(row: Row, other: Row) -> bool:
    # Comparing numpy's arrays raises.
    with suppress(ValueError):
        return row == other
    return False


def last_turn(rollout: str) -> str:
    """verl passes all the turns as one text, with each role on a line of its own. It starts in the model's turn."""
    # A single reply may have a line that says "user", as when it quotes a test's input.
    roles = {mark[1] for mark in _CODE_OR_ROLE.finditer(rollout) if mark[1]}
    if roles in ({"user"}, {"assistant"}) and not _MARKUP_OF_TURNS.search(rollout):
        return rollout
    said = ""
    for piece in _TOOL_OUTPUT.split(rollout)[::2]:
        # With no role after a tool's output, the model goes on in the same turn.
        role, start = "assistant", 0
        for mark in _CODE_OR_ROLE.finditer(piece):
            if mark[1]:
                said += piece[start : mark.start()] if role == "assistant" else ""
                role, start = mark[1], mark.end()
                said = "" if role == "assistant" else said
        said += piece[start:] if role == "assistant" else ""
    return said


def reply_text(completion: object, *, reasoning_is_open: bool = False) -> str:
    """TRL's completion is text, or a conversation whose last assistant message is the reply."""
    if isinstance(completion, str):
        return last_turn(completion) if "<tool_response>" in completion else completion
    if not isinstance(completion, list | tuple) or not all(isinstance(message, Mapping) for message in completion):
        raise InputError("A completion must be text, or a list of messages with `role` and `content`.")
    for message in reversed(completion):
        is_parsed = any(message.get(key) is not None for key in _REASONING_KEYS)
        if message.get("role", "assistant") == "assistant" and (message.get("content") or is_parsed):
            content = message.get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
            # TRL removes the closing tag when it moves the reasoning to a key of its own.
            return f"</think>\n{text}" if is_parsed and reasoning_is_open else text
    return ""


class Reward:
    """Gives a raw reply 1.0 if its code passes the task's tests, and 0.0 if not.

        trainer = GRPOTrainer(model, reward_funcs=Reward(dataset="mbpp"), train_dataset=rows)  # TRL
        compute_score = Reward(dataset="mbpp").compute_score  # verl

    With `partial`, the reward is the share of the tests that pass. A row that cannot be graded raises InputError, or
    with `skip_unusable` gets no reward. `isolated_only` counts a row that needs the shared judge among those.

    The other arguments are `Grader`'s. A Reward can be pickled, and called from several threads and after a fork: each
    process starts its own workers when it needs them.
    """

    def __init__(
        self,
        dataset: str | Path = "mbpp",
        partial: bool = False,
        *,
        workers: int | None = None,
        limits: Limits | None = None,
        ray: str | None = None,
        url: str | None = None,
        token: str | None = None,
        retries: int = 4,
        reasoning: Reasoning = "auto",
        preamble: str = "",
        skip_unusable: bool = False,
        isolated_only: bool = False,
    ) -> None:
        # TRL logs each reward under this name.
        self.__name__ = "tests_passed_share" if partial else "tests_passed"
        self._partial, self._skip_unusable, self._isolated_only = partial, skip_unusable, isolated_only
        self._settings: dict[str, Any] = {
            "dataset": dataset,
            "workers": workers,
            "limits": limits,
            "ray": ray,
            "url": url,
            "token": token,
            "retries": retries,
            "reasoning": reasoning,
            "preamble": preamble,
        }
        self._graders: dict[int, Grader] = {}
        # This starts nothing, and refuses a wrong argument before any training is spent.
        self._grader()

    def __call__(self, completions: Sequence[Any], **columns: Any) -> list[float | None]:
        """TRL's call: one reward for each completion, whose task is in a `task_id` column or in columns of tests.

            reward(completions=[first_reply, second_reply], task_id=[602, 603])  # [1.0, 0.0]

        The reward is None for a row that has no task or is skipped, and after a fault of the grader.
        """
        tasks = [self._task_of_row(row) for row in rows_of_columns(columns, len(completions))]
        is_open = self._settings["reasoning"] == "open"
        pairs = {
            number: (task, reply_text(completions[number], reasoning_is_open=is_open))
            for number, task in enumerate(tasks)
            if task is not None
        }
        rewards: list[float | None] = [None] * len(completions)
        faults = []
        for number, outcome in zip(pairs, self._outcomes(list(pairs.values())), strict=True):
            if isinstance(outcome, BaseException):
                faults.append(outcome)
            else:
                rewards[number] = outcome
        if faults:
            _log.warning("%d completions get no reward, because the grader failed: %s", len(faults), faults[0])
        return rewards

    def compute_score(
        self, data_source: object, solution_str: str, ground_truth: object, extra_info: object = None, **others: object
    ) -> float:
        """verl's call. `ground_truth` is a task's id, or its tests.

            reward.compute_score("mbpp", reply, ["assert inc(1) == 2"])  # 1.0

        verl takes no None, so a fault is raised, and a row that is skipped gets 0.0.
        """
        reply = last_turn(solution_str) if isinstance(solution_str, str) else solution_str
        [outcome] = self._outcomes([(self._task_of_ground_truth(data_source, plain(ground_truth)), reply)])
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome or 0.0

    def close(self) -> None:
        """End this process's workers. They also end when the Reward is collected, or the process exits."""
        self._grader().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_graders": {}}

    def _grader(self) -> Grader:
        # No lock, since a fork could copy it while it is held. If two threads race, both get the first Grader.
        process = os.getpid()
        return self._graders.get(process) or self._graders.setdefault(process, Grader(**self._settings))

    def _task_of_row(self, row: Row) -> object:
        """The row itself, its id, or None if it has neither tests nor an id."""
        task_id, unread = row.get("task_id"), unread_tests(row, None)
        dataset = self._settings["dataset"]
        name = dataset_name(dataset) if isinstance(dataset, str) else None
        # An id in a file that the user named is no coincidence, as one in MBPP may be.
        is_in_file = not name and task_id is not None and not has_own_tests(row)
        if layout_of(row) or (unread and not has_own_tests(row) and not is_in_file):
            return task_id if self._only_repeats_its_task(row, unread) else row
        # A row's own tests come first, since its id may be one that `dataset` uses for another task.
        prefers_id = is_in_file or (name in CATALOGUE and CATALOGUE[name].graded_by_id and task_id is not None)
        if prefers_id and unread:
            self._warn(f"A row of {dataset} is graded by its id, and not by its column `{unread[0]}`.")
        return row if has_own_tests(row) and not prefers_id else task_id

    def _only_repeats_its_task(self, row: Row, unread: list[str]) -> bool:
        """Whether the row's tests are some of those that its id stands for, as in a column `visible_tests`."""
        columns = [row[column] for column in unread]
        if "task_id" not in row or has_own_tests(row) or not columns:
            return False
        with suppress(InputError):
            known = self._grader()._lookup.find(row["task_id"], skip_unreadable=self._skip_unusable).tests
            return all(test in known for each in columns for test in (each.split("\n") if type(each) is str else each))
        return False

    def _task_of_ground_truth(self, data_source: object, truth: object) -> object:
        """An id, a Task, or a row that holds the tests."""
        source = str(data_source or "").lower()
        dataset = Path(self._settings["dataset"]).name.lower().partition(".")[0]
        is_ours = not source or re.split("[-_+]", dataset)[0] in source.replace("human_eval", "humaneval")
        row = tidied({"data_source": source, "ground_truth": truth})
        if layout_of(row) or "ground_truth" not in row:
            return row
        if isinstance(truth, Task):
            return truth
        is_named = isinstance(truth, str) and truth.lower().startswith(("mbpp/", "humaneval/"))
        if not is_ours and not is_named and _NOT_CODE.search(source):
            return UnusableTask(
                f"A row of {one_line(source, 80)} has no tests as its ground truth. Send such rows to another reward "
                f"function. If it is the id of a task, put {dataset} in `data_source`."
            )
        if isinstance(truth, str) and ("(" in truth or "{" in truth or "[" in truth or len(truth.split()) > 1):
            return {"tests" if truth.lstrip().startswith(("[", "{")) else "test": truth}
        if isinstance(truth, list | tuple | Mapping):
            return {"tests": truth}
        if not is_ours and _NUMBER.fullmatch(str(truth)):
            self._warn(
                f"A number as the ground truth of {one_line(source, 80)} is taken for a task of {dataset}. If it is an "
                "answer, send such rows to another reward function."
            )
        return truth

    def _outcomes(self, pairs: Sequence[tuple[object, str]]) -> list[float | BaseException | None]:
        """For each pair its reward, a fault that may pass, or None if it is skipped."""
        screening = Screening(
            self._settings["preamble"], self._isolated_only, self._skip_unusable, self._warn_of_shared
        )
        futures: list[Future[Verdict]] = []
        try:
            futures = self._grader()._submit(pairs, True, self._partial, screening)
            return [self._outcome(future) for future in futures]
        except IncompleteError as fault:
            return [fault] * len(pairs)
        except UnusableTask as error:
            raise UnusableTask(f"{error} {_TO_SKIP}") from None
        finally:
            for future in futures:
                future.cancel()

    def _outcome(self, future: Future[Verdict]) -> float | BaseException | None:
        if not (error := future.exception()):
            return self._reward(future.result())
        # A pool raises InputError for a task that proves broken as it runs. From a server, it can be the token.
        if isinstance(error, UnusableTask) or (isinstance(error, InputError) and not self._settings["url"]):
            if not self._skip_unusable:
                raise UnusableTask(str(error))
            self._warn(f"A row is skipped, and gets no reward. {error}")
            return None
        # Training must not go on without rewards for a reason that waiting cannot cure.
        if isinstance(error, InputError | SandboxError):
            raise error
        return error

    def _warn_of_shared(self, task: Task) -> None:
        self._warn(
            f"{task_name(task)} needs the shared judge, where a solution can forge a pass, and a policy may learn to. "
            "`mbpp-runner data check FILE` counts such rows, and Reward(isolated_only=True, skip_unusable=True) leaves "
            "them out.",
            subject="shared",
        )

    def _warn(self, text: str, subject: str = "") -> None:
        self._grader()._lookup.warnings.give(text, subject=subject)

    def _reward(self, verdict: Verdict) -> float:
        if self._partial and verdict.tests:
            return sum(verdict.tests) / len(verdict.tests)
        return float(verdict.passed)
