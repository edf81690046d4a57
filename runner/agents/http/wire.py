"""The formats in which servers are asked and answer, and the body of a request. None of this does I/O."""

from collections.abc import Iterator
from typing import ClassVar

from runner.agents.http.fields import (
    Json,
    NotAReply,
    joined,
    object_or_empty,
    objects,
    present,
    read_content,
    text_or_none,
    token_count,
    was_filtered,
)
from runner.agents.protocol import whole_prompt
from runner.agents.redaction import MARK
from runner.core.errors import InputError
from runner.core.privacy import public_fields
from runner.core.records import Api, Prompt, Reply, Request
from runner.spec.model import EndpointSpec

# OpenAI and vLLM take no more. Extraction applies all of them, so the others cost only tokens.
_MAX_STOP_STRINGS = 4
_SERVER_GAVE_UP = frozenset({"error", "abort", "aborted", "cancelled", "insufficient_system_resource"})
# Fields with which a request would no longer get one reply to our prompt, each with the values that do no harm.
_RESERVED: dict[str, tuple[tuple[object, ...], str]] = {
    "n": ((1,), "Use samples instead."),
    "echo": ((False,), "The prompt would be graded as the reply."),
    "messages": ((), "Use the spec's prompt instead."),
    "prompt": ((), "Use the spec's prompt instead."),
}
# Fields that we add unasked. A server that rejects one also rejects it as null, so null in extra_body removes it.
_LEFT_OUT_IF_NULL = ("stream_options", "store")


class Format:
    """The defaults are OpenAI's."""

    path = ""
    stream_fields: ClassVar[Json] = {"stream": True, "stream_options": {"include_usage": True}}
    length_field: str | None = None

    def settings(self, spec: EndpointSpec) -> Json:
        """The fields that are the same in every request."""
        limit = {self.length_field or spec.max_tokens_field: spec.max_tokens}
        return present({"model": spec.model, "temperature": spec.temperature, "top_p": spec.top_p, **limit})

    def question(self, spec: EndpointSpec, request: Request) -> Json:
        """The fields that belong to one sample."""
        raise NotImplementedError

    def read(self, body: Json) -> Reply:
        raise NotImplementedError

    def assemble(self, events: Iterator[Json]) -> Json:
        """The body that the server would have sent in place of this stream."""
        raise NotAReply("it is a stream, which this API does not read")


class Chat(Format):
    path = "/chat/completions"

    def question(self, spec: EndpointSpec, request: Request) -> Json:
        system = [{"role": "system", "content": request.prompt.system}] if request.prompt.system else []
        messages = [*system, *_conversation(request.prompt)]
        return {"messages": messages, **_seed_and_stop(spec, request, _chat_stop(request))}

    def read(self, body: Json) -> Reply:
        choice = _first_choice(body)
        message = choice.get("message")
        if message is None and was_filtered(choice.get("finish_reason")):
            message = {}
        if not isinstance(message, dict):
            raise NotAReply("its choice has no message")
        text, reasoning, refusal = self._texts(message)
        return _reply(body, choice.get("finish_reason"), text or refusal, reasoning)

    def assemble(self, events: Iterator[Json]) -> Json:
        body, deltas = _streamed(events, "delta")
        pieces = [self._texts(object_or_empty(delta)) for delta in deltas]
        text, reasoning, refusal = (joined(piece[kind] for piece in pieces) for kind in range(3))
        body["choices"][0]["message"] = {"content": text, "reasoning": reasoning, "refusal": refusal}
        return body

    def _texts(self, message: Json) -> tuple[str, str, str]:
        """The answer, the reasoning, and the words with which the model declined to answer."""
        text, thoughts = read_content(message.get("content"))
        reasoning = text_or_none(message.get("reasoning")) or text_or_none(message.get("reasoning_content"))
        return text, reasoning or thoughts, text_or_none(message.get("refusal")) or ""


class Completions(Format):
    """The raw continuation of a prompt, for base models."""

    path = "/completions"

    def question(self, spec: EndpointSpec, request: Request) -> Json:
        return {"prompt": whole_prompt(request.prompt), **_seed_and_stop(spec, request, request.prompt.all_stop)}

    def read(self, body: Json) -> Reply:
        choice = _first_choice(body)
        if "text" not in choice and not was_filtered(choice.get("finish_reason")):
            raise NotAReply("its choice has no text")
        return _reply(body, choice.get("finish_reason"), *read_content(choice.get("text")))

    def assemble(self, events: Iterator[Json]) -> Json:
        body, pieces = _streamed(events, "text")
        body["choices"][0]["text"] = joined(read_content(piece)[0] for piece in pieces)
        return body


class Responses(Format):
    """OpenAI's Responses API. It has no seed and no stop strings."""

    path, length_field = "/responses", "max_output_tokens"
    stream_fields: ClassVar[Json] = {"stream": True}

    def settings(self, spec: EndpointSpec) -> Json:
        # Otherwise OpenAI keeps every prompt and reply in the account.
        return super().settings(spec) | {"store": False}

    def question(self, spec: EndpointSpec, request: Request) -> Json:
        return present({"instructions": request.prompt.system or None, "input": _conversation(request.prompt)})

    def read(self, body: Json) -> Reply:
        finish_reason = self._finish_reason(body)
        if not isinstance(body.get("output"), list):
            raise NotAReply("it has no output")
        items = objects(body["output"])
        if not items and finish_reason == "completed" and not token_count(body, "output_tokens"):
            raise NotAReply("its response has no output and no tokens")
        messages = [item for item in items if item.get("type") == "message"]
        # Commentary is what the model says on the way to its answer.
        commentary = [self._text(message) for message in messages if message.get("phase") == "commentary"]
        answers = [self._text(message) for message in messages if message.get("phase") != "commentary"]
        thoughts = [
            text_or_none(part.get("text"))
            for item in items
            if item.get("type") == "reasoning"
            for part in objects(item.get("content")) or objects(item.get("summary"))
        ]
        reasoning = "\n\n".join(filter(None, [*thoughts, *commentary]))
        return _reply(body, finish_reason, "".join(answers), reasoning, ("input_tokens", "output_tokens"))

    def assemble(self, events: Iterator[Json]) -> Json:
        """The last event holds the whole response, but some servers leave its output to the earlier events."""
        items = []
        for event in events:
            if event.get("type") == "response.output_item.done":
                items.append(event.get("item"))
            elif event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
                response = {"status": event["type"].partition(".")[2], **object_or_empty(event.get("response"))}
                return response | {"output": response.get("output") or items}
        return {"output": items}

    def _finish_reason(self, body: Json) -> str | None:
        status = text_or_none(body.get("status"))
        if status in (None, "completed"):
            return status
        reason = text_or_none(object_or_empty(body.get("incomplete_details")).get("reason"))
        if status == "incomplete" and (Reply("", finish_reason=reason).truncated or was_filtered(reason)):
            return reason
        raise NotAReply("the server did not finish the response")

    def _text(self, message: Json) -> str:
        refusals = (text_or_none(part.get("refusal")) or "" for part in objects(message.get("content")))
        return read_content(message.get("content"))[0] or "".join(refusals)


class Anthropic(Format):
    """Anthropic's messages. The format has no seed."""

    path, length_field = "/messages", "max_tokens"
    stream_fields: ClassVar[Json] = {"stream": True}

    def question(self, spec: EndpointSpec, request: Request) -> Json:
        # The API rejects a stop string of white space alone; extraction still applies it.
        stop = [] if "stop" in spec.omit else [string for string in _chat_stop(request) if string.strip()]
        system, messages = request.prompt.system or None, _conversation(request.prompt)
        return present({"system": system, "messages": messages, "stop_sequences": stop or None})

    def read(self, body: Json) -> Reply:
        if "content" not in body:
            raise NotAReply("it has no content")
        counts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        return _reply(body, body.get("stop_reason"), *read_content(body["content"]), counts)

    def assemble(self, events: Iterator[Json]) -> Json:
        body: Json = {"usage": {}}
        text, thinking = [], []
        for event in events:
            if event.get("type") == "message_stop":
                break
            part = object_or_empty(event.get("message") or event.get("content_block") or event.get("delta"))
            text.append(text_or_none(part.get("text")) or "")
            thinking.append(text_or_none(part.get("thinking")) or "")
            body |= present({name: text_or_none(part.get(name)) for name in ("model", "stop_reason")})
            # Counts are cumulative, so later ones replace earlier ones.
            body["usage"] |= present(object_or_empty(event.get("usage") or part.get("usage")))
        return body | {"content": [{"type": "thinking", "thinking": joined(thinking)}, joined(text)]}


class PlainJson(Format):
    """For home-made agents: {task_id, prompt, seed} in, {response} out."""

    stream_fields: ClassVar[Json] = {}

    def settings(self, spec: EndpointSpec) -> Json:
        return {}

    def question(self, spec: EndpointSpec, request: Request) -> Json:
        return {"task_id": request.task_id, "prompt": whole_prompt(request.prompt), **_seed_and_stop(spec, request, ())}

    def read(self, body: Json) -> Reply:
        match body:
            case {"response": str() | None as text}:
                return Reply(text or "")
        raise NotAReply('it is not of the form {"response": "text"}')


FORMATS: dict[Api, Format] = {
    "chat": Chat(),
    "completions": Completions(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "json": PlainJson(),
}


def request_parameters(spec: EndpointSpec) -> Json:
    return {**FORMATS[spec.api].settings(spec), **spec.extra_body}


def request_body(spec: EndpointSpec, request: Request) -> Json:
    """Streaming changes how a reply arrives and not what it is, so its fields are not among the parameters."""
    wire = FORMATS[spec.api]
    body = {**wire.question(spec, request), **(wire.stream_fields if spec.stream else {}), **request_parameters(spec)}
    return {name: value for name, value in body.items() if value is not None or name not in _LEFT_OUT_IF_NULL}


def check_extra_body(spec: EndpointSpec) -> None:
    reserved = {**_RESERVED, "stream": ((spec.stream,), "Set agent.stream instead.")}
    if spec.api == "responses":
        reserved |= {"input": _RESERVED["prompt"], "background": ((False,), "The reply would not be waited for.")}
    for name, (harmless, instead) in reserved.items():
        if name in spec.extra_body and spec.extra_body[name] not in harmless:
            raise InputError(f"agent.extra_body cannot set {name}. {instead}")


def could_be_sent(recorded: Json | None, spec: EndpointSpec) -> bool:
    """Whether a run with this spec would record these parameters."""
    return _matches(recorded, public_fields(request_parameters(spec)))


def _matches(recorded: object, given: object) -> bool:
    if isinstance(recorded, dict) and isinstance(given, dict):
        return recorded.keys() == given.keys() and all(_matches(recorded[key], given[key]) for key in given)
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_matches, recorded, given))
    # Text in which a secret was redacted cannot be compared.
    return recorded == given or (isinstance(recorded, str) and isinstance(given, str) and MARK in recorded)


def _conversation(prompt: Prompt) -> list[Json]:
    """The user's first message, and then each earlier reply with the feedback on it."""
    messages = [{"role": "user", "content": prompt.text}]
    for earlier in prompt.history:
        # Anthropic and others reject a message with no text.
        messages.append({"role": "assistant", "content": earlier.reply if earlier.reply.strip() else "(no reply)"})
        messages.append({"role": "user", "content": earlier.feedback})
    return messages


def _chat_stop(request: Request) -> tuple[str, ...]:
    """The stop strings to send to a chat model: only those that the user wrote in the spec.

    A server also looks for them in the model's reasoning, and a model that thinks about a preset's `[DONE]` would be
    cut off before its answer. Extraction applies them to the answer instead.
    """
    return () if request.preset_stop else request.prompt.all_stop


def _seed_and_stop(spec: EndpointSpec, request: Request, stop: tuple[str, ...]) -> Json:
    fields = present({"seed": request.seed, "stop": list(stop[:_MAX_STOP_STRINGS]) or None})
    return {name: value for name, value in fields.items() if name not in spec.omit}


def _first_choice(body: Json) -> Json:
    match body.get("choices"):
        case [dict() as choice, *_]:
            if (reason := text_or_none(choice.get("finish_reason"))) in _SERVER_GAVE_UP:
                raise NotAReply(f"the server gave up with finish_reason '{reason}'")
            return choice
    raise NotAReply("it has no choices")


def _streamed(events: Iterator[Json], field: str) -> tuple[Json, list[object]]:
    """A body with the model, the usage and the finish reason; and each value of a field of the first choice."""
    whole: Json = {}
    body, values = {"choices": [whole]}, []
    for event in events:
        body |= {name: event[name] for name in ("model", "usage") if event.get(name)}
        for choice in objects(event.get("choices")):
            if not choice.get("index"):
                whole |= present({"finish_reason": text_or_none(choice.get("finish_reason"))})
                if field not in choice and ("delta" in choice or "text" in choice):
                    raise NotAReply(f"its choice has no {field}")
                values.append(choice.get(field))
    return body, values


def _reply(
    body: Json,
    finish_reason: object,
    text: str,
    reasoning: str,
    counts: tuple[str, ...] = ("prompt_tokens", "completion_tokens"),
) -> Reply:
    """The last of `counts` names the reply's tokens, and the others add up to the prompt's."""
    *inputs, output = (token_count(body, name) for name in counts)
    known = [count for count in inputs if count is not None]
    return Reply(
        text,
        finish_reason=text_or_none(finish_reason),
        model=text_or_none(body.get("model")),
        prompt_tokens=sum(known) if known else None,
        completion_tokens=output,
        reasoning=reasoning or None,
    )
