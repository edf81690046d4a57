"""A model behind HTTP, as an agent."""

import json
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from runner.agents.http import fields
from runner.agents.http.faults import Fault, Kind, error_in, read_error, retry_after
from runner.agents.http.fields import Json, NotAReply, is_blank, length_limit, was_filtered
from runner.agents.http.refusals import FILTERED, NO_SUCH_MODEL, classify
from runner.agents.http.retries import ACCEPTED, RefusalCheck, Retries
from runner.agents.http.target import header_warnings, resolve_target
from runner.agents.http.transport import Response, Transport
from runner.agents.http.wire import FORMATS, check_extra_body, request_body, request_parameters
from runner.agents.protocol import Agent, Check
from runner.agents.redaction import Redactor
from runner.core.privacy import names_a_secret, public_fields, public_url
from runner.core.records import Api, Reply, Request
from runner.core.text import counted, shorten
from runner.spec.model import EndpointSpec

_log = logging.getLogger(__name__)

# Older versions of Ollama end a stream with no finish reason once a token has come more often than this in a row.
_REPEATS = 30
_MODELS_SHOWN = 20


def read_reply(response: Response, api: Api, sent: Json) -> Reply:
    """Raises Fault, also for a sample that the provider refused with an error."""
    text = ""
    try:
        if _is_stream(response, sent):
            reply = _read_stream(response, api, sent)
        else:
            text = response.text()
            reply = FORMATS[api].read(_body(response, text, sent))
        if is_blank(reply, api):
            raise NotAReply("its reply has no text, no finish reason and no tokens")
        if fields.was_aborted(reply, api):
            raise NotAReply("its message has no stop_reason, so it is a fragment")
    except NotAReply as problem:
        what = f"answered HTTP {response.status}, but {problem}"
    else:
        if fields.hit_default_limit(reply, api, length_limit(sent)):
            advice = "That is its default for completions. Set agent.max_tokens to a number, such as 512."
            raise Fault(Kind.NO_ROOM_FOR_REPLY, "cut its reply off after 16 tokens", advice=advice)
        # llama.cpp's Responses API says "completed" even when the limit cut the reply off.
        at_limit = reply.completion_tokens is not None and reply.completion_tokens == length_limit(sent)
        return (
            replace(reply, finish_reason="max_output_tokens")
            if at_limit and reply.finish_reason == "completed"
            else reply
        )
    advice = "If this persists, check agent.endpoint and agent.api."
    raise Fault(Kind.TEMPORARY, what, read_error(None, text).message, advice=advice, wait=retry_after(response.headers))


def _is_stream(response: Response, sent: Json) -> bool:
    """Some servers stream unasked, some ignore `stream`, and some label a stream as plain text."""
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    expected = bool(sent.get("stream")) and media_type not in ("application/json", "text/html")
    return response.status < 300 and (media_type == "text/event-stream" or expected)


def _read_stream(response: Response, api: Api, sent: Json) -> Reply:
    broken: list[Fault] = []
    last: deque[Json] = deque(maxlen=_REPEATS)
    try:
        reply = FORMATS[api].read(FORMATS[api].assemble(_events(response, sent, broken, last)))
        tokens = [token.strip() for token in map(fields.streamed_token, last) if token]
        is_a_loop = len(tokens) == _REPEATS and len(set(tokens)) == 1 and not broken
        if reply.finish_reason is None and not is_a_loop:
            raise NotAReply("its stream ended with no finish reason")
    except NotAReply:
        if broken:
            raise broken[0] from None
        raise
    return reply


def _events(response: Response, sent: Json, broken: list[Fault], last: deque[Json]) -> Iterator[Json]:
    """A break in the connection is only noted in `broken`: after the finish reason, it has cost nothing."""
    events = response.events()
    while True:
        try:
            event = next(events, None)
        except Fault as fault:
            broken.append(fault)
            return
        if event is None or event.data.strip() == "[DONE]":
            return
        if event.data.strip() and event.event != "ping":
            last.append(_body(response, event.data, sent, is_error=event.event == "error"))
            yield last[-1]


def _body(response: Response, text: str, sent: Json, *, is_error: bool = False) -> Json:
    """The JSON object in a body or an event. Raises the fault if it reports an error."""
    try:
        body = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        body = None
    error = error_in(body)
    if error or is_error or response.status >= 300:
        raise classify(response.status, response.headers, read_error(error or body, text), sent)
    if not isinstance(body, dict):
        raise NotAReply("what it sent is not a JSON object")
    return body


class Endpoint(Agent):
    def __init__(self, spec: EndpointSpec) -> None:
        check_extra_body(spec)
        self.concurrency = spec.concurrency
        self._spec = spec
        self._target = resolve_target(spec)
        self._redactor = Redactor(self._target.secrets, public=spec.model or "")
        self._retries = Retries(self._send, self._explain, retries=spec.retries, concurrency=spec.concurrency)
        self._refusal_check: RefusalCheck | None = None
        self._out_of_time = 0
        self._models: list[str] | None = None
        self._models_lock = threading.Lock()
        self._transport = Transport(self._target, timeout_seconds=spec.timeout_seconds, connections=spec.concurrency)
        route = "through a proxy" if self._target.proxy else "directly"
        _log.info("asking %s %s, %d at once", self._redactor.reply(self._target.shown), route, spec.concurrency)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._transport.close()

    def stop(self) -> None:
        self._retries.stop()

    def parameters(self) -> dict[str, Any]:
        return dict(self._redactor.data(public_fields(request_parameters(self._spec))))

    def identity(self) -> dict[str, Any]:
        sent = {f"parameter {name}": value for name, value in self.parameters().items() if name != "model"}
        return sent | {"endpoint": _address(self._spec.endpoint), "api": self._spec.api, "model": self._spec.model}

    def begin(self, out: Path, check: Check) -> list[str]:
        return header_warnings(self._spec)

    def finish(self, request: Request, replies: Sequence[Reply]) -> None:
        self._out_of_time += replies[-1].finish_reason == "reasoning_deadline_exceeded"

    def warnings(self) -> list[str]:
        warning = (
            f"The provider's time for reasoning ran out on {counted(self._out_of_time, 'sample')}, which count as cut "
            "off. A higher agent.max_tokens does not help those; a lower reasoning effort may."
        )
        return [warning] if self._out_of_time else []

    def accept_refusals(self, controls: Callable[[], Iterable[Request]], *, settings_work: bool) -> None:
        """From now on, record a sample as refused if the server keeps failing it but answers one of `controls`.

        `settings_work` says that an earlier run got replies with these settings.
        """
        self._retries.expect_refusals(settings_work)
        self._refusal_check = RefusalCheck(self._retries.attempt, controls)

    def ask(self, request: Request) -> Reply:
        reply = self._redacted(self._retries.ask(request, self._accepted_refusal), request)
        if was_filtered(reply.finish_reason):
            reason = self._redactor.message(reply.finish_reason or "")
            reply = replace(reply, text="", refusal=f"{FILTERED} (finish reason {reason})")
        if not reply.is_answer:
            _log.info("task %s, sample %d: %s", request.task_id, request.index, reply.refusal or "prompt too long")
        return reply

    def _send(self, request: Request) -> Reply:
        sent, api = request_body(self._spec, request), self._spec.api
        try:
            return self._transport.post(json.dumps(sent).encode(), lambda response: read_reply(response, api, sent))
        except Fault as fault:
            if fault.kind is Kind.PROMPT_TOO_LONG:
                return Reply("", prompt_too_long=True)
            if fault.kind in (Kind.REFUSED, Kind.OUT_OF_TOKENS):
                return self._refused(fault.cause, fault)
            if fault.advice == NO_SUCH_MODEL and (names := self._model_names()):
                fault.advice += f" {_listed(names, self._spec.model)}"
            raise

    def _model_names(self) -> list[str]:
        """What the server lists, if it says. It is asked once."""
        with self._models_lock:
            if self._models is None:
                self._models, path = [], FORMATS[self._spec.api].path
                with suppress(Fault, ValueError, RecursionError):
                    listed = fields.object_or_empty(path and json.loads(self._transport.get_beside(path, "/models")))
                    names = (fields.text_or_none(model.get("id")) for model in fields.objects(listed.get("data")))
                    self._models = [shorten(self._redactor.message(name), 100) for name in names if name][:5000]
            return self._models

    def _accepted_refusal(self, request: Request, fault: Fault) -> Reply | None:
        found = self._refusal_check and self._refusal_check.check(request, fault)
        return self._refused(ACCEPTED, fault) if found is True else found or None

    def _refused(self, cause: str, fault: Fault) -> Reply:
        finish_reason = "length" if fault.kind is Kind.OUT_OF_TOKENS else None
        return Reply("", finish_reason=finish_reason, refusal=f"{cause} (it {self._what_happened(fault)})")

    def _redacted(self, reply: Reply, request: Request) -> Reply:
        redact, prompt = self._redactor.reply, request.prompt.text
        return replace(
            reply,
            text=redact(reply.text, prompt),
            reasoning=reply.reasoning and redact(reply.reasoning, prompt),
            model=reply.model and shorten(redact(reply.model)),
            finish_reason=reply.finish_reason and shorten(redact(reply.finish_reason)),
        )

    def _what_happened(self, fault: Fault) -> str:
        detail = self._redactor.message(fault.detail).removesuffix(".")
        return f"{fault.what}: {detail}" if detail else fault.what

    def _explain(self, fault: Fault) -> str:
        return f"{self._redactor.reply(self._target.shown)} {self._what_happened(fault)}. {fault.advice}".strip()


def _listed(names: list[str], wanted: str | None) -> str:
    """A router has hundreds, so those nearest to the wanted one come first."""
    nearest = get_close_matches(wanted or "", names, _MODELS_SHOWN, cutoff=0)
    more = f", and {len(names) - len(nearest):,} more" if len(names) > len(nearest) else ""
    return f"It lists: {', '.join(nearest)}{more}."


def _address(url: str) -> str:
    """A query can choose the model, and can be secret. 16 bits of its hash show a change without revealing it."""
    query = sorted(pair for pair in parse_qsl(urlsplit(url).query) if not names_a_secret(pair[0]))
    return public_url(url) + (f" (query {sha256(repr(query).encode()).hexdigest()[:4]})" if query else "")
