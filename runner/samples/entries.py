"""What every format is reduced to: replies to one task, which task that is, and the verdicts of the file's maker."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from runner.core.errors import InputError
from runner.core.records import Reply
from runner.core.statuses import STATUSES
from runner.core.text import counted, shorten
from runner.files.decoding import Place
from runner.spec.model import FileSpec
from runner.suites import DATASETS, SUITES

# In `results[].task_id`, the rows are `results[]` and the id is `task_id`.
_PROJECTION = re.compile(r"(.*?(?:\[\*?\]|(?<!\[)\*))\.(.+)", re.DOTALL)
_LAST_STEP = re.compile(r"(?P<holders>[\w.\[\]*-]+?)(?P<message>\.message)?\.(?P<key>\w+)")
# Our tasks for Inspect and lm-eval leave their dataset and split in the log, under this key.
ORIGIN_KEY = "mbpp_runner"
# Inspect writes C and I. Older versions of EvalPlus write "success".
_PASSES = ("true", "t", "yes", "y", "pass", "passed", "ok", "success", "correct", "c", "accepted")
_FAILURES = ("false", "f", "no", "n", "fail", "failed", "failure", "incorrect", "i", "wrong", "timed out", "timeout")
_WORDS = dict.fromkeys((*_FAILURES, *STATUSES), False) | dict.fromkeys(_PASSES, True)
_GAPS = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")


class Origin(NamedTuple):
    """What a harness's log states about its whole run."""

    dataset: str | None = None
    split: str | None = None
    model: str | None = None

    @classmethod
    def stated(cls, value: object) -> "Origin | None":
        # Only a name of ours counts: a file does not get to name a path.
        if not isinstance(value, dict) or (name := all_text(value.get("dataset"))) not in DATASETS:
            return None
        split = all_text(value.get("split"))
        return cls(name, split if split == "all" or split in DATASETS[name].splits else None)


class Entry(NamedTuple):
    """With no `given_id`, the task is found from `asserts`, from `prompt`, or from the replies if they `echo` it."""

    place: Place
    replies: Sequence[Reply]
    # As the file spells it.
    given_id: object = None
    asserts: str = ""
    prompt: str = ""
    echo: bool = False
    # The record, and the field of it that held the replies.
    row: Mapping[str, Any] = MappingProxyType({})
    field: str = ""
    # The replies go on from the task's prompt, as a `completion` does.
    continues_prompt: bool = False
    # The file shows that it was made for EvalPlus's extended tests.
    for_plus: bool = False
    # `--text-field` found nothing, or a null, so a reply is empty.
    lacks_text: bool = False
    origin: Origin = Origin()
    # The file's own pass@k for the row, as (k, score).
    score: tuple[int, float] | None = None


def is_null(value: object) -> bool:
    """Data frames write a gap as NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def texts_of(value: object) -> list[str] | None:
    """A text, or lists of texts, as one list. Null is an empty reply. None if `value` holds anything else."""
    if isinstance(value, str):
        return [value]
    if is_null(value):
        return [""]
    if not isinstance(value, list):
        return None
    found: list[str] = []
    for item in value:
        if (texts := texts_of(item)) is None:
            return None
        found += texts
    return found


def all_text(value: object) -> str:
    """Every string in a value, such as a prompt that is a list of messages."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(all_text, value)))
    return value if isinstance(value, str) else ""


def has_plus_tests(row: Mapping[str, Any]) -> bool:
    """Whether a row holds EvalPlus's extended tests, or a verdict on them. On the Hub, they define `is_floats`."""
    return "plus_input" in row or "plus_status" in row or "def is_floats(" in all_text(row.get("test"))


def is_published_id(value: object) -> bool:
    """Whether some benchmark spells its ids like this."""
    return any(suite.parse_id(value) is not None for suite in SUITES.values() if suite.files)


@dataclass(frozen=True, slots=True)
class Reading:
    """`is_id` tells a task's id from other names, in keys and in file names. `on_plus` says that the extended tests
    are being graded. `warn` takes a warning about the file, and `mark_partial` is called if it lacks planned samples.
    """

    extract: bool = False
    id_field: str | None = None
    text_field: str | None = None
    verdict_field: str | None = None
    is_id: Callable[[object], bool] = is_published_id
    on_plus: bool = False
    warn: Callable[[str], object] = lambda warning: None
    mark_partial: Callable[[], object] = lambda: None

    @classmethod
    def of(cls, spec: FileSpec) -> Self:
        return cls(spec.extract, spec.id_field, spec.text_field, spec.verdict_field)

    @property
    def rows_field(self) -> str | None:
        """The list of rows, if `id_field` reaches into one."""
        found = _PROJECTION.fullmatch(self.id_field or "")
        return found[1] if found else None

    def within(self, rows_field: str) -> Self:
        """The same options, with the fields relative to one of the rows."""

        def relative(field: str | None) -> str | None:
            found = _PROJECTION.fullmatch(field or "")
            return found[2] if found and found[1].replace("[*]", "[]") == rows_field.replace("[*]", "[]") else field

        id_field, text_field, verdict_field = map(relative, (self.id_field, self.text_field, self.verdict_field))
        return replace(self, id_field=id_field, text_field=text_field, verdict_field=verdict_field)

    def id_of(self, row: dict[str, Any]) -> Any:
        return look_up(self.id_field or "task_id", row)


def look_up(field: str, row: dict[str, Any]) -> Any:
    """The value of a JMESPath expression, or None. A key's plain name works too, even with spaces or dots in it."""
    if field in row or field.isidentifier():
        return row.get(field)
    from jmespath.exceptions import JMESPathError

    try:
        return _compiled(field).search(row)
    except (JMESPathError, RecursionError, TypeError) as error:
        keys = shorten(", ".join(map(repr, row)))
        raise InputError(
            f"{shorten(field)!r} is neither one of the fields ({keys}) nor a JMESPath expression that works on them, "
            f"such as choices[0].text: {shorten(str(error).splitlines()[0].rstrip(':'))}. "
            "Check --id-field, --text-field and --verdict-field."
        ) from None


def values_of(field: str, row: dict[str, Any]) -> list[tuple[object, dict[str, Any]]]:
    """The field's values, each with the fields beside it, such as a choice's `finish_reason`.

    The last step is taken here because JMESPath leaves a null out of a list, and a failed sample would then vanish.
    """
    if field not in row and (path := _LAST_STEP.fullmatch(field)):
        found = look_up(path["holders"], row)
        holders = found if isinstance(found, list) else [found]
        if holders and all(isinstance(holder, dict) for holder in holders):
            inner = [holder.get("message") if path["message"] else holder for holder in holders]
            inner = [each if isinstance(each, dict) else {} for each in inner]
            return [(each.get(path["key"]), row | holder | each) for holder, each in zip(holders, inner, strict=True)]
    return [(look_up(field, row), row)]


@cache
def _compiled(field: str) -> Any:
    import jmespath

    return jmespath.compile(field)


def verdict_in(value: object) -> bool | None:
    """None if the value is not plainly a pass or a failure."""
    if isinstance(value, str):
        word = value.strip().lower()
        try:
            value = float(word.replace(",", "."))
        except ValueError:
            # human-eval writes "failed: " and then the exception.
            return False if word.startswith("failed:") else _WORDS.get(word)
    return bool(value) if value in (0, 1) else None


def with_verdicts(
    place: Place, row: dict[str, Any], reading: Reading, replies: list[Reply], usual: Sequence[bool | None] = ()
) -> list[Reply]:
    """The replies with the verdicts under --verdict-field, or else with the `usual` ones of their format."""
    verdicts = _named_verdicts(place, reading.verdict_field, row, len(replies)) if reading.verdict_field else usual
    # One figure for several replies does not say which of them passed.
    if len(verdicts) != len(replies) or all(verdict is None for verdict in verdicts):
        return replies
    return [replace(reply, source_passed=verdict) for reply, verdict in zip(replies, verdicts, strict=True)]


def _named_verdicts(place: Place, field: str, row: dict[str, Any], count: int) -> list[bool | None]:
    found = [each for value, _ in values_of(field, row) for each in (value if isinstance(value, list) else [value])]
    stated = [value for value in found if not is_null(value) and str(value).strip().lower() not in _GAPS]
    if not stated:
        return []
    if len(found) != count:
        raise place.error(
            f"--verdict-field {shorten(field)} finds {counted(len(found), 'value')}, but the row has "
            f"{counted(count, 'sample')}. It needs one for each."
        )
    for value in stated:
        if verdict_in(value) is None:
            raise place.error(
                f"--verdict-field {shorten(field)} finds {shorten(repr(value), 60)}, which is neither a pass (true, 1, "
                "passed) nor a failure (false, 0, failed). Name another field, or give a test such as "
                "\"status == 'AC'\"."
            )
    return list(map(verdict_in, found))
