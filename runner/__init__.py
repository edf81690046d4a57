"""Score code models and agents on MBPP and HumanEval, with verdicts that are the same on every machine."""

from importlib import import_module

from runner.version import __version__

# Not from typing: the sandbox's processes and `--help` import this file, and it must cost them nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.agents.python import Env
    from runner.api.grader import Grader
    from runner.api.harness import MBPP, Harness, HumanEval, Results
    from runner.api.reward import Reward
    from runner.core.errors import IncompleteError, InputError, RunnerError, SandboxError
    from runner.core.records import Failure, Verdict
    from runner.core.tasks import Limits, Task
    from runner.judges.choose import judge_for
    from runner.plugins import prompts

__all__ = [
    "MBPP",
    "Env",
    "Failure",
    "Grader",
    "Harness",
    "HumanEval",
    "IncompleteError",
    "InputError",
    "Limits",
    "Results",
    "Reward",
    "RunnerError",
    "SandboxError",
    "Task",
    "Verdict",
    "__version__",
    "judge_for",
    "prompts",
]

# Each module is imported when one of its names is first used.
_HOMES = {
    "agents.python": ("Env",),
    "api.grader": ("Grader",),
    "api.harness": ("MBPP", "Harness", "HumanEval", "Results"),
    "api.reward": ("Reward",),
    "core.errors": ("IncompleteError", "InputError", "RunnerError", "SandboxError"),
    "core.records": ("Failure", "Verdict"),
    "core.tasks": ("Limits", "Task"),
    "judges.choose": ("judge_for",),
    "plugins": ("prompts",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"runner.{module}"), name)
    raise AttributeError(f"module 'runner' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
