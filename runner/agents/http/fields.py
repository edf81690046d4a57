"""Readers for the fields that servers fill in loosely, and the signs that a reply is the server's fault."""

from collections.abc import Iterable
from typing import Any

from runner.core.records import Api, Reply
from runner.core.text import with_pairs_joined

Json = dict[str, Any]

LENGTH_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_FILTERED_ENDINGS = ("content_filter", "refusal", "recitation", "safety", "prohibited_content")


class NotAReply(Exception):
    """The response reports no error, but holds no answer from the model either."""


def was_filtered(finish_reason: object) -> bool:
    """Gemini adds its reason, as in `content_filter: RECITATION`. `refusal` is the verdict of Anthropic's filter."""
    return isinstance(finish_reason, str) and finish_reason.lower().startswith(_FILTERED_ENDINGS)


def is_blank(reply: Reply, api: Api) -> bool:
    """Whether nothing shows that a model ran. Overloaded gateways answer like this. The json API has only text."""
    evidence = (reply.text.strip(), reply.finish_reason, reply.completion_tokens)
    return api != "json" and reply.is_answer and not any(evidence)


def was_aborted(reply: Reply, api: Api) -> bool:
    """vLLM's Anthropic route sends the fragment of a generation that it gave up, with no stop reason."""
    return api == "anthropic" and reply.is_answer and reply.finish_reason is None


def hit_default_limit(reply: Reply, api: Api, limit: int | None) -> bool:
    """Asked with no limit, vLLM and SGLang end a raw completion after 16 tokens."""
    return api == "completions" and limit is None and reply.truncated and reply.completion_tokens == 16


def length_limit(fields: Json) -> int | None:
    return next((fields[name] for name in LENGTH_FIELDS if type(fields.get(name)) is int), None)


def joined(pieces: Iterable[str]) -> str:
    """A stream may send the two halves of a surrogate pair in two events."""
    return with_pairs_joined("".join(pieces))


def objects(value: object) -> list[Json]:
    """The JSON objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def object_or_empty(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def token_count(body: Json, name: str) -> int | None:
    value = object_or_empty(body.get("usage")).get(name)
    return value if type(value) is int and 0 <= value < 2**31 else None


def read_content(content: object) -> tuple[str, str]:
    """The answer and the reasoning in content that is null, text, or a list of typed parts."""
    if content is None or isinstance(content, str):
        return content or "", ""
    if not isinstance(content, list):
        raise NotAReply("its content is neither text nor a list of parts")
    answer, reasoning = [], []
    for part in content:
        kind = part.get("type", "text") if isinstance(part, dict) else "text"
        if kind in ("text", "output_text"):
            answer.append(_text_of(part))
        elif kind in ("thinking", "reasoning", "reasoning_text"):
            thought = part.get(kind) or part.get("text")
            pieces = thought if isinstance(thought, list) else [thought]
            reasoning += [text_or_none(p.get("text") if isinstance(p, dict) else p) or "" for p in pieces]
    return "".join(answer), "".join(reasoning)


def _text_of(part: object) -> str:
    text = part.get("text") if isinstance(part, dict) else part
    if not isinstance(text, str):
        raise NotAReply("a text part of its content holds no text")
    return text


def streamed_token(event: Json) -> str:
    """The text in one event of a chat's or a completion's stream."""
    choice = next(iter(objects(event.get("choices"))), {})
    fields = object_or_empty(choice.get("delta")) or choice
    return "".join(text_or_none(fields.get(name)) or "" for name in ("content", "reasoning", "text"))
