"""Where replies come from. The dataset's own solutions and a samples file are the sources that ask nobody."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.core.errors import InputError
from runner.core.records import Reply
from runner.core.tasks import TaskId, id_order
from runner.core.text import counted
from runner.pipeline.benchmark import Benchmark
from runner.results.model import RegradedFrom
from runner.samples import SampleReader
from runner.spec.model import FileSpec
from runner.workers.pools import Pool

# Each turn's reply, and the feedback that it got.
Conversation = list[tuple[Reply, str | None]]
Sample = tuple[TaskId, int, Reply | Conversation]


@dataclass(frozen=True, slots=True)
class Options:
    """How to run, as opposed to what. `usual_k` adds pass@10 and pass@100 where a file has the samples."""

    workers: int | None = None
    fresh: bool = False
    same_model: bool = False
    usual_k: bool = False
    accept_refusals: bool = False


class Source:
    """`counts` is how many samples each task has in a complete run. `warnings` go into the results.

    `has_all` is False if the source knows that `counts` lacks samples. `cut_short` makes the run partial even if it has
    every task. `resumed` is how many replies came from a journal, and `stopped_by` says why some are missing.
    """

    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.counts = dict.fromkeys(benchmark.tasks, benchmark.spec.samples)
        self.warnings: list[str] = []
        self.parameters: dict[str, Any] | None = None
        self.has_all = True
        self.cut_short = False
        self.resumed = 0
        self.regraded_from: RegradedFrom | None = None
        self.stopped_by: str | None = None

    def begin(self, stack: ExitStack, out: Path, pool: Pool, options: Options) -> None:
        """Called once the out folder is held and the sandbox is known to work."""

    def samples(self) -> Iterator[Sample]:
        """(task id, index within the task, reply), in any order. With several turns, the reply is a conversation."""
        raise NotImplementedError


class References(Source):
    def __init__(self, benchmark: Benchmark) -> None:
        super().__init__(benchmark)
        if lacking := [task.task_id for task in benchmark.tasks.values() if not task.code]:
            raise InputError(
                f"Task {lacking[0]} has no `code`, which `agent: reference` needs. Add it, or use a model."
            )

    def samples(self) -> Iterator[Sample]:
        for task_id, task in self.benchmark.tasks.items():
            for index in range(self.counts[task_id]):
                yield task_id, index, Reply(task.code or "", raw=False)


class SamplesFile(Source):
    """Reads the file through once at the start, so that a mistake in it is found before any grading."""

    def __init__(self, benchmark: Benchmark, spec: FileSpec) -> None:
        super().__init__(benchmark)
        self._spec = spec
        self._reader = SampleReader(spec, benchmark.dataset, benchmark.spec.split)
        found, self.warnings = self._reader.survey()
        self.cut_short = self._reader.cut_short
        self.counts = {task_id: found[task_id] for task_id in benchmark.tasks if task_id in found}
        outside = sorted(found.keys() - benchmark.split_ids, key=id_order)
        other_split = "To score other tasks, set the split (--split), for instance to all."
        if not self.counts:
            raise InputError(
                f"{spec.file} has no sample for the chosen tasks of {benchmark.name}; "
                f"its ids run from {min(found, key=id_order)} to {max(found, key=id_order)}. {other_split}"
            )
        if outside:
            left_out = counted(sum(found[task_id] for task_id in outside), "sample")
            self.warnings.append(
                f"Left out {left_out} outside {benchmark.name} (first: task {outside[0]}). {other_split}"
            )
        fewest, k = min(self.counts, key=self.counts.__getitem__), max(benchmark.spec.pass_at)
        if k > self.counts[fewest]:
            raise InputError(
                f"pass@{k} needs at least {k} samples of every task, and {spec.file} has {self.counts[fewest]} "
                f"of task {fewest}. Ask for a smaller k."
            )

    def samples(self) -> Iterator[Sample]:
        seen: Counter[TaskId] = Counter()
        for task_id, reply in self._reader.samples():
            if task_id in self.benchmark.tasks:
                yield task_id, seen[task_id], reply
                seen[task_id] += 1
        if dict(seen) != self.counts:
            raise InputError(f"{self._spec.file} changed while it was being graded. Grade it when it is finished.")
