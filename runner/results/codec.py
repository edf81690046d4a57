"""Turn the records of a results file into JSON values, and values that the schema accepts back into records."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

from runner.core.records import Environment, Graded, Prompt, Reply, Turn, Verdict, verdict_from_json, verdict_to_json
from runner.core.statuses import STATUSES
from runner.core.text import well_formed
from runner.results import model
from runner.results.model import SCHEMA_VERSION, DatasetInfo, Head, Protocol, RegradedFrom, Summary, TaskResult, Tokens
from runner.results.summary import token_count

Json = dict[str, Any]

# The fields that a sample has under the same name as its Reply.
_REPLY_FIELDS = tuple(name for name in Reply.__slots__ if name not in ("text", "raw", "prompt_too_long"))


def plain(value: Any) -> Any:
    """A copy that strict JSON in UTF-8 can hold. NaN and the infinities raise ValueError."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {well_formed(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a number that JSON allows")
    return value


def encode_head(head: Head) -> Json:
    """With an empty list in place of a user's own tasks, which are written and read one at a time."""
    if head.dataset.own_tasks is not None:
        head = dataclasses.replace(head, dataset=dataclasses.replace(head.dataset, own_tasks=[]))
    fields = dataclasses.asdict(head)
    fields["summary"] = {k: v for k, v in fields["summary"].items() if v is not None or k in ("tokens", "source")}
    fields["dataset"] = _known(fields["dataset"])
    del fields["schema_version"]
    return {"schema_version": SCHEMA_VERSION, **fields}


def encode_task(task: TaskResult) -> Json:
    """All of a task but its samples."""
    prompt = task.prompt and {"text": task.prompt.text, "system": task.prompt.system, "stop": task.prompt.stop}
    if prompt and task.prompt and task.prompt.added_stop:
        prompt["added_stop"] = task.prompt.added_stop
    named = _known({"task_id": task.task_id, "judge": task.judge, "note": task.note})
    return {**named, "text": task.text, "tests": task.tests, "prompt": prompt}


def encode_sample(graded: Graded) -> Json:
    sample = _encode_answer(graded)
    if graded.turns:
        sample["turns"] = [_known({**_encode_answer(turn), "feedback": turn.feedback}) for turn in graded.turns]
    return sample


def _encode_answer(answer: Graded | Turn) -> Json:
    reply = answer.reply
    return _known(
        {
            **verdict_to_json(answer.verdict),
            "response": reply.text,
            "code": answer.code,
            "extracted": reply.raw,
            "prompt_too_long": reply.prompt_too_long or None,
            **{name: getattr(reply, name) for name in _REPLY_FIELDS},
            "prompt_tokens": token_count(reply.prompt_tokens),
            "completion_tokens": token_count(reply.completion_tokens),
        }
    )


def decode_head(value: Json) -> Head:
    value = model.upgraded_head(value) if value["schema_version"] == 1 else value
    return Head(
        name=value["name"],
        benchmark=value["benchmark"],
        created=value["created"],
        spec=value["spec"],
        dataset=DatasetInfo(**_whole(value["dataset"])),
        grading_rules=int(value["grading_rules"]),
        request=value["request"],
        protocol=Protocol(**value["protocol"]),
        environment=Environment(**_whole(value["environment"])),
        summary=_decode_summary(_whole(value["summary"])),
        warnings=tuple(value["warnings"]),
        replies_digest=value["replies_digest"],
        digest=value["digest"],
        about=value["about"],
        regraded_from=value["regraded_from"] and RegradedFrom(**_whole(value["regraded_from"])),
        examples=tuple(value["examples"]),
        source_notes=tuple(value["source_notes"]),
        schema_version=int(value["schema_version"]),
    )


def decode_task(value: Json, samples: Iterable[Graded]) -> TaskResult:
    lists = {name: tuple(stop) for name, stop in (value["prompt"] or {}).items() if name.endswith("stop")}
    prompt = value["prompt"] and Prompt(**value["prompt"] | lists)
    task_id = _whole(value)["task_id"]
    return TaskResult(
        task_id, value["text"], tuple(value["tests"]), prompt, samples, value.get("judge"), value.get("note")
    )


def decode_sample(value: Json) -> Graded:
    turns = tuple(Turn(*_decode_answer(turn), turn.get("feedback")) for turn in value.get("turns", ()))
    return Graded(*_decode_answer(value), turns)


def _decode_answer(value: Json) -> tuple[Reply, str, Verdict]:
    details = _whole({key: value[key] for key in _REPLY_FIELDS if key in value})
    if "failure" in value:
        value["failure"] = _whole(value["failure"])
    reply = Reply(value["response"], value["extracted"], value.get("prompt_too_long", False), **details)
    return reply, value["code"], verdict_from_json(value)


def _decode_summary(value: Json) -> Summary:
    for prefix in ("", "base_"):
        if (scores := f"{prefix}pass_at") in value:
            value[scores] = {k: float(share) for k, share in value[scores].items()}
        if (intervals := f"{prefix}intervals") in value:
            value[intervals] = {k: (float(low), float(high)) for k, (low, high) in value[intervals].items()}
    # A status that is newer than the file has no samples in it.
    value["statuses"] = dict.fromkeys(STATUSES, 0) | _whole(value["statuses"])
    if "tokens_by_turn" in value:
        value["tokens_by_turn"] = [each and Tokens(**_whole(each)) for each in value["tokens_by_turn"]]
    value["tokens"] = value["tokens"] and Tokens(**_whole(value["tokens"]))
    value["source"] = value.get("source") and model.SourceVerdicts(**_whole(value["source"]))
    value["lost"] = _whole(value.get("lost", {})) or None
    return Summary(**value)


def _known(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _whole(fields: Json) -> Json:
    """JSON Schema counts 3.0 as an integer."""
    return {key: int(value) if isinstance(value, float) and key != "cost" else value for key, value in fields.items()}
