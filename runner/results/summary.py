"""Add samples up to a run's summary and digests."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, Self

from runner.core.records import Graded, Reply, Turn
from runner.core.statuses import STATUSES, Status
from runner.core.tasks import TaskId
from runner.core.text import well_formed
from runner.results import model
from runner.results.model import SCHEMA_VERSION, Head, SourceVerdicts, Summary, Tokens
from runner.spec.model import MAX_TURNS

Z = 1.959963984540054  # The normal distribution's 97.5th percentile.
# Given without being asked for, where there are the samples.
USUAL_KS = (1, 10, 100)


class Count(NamedTuple):
    """How one task went."""

    samples: int
    passed: int


class Score(NamedTuple):
    value: float
    low: float
    high: float


def pass_at_k(count: Count, k: int) -> Fraction:
    """The chance that k of the task's samples, drawn without replacement, hold a pass."""
    return 1 - Fraction(math.comb(count.samples - count.passed, k), math.comb(count.samples, k))


def score(counts: Iterable[Count], k: int) -> Score:
    """Mean pass@k, with its 95% interval over tasks. There must be a task, and each must have k samples."""
    groups = [(pass_at_k(count, k), times) for count, times in Counter(counts).items()]
    tasks = sum(times for _, times in groups)
    mean = Fraction(sum(value * times for value, times in groups), tasks)
    variance = Fraction(sum(value * value * times for value, times in groups), tasks) - mean * mean
    return _wilson(float(mean), _effective_tasks(tasks, mean, variance))


def _effective_tasks(tasks: int, mean: Fraction, variance: Fraction) -> float:
    """How many pass-or-fail tasks would pin the mean down as well as these do."""
    widest = mean * (1 - mean)
    if variance == widest:
        return tasks
    # A few tasks can look alike by chance, so z squared tasks of the widest spread are mixed in.
    spread = (tasks * float(variance / widest) + Z * Z) / (tasks + Z * Z)
    return tasks / spread


def _wilson(mean: float, size: float) -> Score:
    pull = Z * Z / size
    centre = (mean + pull / 2) / (1 + pull)
    half = Z * math.sqrt(mean * (1 - mean) / size + pull / size / 4) / (1 + pull)
    low = max(0.0, min(mean, centre - half)) if mean else 0.0
    return Score(mean, low, min(1.0, max(mean, centre + half)))


def token_count(reported: int | None) -> int | None:
    """A server's count, unless it is nonsense, which must not cost a run its results."""
    return reported if reported is not None and 0 <= reported < 2**53 else None


def text_hash(text: str) -> str:
    return hashlib.sha256(well_formed(text).encode()).hexdigest()


class Tally:
    """Takes samples in the order of the results file, and keeps a few numbers for each task."""

    def __init__(self, fingerprint: str, turns: int = 1) -> None:
        self.counts: dict[TaskId, Count] = {}
        self._base_passes: Counter[TaskId] = Counter()
        self._statuses: Counter[Status] = Counter()
        self._by_clock = self._near_misses = self._truncated = 0
        self._tokens_by_turn: list[Tokens | None] = [None] * turns
        self._passes_by_turn: list[Counter[TaskId]] = [Counter() for _ in range(turns)] if turns > 1 else []
        self._cost: Fraction | None = None
        self._checks = self._failed_with_note = 0
        # By what the samples file said, and then by our status.
        self._stated: dict[bool, Counter[Status]] = {True: Counter(), False: Counter()}
        self._version = SCHEMA_VERSION
        self._digest = hashlib.sha256(f"{fingerprint}\n".encode())
        self._replies = hashlib.sha256()

    @classmethod
    def for_checking(cls, head: Head) -> Self:
        """A tally that counts as the writer of `head` did."""
        turns = head.spec.get("turns")
        tally = cls(head.protocol.fingerprint, turns if type(turns) is int and 1 <= turns <= MAX_TURNS else 1)
        tally._version = head.schema_version
        return tally

    def add(self, task_id: TaskId, graded: Graded, note: str | None = None) -> None:
        verdict = graded.verdict
        self._failed_with_note += bool(note) and not verdict.passed
        if (stated := graded.reply.source_passed) is not None:
            self._stated[stated][verdict.status] += 1
        samples, passed = self.counts.get(task_id, (0, 0))
        self.counts[task_id] = Count(samples + 1, passed + verdict.passed)
        self._statuses[verdict.status] += 1
        if verdict.base_passed is not None:
            self._base_passes[task_id] += verdict.base_passed
        if verdict.failure:
            self._by_clock += verdict.failure.by_clock
            self._near_misses += verdict.failure.near_miss is not None
        self._truncated += self._is_truncated(graded.reply)
        answers: Sequence[Graded | Turn] = graded.turns or (graded,)
        for turn, answer in enumerate(answers[: len(self._tokens_by_turn)]):
            self._add_usage(turn, answer.reply)
        for turn, passes in enumerate(self._passes_by_turn):
            # A conversation that has ended keeps its last verdict.
            passes[task_id] += answers[min(turn, len(answers) - 1)].verdict.passed
        line = f"{task_id} {text_hash(graded.reply.text)}"
        line += "".join(f" {text_hash(turn.reply.text)} {text_hash(turn.feedback or '')}" for turn in graded.turns[:-1])
        self._replies.update(f"{line}\n".encode())
        self._digest.update(f"{line} {int(verdict.passed)}\n".encode())

    def summary(self, *, pass_at: Iterable[int], complete: bool, partial: bool) -> Summary:
        ks = list(pass_at)
        values, intervals = _scores(self.counts.values(), ks)
        base = self.base_counts()
        base_values, base_intervals = _scores(base, ks) if base else (None, None)
        lost: dict[Status, int] = {
            status: count for status, count in sorted(self._stated[True].items()) if status != "passed"
        }
        source = SourceVerdicts(self._stated[True].total(), sum(lost.values()) + self._stated[False]["passed"])
        return Summary(
            complete=complete,
            partial=partial,
            tasks=len(self.counts),
            samples=self._statuses.total(),
            pass_at=values,
            intervals=intervals,
            statuses={status: self._statuses[status] for status in STATUSES},
            decided_by_clock=self._by_clock,
            near_misses=self._near_misses,
            truncated=self._truncated,
            tokens=reduce(_added, self._tokens_by_turn),
            base_pass_at=base_values,
            base_intervals=base_intervals,
            pass_by_turn=[self._pass_rate(passes) for passes in self._passes_by_turn] or None,
            tokens_by_turn=list(self._tokens_by_turn) if self._passes_by_turn else None,
            cost=None if self._cost is None else float(self._cost),
            checks=self._checks or None,
            source=source if any(self._stated.values()) else None,
            lost=lost or None,
            failed_with_note=self._failed_with_note or None,
        )

    def base_counts(self) -> list[Count]:
        """How each task went on the base inputs of a plus dataset; empty for other datasets."""
        if not self._base_passes:
            return []
        return [Count(count.samples, self._base_passes[task_id]) for task_id, count in self.counts.items()]

    def digest(self) -> str:
        return self._digest.hexdigest()

    def replies_digest(self) -> str:
        return self._replies.hexdigest()

    def _is_truncated(self, reply: Reply) -> bool:
        return reply.finish_reason in model.VERSION_1_OUT_OF_TOKENS if self._version == 1 else reply.truncated

    def _pass_rate(self, passes: Counter[TaskId]) -> float:
        counts = [Count(count.samples, passes[task_id]) for task_id, count in self.counts.items()]
        return score(counts, 1).value if counts else 0.0

    def _add_usage(self, turn: int, reply: Reply) -> None:
        prompt, completion = token_count(reply.prompt_tokens), token_count(reply.completion_tokens)
        if prompt is not None or completion is not None:
            self._tokens_by_turn[turn] = _added(self._tokens_by_turn[turn], Tokens(prompt or 0, completion or 0))
        if reply.cost is not None:
            # As decimals, so that 0.1 and 0.2 make 0.3.
            self._cost = (self._cost or 0) + Fraction(str(reply.cost))
        self._checks += reply.checks or 0


def _added(a: Tokens | None, b: Tokens | None) -> Tokens | None:
    return Tokens(a.prompt + b.prompt, a.completion + b.completion) if a and b else a or b


def _scores(counts: Collection[Count], ks: list[int]) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
    scores = {str(k): each for k, each in scores_at(counts, ks).items()}
    return {k: s.value for k, s in scores.items()}, {k: (s.low, s.high) for k, s in scores.items()}


def scores_at(counts: Collection[Count], ks: Iterable[int]) -> dict[int, Score]:
    """A k that some task has too few samples for is left out."""
    fewest = min((count.samples for count in counts), default=0)
    return {k: score(counts, k) for k in sorted(set(ks)) if 1 <= k <= fewest}
