"""The rules that a schema cannot state, or cannot explain."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from runner.core.privacy import has_loose_password, looks_like_a_key
from runner.core.syntax import NOT_PYTHON, parse_and_check
from runner.spec.document import Mistake
from runner.spec.model import CommandSpec, EndpointSpec, FileSpec, Spec
from runner.suites import CATALOGUE, suite_of
from runner.suites.prompts import PromptSpec, template_mistakes


def spec_mistakes(spec: Spec) -> Iterator[Mistake]:
    if not spec.name.strip():
        yield Mistake(("name",), "cannot be empty.")
    if spec.limit is not None and spec.tasks is not None:
        yield Mistake(("limit",), "cannot be used with `tasks`. Keep one of the two.")
    with_challenge_tests = [name for name, file in CATALOGUE.items() if file.has_challenge_tests]
    if spec.challenge_tests and isinstance(spec.dataset, str) and spec.dataset not in with_challenge_tests:
        others = ", ".join(with_challenge_tests)
        yield Mistake(("challenge_tests",), f"{spec.dataset} has none; only {others} and your own tasks can.")
    if not isinstance(spec.agent, FileSpec) and (k := spec.pass_at[-1]) > spec.samples:
        yield Mistake(("pass_at",), f"pass@{k} needs {k} samples a task, but `samples` is {spec.samples}. Raise it.")
    if spec.prompt.preset and spec.prompt.preset not in (presets := suite_of(spec.dataset).presets):
        yield Mistake(
            ("prompt",), f"this dataset has no preset {spec.prompt.preset}; choose from {', '.join(presets)}."
        )
    if problem := spec.preamble and _syntax_problem(spec.preamble):
        yield Mistake(("preamble",), f"must be valid Python: {problem}.")
    if spec.turns > 1 and not spec.asks:
        yield Mistake(("turns",), "needs an agent that can be asked again, not a samples file or the references.")
    if isinstance(spec.agent, CommandSpec):
        yield from _command_mistakes(spec.agent)
    yield from _prompt_mistakes(spec.prompt)


def endpoint_mistakes(agent: EndpointSpec) -> Iterator[Mistake]:
    """What would stop a request from being sent. No message quotes a value, since any of these may be secret."""
    if problem := address_problem(agent.endpoint):
        yield Mistake(("agent", "endpoint"), problem)
    if agent.api_key_env is not None and not _is_variable(agent.api_key_env):
        cause = "must be the name of an environment variable, such as MY_KEY, with no $. The key goes in that variable."
        yield Mistake(("agent", "api_key_env"), cause)
    if not all(map(_is_variable, agent.headers_env.values())):
        cause = "each value must be the name of an environment variable, with no $. The secret goes in that variable."
        yield Mistake(("agent", "headers_env"), cause)
    for name, value in (agent.headers | dict.fromkeys(agent.headers_env, "")).items():
        if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
            yield Mistake(("agent", "headers", name), "a header's name cannot hold spaces, colons or non-ASCII text.")
        elif name.lower() in ("content-length", "transfer-encoding"):
            yield Mistake(("agent", "headers", name), f"{name} is set for each request. Remove it.")
        elif not is_header_value(value):
            yield Mistake(("agent", "headers", name), "a header's value must be one line of ASCII text.")
    names = [name.lower() for name in (*agent.headers, *agent.headers_env)]
    if len(set(names)) < len(names):
        yield Mistake(("agent", "headers"), "a header is set twice, or two differ only in case. Keep one.")
    if agent.stream and agent.api == "json":
        yield Mistake(("agent", "stream"), "the json API does not stream. Remove this key.")
    if agent.api == "anthropic" and agent.max_tokens is None:
        yield Mistake(("agent", "max_tokens"), "the anthropic API requires it. Give a number.")


def _command_mistakes(agent: CommandSpec) -> Iterator[Mistake]:
    if not agent.command[0] or any("\0" in word for word in agent.command):
        yield Mistake(("agent", "command"), "must start with a program's name, and cannot hold a NUL character.")
    if agent.output is not None:
        output = PurePosixPath(agent.output)
        if output.is_absolute() or ".." in output.parts or not output.name or "\0" in agent.output:
            yield Mistake(("agent", "output"), "must be a file inside the command's folder, such as solution.py.")


def is_header_value(text: str) -> bool:
    return bool(re.fullmatch(r"[\t -~]*", text))


def _prompt_mistakes(prompt: PromptSpec) -> Iterator[Mistake]:
    if prompt.template is not None:
        if prompt.preset is not None:
            yield Mistake(("prompt", "template"), "cannot be used with `preset`. Keep one of the two.")
        yield from (Mistake(("prompt", "template"), cause) for cause in template_mistakes(prompt.template))


def _syntax_problem(source: str) -> str | None:
    try:
        parse_and_check(source)
    except NOT_PYTHON as error:
        return getattr(error, "msg", None) or "it cannot be compiled"
    return None


def _is_variable(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name)) and (name in os.environ or not looks_like_a_key(name))


def address_problem(address: str) -> str | None:
    example = "such as http://localhost:8000/v1"
    try:
        parts = urlsplit(address)
        port = parts.port
        (parts.hostname or "").encode("idna")
    except ValueError:
        return f"the host or the port is not valid. Write an address {example}; percent-encode any password."
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        return f"must be an http:// or https:// address, {example}."
    if not address.isprintable() or " " in address:
        return "an address cannot hold spaces or line breaks."
    if has_loose_password(address):
        return "percent-encode the password in this address."
    return None
