"""What every part of the diagnosis does: count signs, and try its advice on the samples that show them."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from runner.core.errors import RunnerError
from runner.core.records import Graded, Prompt, Reasoning, Reply
from runner.core.tasks import Task
from runner.spec.model import FileSpec, Spec
from runner.suites.programs import program_of
from runner.workers.pools import Pool, grade_stream

MOST_TRIED = 200
Change = Callable[[Task, Reply], tuple[Task, Reply]]
defined_names = re.compile(r"^(?:async def|def|class) (\w+)", re.MULTILINE).findall
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Gain:
    """Of the `failing` samples with a sign, `tried` were graded again after a change, and `passed` then passed."""

    failing: int
    tried: int
    passed: int

    @property
    def expected(self) -> float:
        return self.passed and self.failing * self.passed / self.tried

    def sentence(self, change: str) -> str:
        """As in " With the imports, 3 of them pass.", or "" if nothing was tried."""
        if self.tried < self.failing:
            tried = f"{self.passed:,} of the {self.tried:,} that were tried"
            return f" {change}, about {self.expected:,.0f} of them pass ({tried})." if self.tried else ""
        return f" {change}, {self.passed:,} of them {'passes' if self.passed == 1 else 'pass'}."


class _Failures:
    """At most MOST_TRIED samples, spread evenly over the run. Every machine keeps the same ones."""

    def __init__(self) -> None:
        self.kept: list[tuple[Task, Prompt | None, Graded]] = []
        self._seen, self._stride = 0, 1

    def add(self, task: Task, prompt: Prompt | None, graded: Graded) -> None:
        if self._seen % self._stride == 0:
            self.kept.append((task, prompt, graded))
        if len(self.kept) > MOST_TRIED:
            self.kept, self._stride = self.kept[::2], self._stride * 2
        self._seen += 1


class Watch:
    """Looks for a few related signs. Its memory does not grow with the run."""

    # The signs for which there is a change to try.
    tried_signs: tuple[str, ...] = ()

    def __init__(self, spec: Spec, pool: Pool | None = None) -> None:
        self.spec = spec
        self.from_file = isinstance(spec.agent, FileSpec)
        self.samples = 0
        self.counts: Counter[str] = Counter()
        self._pool = pool
        self._failures: defaultdict[str, _Failures] = defaultdict(_Failures)

    def see(self, task: Task, prompt: Prompt | None, graded: Graded) -> str | None:
        """Count the sample. Returns the sign that explains its failure, if it shows one."""
        self.samples += 1
        if sign := self.sign_of(task, prompt, graded):
            self.counts[sign] += 1
            if sign in self.tried_signs:
                self._failures[sign].add(task, prompt, graded)
        return sign

    def sign_of(self, task: Task, prompt: Prompt | None, graded: Graded) -> str | None:
        raise NotImplementedError

    def explanations(self) -> dict[str, str]:
        """For each sign, what follows "3 of 500" in its warning. An empty text says that it is not worth one."""
        return {}

    def findings(self) -> dict[str, str]:
        explanations = self.explanations().items()
        return {sign: f"{self.share(sign)} {text}" for sign, text in explanations if text and self.counts[sign]}

    def gain(self, sign: str, change: Change, reasoning: Reasoning | None = None) -> Gain:
        """Grade the samples with that sign again, after the change."""
        if not self._pool:
            return Gain(self.counts[sign], 0, 0)
        kept, jobs = self._failures[sign].kept, []
        for task, prompt, graded in kept:
            changed, reply = change(task, graded.reply)
            code = program_of(changed, reply, prompt, reasoning or self.spec.reasoning)
            if changed is not task or code.strip() != graded.code.strip():
                jobs.append((None, changed, code))
        try:
            passed = sum(verdict.passed for _, verdict in grade_stream(self._pool, jobs, self.spec.sandbox))
        except RunnerError as error:
            # A pool that has broken down must not cost a run its results.
            _log.warning("advice is not tried on the failing samples: %s", error)
            return Gain(self.counts[sign], 0, 0)
        return Gain(self.counts[sign], len(kept), passed)

    def share(self, sign: str) -> str:
        return f"{self.counts[sign]:,} of {self.samples:,}"

    def reaches(self, sign: str, share: float) -> bool:
        return self.counts[sign] >= max(1, share * self.samples)

    def option(self, flag: str, key: str) -> str:
        """A samples file is graded by `grade` or through a spec. Any other agent has a spec."""
        return f"{flag} (in a spec, {key})" if self.from_file else f"{key} to the spec"
