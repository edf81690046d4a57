"""What each API sends, and how its replies are read."""

import gzip
import json
from dataclasses import replace
from datetime import date

import pytest

from runner.agents.http.target import resolve_target
from runner.core.errors import InputError
from runner.core.records import Exchange, Reply
from runner.spec.model import EndpointSpec
from tests.agents.http.asking import agent_for, exchange, request
from tests.scripted_server import Response, ScriptedServer, chat, completion

QUESTION = request(11, system="Be brief.", stop=("[DONE]", "\n"))
USER = {"role": "user", "content": "Write inc."}
SETTINGS = {"model": "scripted", "temperature": 0, "max_tokens": 1024}
NOWHERE = "http://127.0.0.1:1/v1"  # For agents that are opened and never asked.


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "sk-test-0123456789\n")
    return "sk-test-0123456789"


def test_chat(key):
    usage = {"prompt_tokens": 5, "completion_tokens": 2}
    reply, [sent] = exchange(chat("hi", usage=usage, reasoning_content="hm"), QUESTION, api_key_env="TEST_KEY")
    assert reply == Reply("hi", True, False, "stop", "scripted", 5, 2, "hm")
    assert (sent.path, sent.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {key}")
    messages = [{"role": "system", "content": "Be brief."}, USER]
    assert sent.body == {**SETTINGS, "messages": messages, "seed": 7, "stop": ["[DONE]", "\n"]}


def test_completions():
    reply, [sent] = exchange(completion(" hi\r\n", finish_reason="length"), QUESTION, api="completions")
    assert reply == Reply(" hi\r\n", finish_reason="length", model="scripted")
    assert (sent.path, sent.headers["Authorization"]) == ("/v1/completions", None)
    assert sent.body == {**SETTINGS, "prompt": "Be brief.\n\nWrite inc.", "seed": 7, "stop": ["[DONE]", "\n"]}


def test_anthropic(key):
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "redacted_thinking", "data": "x"}]
    content += [{"type": "text", "text": "h"}, {"type": "text", "text": "i"}]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 2}
    body = {"model": "m", "content": content, "stop_reason": "end_turn", "usage": usage}
    reply, [sent] = exchange(Response(body), QUESTION, api="anthropic", api_key_env="TEST_KEY")
    assert reply == Reply("hi", True, False, "end_turn", "m", 105, 2, "hm")
    assert (sent.path, sent.headers["x-api-key"]) == ("/v1/messages", key)
    assert sent.headers["Authorization"] == f"Bearer {key}"
    assert sent.headers["anthropic-version"] == "2023-06-01"
    assert sent.body == {**SETTINGS, "system": "Be brief.", "messages": [USER], "stop_sequences": ["[DONE]"]}


@pytest.mark.parametrize(("response", "text"), [("hi", "hi"), (None, "")])
def test_json(response, text):
    answer = Response({"response": response, "error": None})
    reply, [sent] = exchange(answer, request(11), api="json", address="{origin}/solve/")
    assert reply == Reply(text)
    assert (sent.path, sent.body) == ("/solve/", {"task_id": 11, "prompt": "Write inc.", "seed": 7})


@pytest.mark.parametrize(("api", "field"), [("chat", "messages"), ("responses", "input"), ("anthropic", "messages")])
def test_earlier_turns_are_sent_as_a_conversation_with_no_empty_message(api, field):
    history = (Exchange("def inc(x): ...", "It fails."), Exchange(" \n", "There was no code."))
    _, [sent] = exchange("hi", request(history=history), api=api, retries=0)
    assert [(message["role"], message["content"]) for message in sent.body[field]] == [
        ("user", "Write inc."),
        ("assistant", "def inc(x): ..."),
        ("user", "It fails."),
        ("assistant", "(no reply)"),
        ("user", "There was no code."),
    ]


@pytest.mark.parametrize(
    ("api", "stop"), [("chat", None), ("anthropic", None), ("responses", None), ("completions", ["[DONE]", "</s>"])]
)
def test_a_presets_stop_strings_are_sent_only_to_base_models(api, stop):
    question = replace(request(stop=("[DONE]",), added_stop=("</s>",)), preset_stop=True)
    _, [sent] = exchange("hi", question, api=api, retries=0)
    assert sent.body.get("stop", sent.body.get("stop_sequences")) == stop


def test_parameters_can_be_left_out_renamed_and_added():
    settings = {
        "temperature": None,
        "top_p": 0.9,
        "max_tokens_field": "max_completion_tokens",
        "omit": ("seed", "stop"),
    }
    settings |= {"extra_body": {"top_k": 4}, "headers": {"X-Team": "blue", "User-Agent": "mine"}}
    expected = {"model": "scripted", "top_p": 0.9, "max_completion_tokens": 1024, "top_k": 4}
    _, [sent] = exchange("hi", request(stop=("a",)), **settings)
    assert sent.body == {**expected, "messages": [USER]}
    assert (sent.headers["X-Team"], sent.headers.get_all("User-Agent")) == ("blue", ["mine"])
    with agent_for(NOWHERE, **settings) as agent:
        assert agent.parameters() == expected


def test_at_most_four_stop_strings_are_sent():
    _, [sent] = exchange("hi", request(stop=tuple("abcdefg")))
    assert sent.body["stop"] == list("abcd")


PARTS = [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "hi"}]


@pytest.mark.parametrize(
    ("response", "text", "reasoning"),
    [
        (chat(None, reasoning="def inc(x): ...", finish_reason="length"), "", "def inc(x): ..."),
        (chat(None, refusal="No."), "No.", None),
        (chat(None, tool_calls=[{}], finish_reason="tool_calls"), "", None),
        (chat(""), "", None),
        (chat([]), "", None),
        (chat([*PARTS, {"type": "image_url"}, "!"]), "hi!", "hm"),
        (chat("a\ud800b", reasoning="\udfff"), "a\ufffdb", "\ufffd"),
        (Response(b'\xef\xbb\xbf\n\n{"choices": [{"message": {"content": "\xc3\xa9\xc3"}}]}'), "é\ufffd", None),
        (
            Response(gzip.compress(json.dumps(chat("hi").body).encode()), headers={"Content-Encoding": "gzip"}),
            "hi",
            None,
        ),
    ],
)
def test_replies_that_are_the_models(response, text, reasoning):
    reply, [_] = exchange(response)
    assert (reply.text, reply.reasoning) == (text, reasoning)


@pytest.mark.parametrize(
    "usage", [[], "many", {"prompt_tokens": -1, "completion_tokens": True}, {"prompt_tokens": 1e99}]
)
def test_nonsense_beside_a_reply_is_ignored(usage):
    reply, _ = exchange(chat("hi", usage=usage, model=5, finish_reason=[], reasoning={}))
    assert reply == Reply("hi")


@pytest.mark.parametrize(
    ("api", "given", "path"),
    [
        ("chat", "", "/v1/chat/completions"),
        ("chat", "/", "/v1/chat/completions"),
        ("chat", "/v1/", "/v1/chat/completions"),
        ("chat", "/v1/chat/completions/", "/v1/chat/completions"),
        ("chat", "/v1beta/openai", "/v1beta/openai/chat/completions"),
        ("chat", "/deployments/a?api-version=1#top", "/deployments/a/chat/completions?api-version=1"),
        ("completions", "/v1/completions", "/v1/completions"),
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1", "/v1/messages"),
        ("anthropic", "/anthropic", "/anthropic/v1/messages"),
        ("json", "", "/"),
    ],
)
def test_the_path(api, given, path):
    _, [sent] = exchange("hi", api=api, address="{origin}" + given, retries=0)
    assert sent.path == path


def test_credentials_in_the_url_become_basic_authentication():
    _, [sent] = exchange("hi", address="http://me:p%40ss@127.0.0.1:{port}/v1")
    assert sent.headers["Authorization"] == "Basic bWU6cEBzcw=="


@pytest.fixture
def proxy(monkeypatch):
    with ScriptedServer(lambda received: "from the proxy") as server:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, server.origin)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_does_not_go_through_a_proxy(proxy, host):
    reply, _ = exchange("direct", address=f"http://{host}:{{port}}")
    assert (reply.text, proxy.requests) == ("direct", [])


def test_other_hosts_go_through_the_proxy(proxy):
    with agent_for("http://model.invalid/v1") as agent:
        assert agent.ask(request()).text == "from the proxy"
    assert proxy.requests[0].path == "http://model.invalid/v1/chat/completions"


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("10.1.2.3:8000", "example.com, 10.0.0.0/8", True),
        ("10.1.2.3", "10.1.2.9/24,", True),
        ("11.1.2.3", "10.0.0.0/8", False),
        ("[fd00::5]:8000", "10.0.0.0/8,fd00::/8", True),
        ("[fd00::5]", "fd00::5", True),
        ("[fe00::5]", "[fd00::]/8", False),
        ("10.1.2.3", "10.0.0.0/99,nonsense/", False),
        ("10.1.2.3", "example.com,*", True),
        ("model.invalid", "0.0.0.0/0", False),
        ("a.model.invalid", "10.0.0.0/8,.model.invalid", True),
    ],
)
def test_no_proxy_takes_names_and_ranges(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("http_proxy", NOWHERE)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (resolve_target(EndpointSpec(f"http://{host}/v1")).proxy is None) == direct


def test_azures_key_goes_in_a_header_from_the_environment(key):
    address = "{origin}/openai/deployments/d?api-version=2024-10-21"
    _, [sent] = exchange("hi", address=address, headers_env={"api-key": "TEST_KEY"})
    assert (sent.headers["api-key"], sent.headers["Authorization"]) == (key, None)
    assert sent.path == "/openai/deployments/d/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(("value", "warns"), [("${KEY}", 1), ("Bearer ${KEY}", 1), ("Bearer $MY_KEY", 1), ("a$B", 0)])
def test_a_variable_in_a_header_gets_a_warning(value, warns):
    with agent_for(NOWHERE, headers={"X-Key": value}) as agent:
        assert sum("headers_env" in warning for warning in agent.begin(None, None)) == warns


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("localhost:8000", {}, "must be an http:// or https:// address"),
        ("http://localhost:port", {}, "the host or the port is not valid"),
        ("http://[::1", {}, "the host or the port is not valid"),
        ("http://a..b/", {}, "the host or the port is not valid"),
        (f"{NOWHERE}/completions", {}, "Set api: completions"),
        (f"{NOWHERE}/chat/completions", {"api": "completions"}, "Set api: chat"),
        (NOWHERE, {"api": "anthropic", "max_tokens": None}, "agent.max_tokens"),
        (NOWHERE, {"extra_body": {"n": 2}}, "samples"),
        (NOWHERE, {"extra_body": {"stream": True}}, "cannot set stream"),
        (NOWHERE, {"extra_body": {"day": date(2025, 1, 1)}}, "a date cannot be part of a spec"),
        (NOWHERE, {"headers": {"X-A": "a\r\nX-B: b"}}, "one line"),
        (NOWHERE, {"headers": {"X A": "a"}}, "a header's name cannot hold"),
        (NOWHERE, {"headers": {"Content-Length": "1"}}, "Remove it"),
        ("http://me:pw@127.0.0.1:1", {"headers": {"Authorization": "a"}}, "Remove one"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_request(url, settings, message):
    with pytest.raises(InputError, match=message):
        agent_for(url, **settings)


@pytest.mark.parametrize(
    ("value", "message"), [(None, "not set"), (" \n", "empty"), ("sk-one\nsk-two", "line break"), ("sk-é", "character")]
)
@pytest.mark.parametrize("setting", [{"api_key_env": "TEST_KEY"}, {"headers_env": {"api-key": "TEST_KEY"}}])
def test_an_unusable_key(monkeypatch, setting, value, message):
    monkeypatch.delenv("TEST_KEY", raising=False)
    if value is not None:
        monkeypatch.setenv("TEST_KEY", value)
    with pytest.raises(InputError, match=f"TEST_KEY.*{message}") as caught:
        agent_for(NOWHERE, **setting)
    assert "sk-" not in str(caught.value)


@pytest.mark.parametrize(
    ("address", "scheme"), [("https://api.anthropic.com", ""), ("http://me:pw@localhost", "Basic")]
)
def test_the_bearer_token_is_left_out_where_the_header_means_something_else(key, address, scheme):
    headers = resolve_target(EndpointSpec(address, "anthropic", api_key_env="TEST_KEY")).headers
    assert (headers["x-api-key"], headers.get("authorization", "").partition(" ")[0]) == (key, scheme)
