"""What any harness needs from us: a prompt for each task, and a grader. Only a harness imports its own module here."""

import os
from pathlib import Path

from runner.api.grader import Grader
from runner.core.records import Api, Prompt
from runner.core.tasks import TaskId
from runner.pipeline.benchmark import Benchmark
from runner.spec.loading import parse_spec


def prompts(
    dataset: str | Path = "mbpp",
    split: str | None = None,
    *,
    api: Api = "chat",
    prompt: str | None = None,
    few_shot: int = 0,
) -> dict[TaskId, Prompt]:
    """What `run` would ask for each task of a dataset's name, or of a `Path` to your own tasks.

        for task_id, prompt in prompts("humaneval", api="completions").items():
            reply = generate(prompt.text, stop=prompt.all_stop)

    `split`, `prompt` and `few_shot` are the spec's keys, and have its defaults.
    """
    settings = {
        # The agent is never asked. Its API chooses the form of the prompt.
        "agent": {"endpoint": "http://localhost", "model": "none", "api": api},
        "dataset": dataset if isinstance(dataset, str) else {"path": str(dataset)},
        "split": split,
        "prompt": prompt,
        "few_shot": few_shot,
    }
    given = {key: value for key, value in settings.items() if value is not None}
    benchmark = Benchmark(parse_spec(given, source="prompts"))
    return {task_id: benchmark.prompt(task) for task_id, task in benchmark.tasks.items()}


def open_grader(dataset: str) -> Grader:
    """It grades a sample at once, so that a machine or a server that cannot is noticed before the model is asked."""
    grader = Grader(dataset=dataset, url=os.environ.get("MBPP_RUNNER_URL") or None)
    grader.grade([({"test_list": ["assert one() == 1"]}, "def one(): return 1")])
    return grader
