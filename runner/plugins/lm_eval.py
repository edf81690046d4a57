"""The functions that the files in lm_eval_tasks/ name."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from datasets import Dataset

from runner.core.records import Api
from runner.plugins import open_grader, prompts
from runner.samples.entries import ORIGIN_KEY
from runner.suites import default_split

Doc = dict[str, Any]


def load(dataset: str, api: Api, split: str | None = None, few_shot: int = 0, **_: object) -> dict[str, Dataset]:
    """lm-eval passes a task's `dataset_kwargs`, with `--metadata` and `--model_args` too."""
    open_grader(dataset).close()
    origin = {"dataset": dataset, "split": split or default_split(dataset)}
    asked = prompts(dataset, split, api=api, few_shot=few_shot)
    docs = [{"task_id": task_id, "prompt": each.text, ORIGIN_KEY: origin} for task_id, each in asked.items()]
    return {"test": Dataset.from_list(docs)}


def statuses(replies: Iterable[Sequence[str]], docs: Sequence[Doc]) -> list[list[str]]:
    """A filter, because it gets all the replies at once and can so use every core. Metrics get one task at a time."""
    batches = [[(doc["task_id"], text) for text in texts] for doc, texts in zip(docs, replies, strict=True)]
    with open_grader(docs[0][ORIGIN_KEY]["dataset"]) as grader:
        verdicts = iter(grader.grade([pair for batch in batches for pair in batch], extract=True))
    return [[verdict.status for verdict in islice(verdicts, len(batch))] for batch in batches]


def pass_at_1(doc: Doc, results: Sequence[Sequence[str]]) -> dict[str, float]:
    return {"pass@1": results[0].count("passed") / len(results[0])}
