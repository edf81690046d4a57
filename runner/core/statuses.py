"""What can become of a sample. Apart from the records, so that `--help` can list them and still answer at once."""

from typing import Literal, get_args

Status = Literal[
    "passed",
    "wrong_answer",
    "error",
    "syntax_error",
    "no_code",
    "step_limit",
    "memory_limit",
    "time_limit",
    "crashed",
    "prompt_too_long",
    "refused",
]
STATUSES: tuple[Status, ...] = get_args(Status)
