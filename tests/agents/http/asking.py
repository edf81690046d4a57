"""Ask a scripted server one question through the real agent."""

import json
from pathlib import Path

from runner.agents.http.endpoint import Endpoint
from runner.core.records import Prompt, Request
from runner.spec.loading import parse_spec
from tests.scripted_server import Response, ScriptedServer

AT_ONCE = {"retry-after-ms": "0"}


def request(task_id=1, index=0, text="Write inc.", **prompt):
    return Request(task_id, index, Prompt(text, **prompt), seed=7)


def agent_for(url, **settings):
    agent = {"endpoint": url, "model": "scripted", **settings}
    return Endpoint(parse_spec({"agent": agent}, base=Path(), source="The test", default_name="run").agent)


def exchange(response, question=None, **settings):
    """The reply, or the exception, and what the server received. `response` may be a script."""
    script = response if callable(response) else lambda received: response
    with ScriptedServer(script) as server:
        address = settings.pop("address", "{url}").format(url=server.url, origin=server.origin, port=server.port)
        with agent_for(address, **settings) as agent:
            return outcome(agent, question or request()), server.requests


def outcome(agent, question):
    try:
        return agent.ask(question)
    except Exception as error:
        return error


def captures(shared):
    paths = sorted((shared / "model-server" / "captures").glob("*.json"))
    return {path.stem: json.loads(path.read_text()) for path in paths}


def replay(capture):
    """Answer the captured request with the captured response; return the settings, the question and the outcome."""
    sent = capture["request"] or {}
    api = "completions" if "prompt" in sent else "chat"
    question = request(text=sent.get("prompt") or sent.get("messages", [{"content": "hi"}])[0]["content"])
    settings = {"api": api, "model": sent.get("model"), "max_tokens": sent.get("max_tokens"), "retries": 0}
    return settings, question, exchange(Response(capture["response"], capture["status"]), question, **settings)[0]
