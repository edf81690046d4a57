"""Which stored replies are asked for again: after a new max_tokens, a fixed server, or from the first release."""

import json
import shutil
from contextlib import ExitStack

import pytest

from runner.agents.http.endpoint import Endpoint
from runner.core.errors import InputError
from runner.core.log import Progress
from runner.pipeline.agent_source import AgentSource
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.consistency import contradictions, stored_benchmark
from runner.pipeline.run import Options, score
from runner.results.store import ResultsFile
from runner.spec.loading import load_spec
from tests.agents.http.providers import Answer
from tests.demo_model import task_in, write_spec
from tests.scripted_server import ScriptedServer, chat, error
from tests.support import ROOT, write_jsonl


def needs_tokens(request):
    """The right answer to task N takes 100 * N tokens."""
    task = task_in(request.prompt)
    limit = request.body.get("max_tokens") or request.body.get("max_output_tokens") or 10**6
    if 100 * task.task_id > limit:
        return Answer("Let me think", cut_off=True, tokens_out=limit).to(request)
    return Answer(task.code, tokens_out=100 * task.task_id).to(request)


@pytest.fixture
def server():
    with ScriptedServer(needs_tokens) as server:
        yield server


@pytest.fixture
def run(tmp_path, server, pool):
    """Runs the first four demo tasks. Returns the head of the results, and the tasks that were asked for."""

    def run(options=None, samples=1, limit=4, **agent):
        spec, before = (
            load_spec(write_spec(tmp_path, server.url, agent, limit=limit, samples=samples)),
            len(server.requests),
        )
        with ExitStack() as stack:
            source = AgentSource(Benchmark(spec), stack.enter_context(Endpoint(spec.agent)), Progress())
            outcome = score(source, pool, tmp_path, options or Options(), Progress())
        assert not list(contradictions(ResultsFile(outcome.path), stored_benchmark(outcome.head)))
        return outcome.head, sorted(task_in(request.prompt).task_id for request in server.requests[before:])

    return run


def kept_notes(head):
    return [warning for warning in head.warnings if "earlier run" in warning]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_higher_max_tokens_asks_again_only_for_what_was_cut_off(run, api):
    assert run(api=api, max_tokens=250)[0].summary.statuses["passed"] == 2
    assert run(api=api, max_tokens=350)[1] == [3, 4]
    head, asked = run(api=api, max_tokens=450, stream=True)
    assert (asked, head.summary.statuses["passed"], head.summary.truncated) == ([4], 4, 0)
    assert (
        "is 450, but 3 of the samples were kept from an earlier run in which it was 250 and 350" in kept_notes(head)[0]
    )
    again, asked = run(api=api, max_tokens=450)
    assert (asked, again.warnings) == ([], head.warnings)
    fresh, _ = run(Options(fresh=True), api=api, max_tokens=450)
    assert (fresh.digest, kept_notes(fresh)) == (head.digest, [])


def test_a_reply_is_kept_only_if_something_shows_that_it_was_not_cut_off(run, server):
    first = {
        1: error(400, "Could not finish because max_tokens or model output limit was reached."),
        2: error(400, "No.", code="content_filter"),
        3: chat("def", finish_reason=None),
        4: chat("def", usage={"completion_tokens": 50}),
        5: chat("def", finish_reason=None, usage={"completion_tokens": 49}),
        6: chat("def"),
    }
    server.script = lambda request: first[task_in(request.prompt).task_id]
    run(limit=6, max_tokens=50)
    assert run(limit=6, max_tokens=50)[1] == []
    assert run(limit=6, max_tokens=51)[1] == [1, 3, 4]


def test_a_lower_max_tokens_is_allowed_only_if_every_reply_fits(run):
    run(max_tokens=1000)
    assert run(max_tokens=500)[1] == []
    with pytest.raises(InputError, match=r"max_tokens was 500, now 350.*lowered only if"):
        run(max_tokens=350)


@pytest.mark.parametrize("change", [{"temperature": 1}, {"max_tokens_field": "max_completion_tokens"}])
def test_a_higher_max_tokens_excuses_no_other_change(run, change):
    run(max_tokens=250)
    with pytest.raises(InputError, match="other settings"):
        run(max_tokens=450, **change)


def test_a_max_tokens_that_the_server_rejected_can_be_taken_back(run, server):
    run(max_tokens=250)
    server.script = lambda request: error(400, "max_tokens=9000 cannot be greater than max_model_len=512")
    with pytest.raises(InputError, match=r"Lower agent\.max_tokens"):
        run(max_tokens=9000)
    server.script = needs_tokens
    assert run(max_tokens=450)[1] == [3, 4]


def test_a_prompt_that_was_too_long_is_asked_again(run, server):
    too_long = error(400, "prompt is too long: 9 tokens > 8 maximum")
    server.script = lambda request: too_long if task_in(request.prompt).task_id == 2 else needs_tokens(request)
    assert run()[0].summary.statuses["prompt_too_long"] == 1
    server.script = needs_tokens
    head, asked = run()
    assert (asked, head.summary.statuses["passed"]) == ([2], 4)


def test_another_spelling_of_the_address_is_the_same_endpoint(run, server):
    assert run(endpoint=server.origin, limit=1)[1] == [1]
    for address in (server.url, f"{server.url}/", f"{server.url}/chat/completions", server.origin.upper()):
        assert run(endpoint=address, limit=1)[1] == []
    for address in (f"{server.origin}/v2", f"{server.url}?deployment=b"):
        with pytest.raises(InputError, match="--same-model"):
            run(endpoint=address, limit=1)


@pytest.mark.parametrize(
    ("api", "limit", "stored"),
    [("completions", None, {"finish_reason": "length", "completion_tokens": 16}), ("anthropic", 500, {})],
)
def test_a_fault_that_the_second_release_stored_as_a_reply_is_asked_again(tmp_path, run, api, limit, stored):
    run(api=api, max_tokens=limit, concurrency=1, limit=2)
    *lines, last = map(json.loads, (tmp_path / "journal.jsonl").read_text().splitlines())
    write_jsonl(tmp_path / "journal.jsonl", [*lines, last | {"reply": {"text": "def f(", **stored}}])
    assert run(api=api, max_tokens=500, limit=2)[1] == [2]


@pytest.fixture
def old_lines(tmp_path, server):
    """Puts a journal of version 1 in the folder, with the given lines replaced."""

    def old_lines(replies=None, first=None):
        path = shutil.copy(ROOT / "tests/fixtures/v1/run/journal.jsonl", tmp_path)
        with open(path) as file:
            lines = [json.loads(line) for line in file]
        lines[0]["settings"]["endpoint"] = server.url
        for number, reply in (replies or {}).items():
            lines[number]["reply"] = {"text": "", "raw": True, **reply}
        text = "".join(json.dumps(line) + "\n" for line in [first or lines[0], *lines[1:]])
        (tmp_path / "journal.jsonl").write_text(text)
        return text

    return old_lines


def test_a_finished_journal_of_version_1_is_used_and_left_as_it_is(tmp_path, run, old_lines):
    text = old_lines()
    assert (run(limit=3, samples=2)[1], (tmp_path / "journal.jsonl").read_text()) == ([], text)


def test_what_version_1_wrongly_kept_for_good_is_asked_again(run, old_lines):
    old_lines({1: {"model": "scripted"}, 3: {"prompt_too_long": True}, 5: {"finish_reason": "stop"}})
    assert run(limit=3, samples=2)[1] == [1, 2]
    assert run(limit=3, samples=2)[1] == []


def test_max_tokens_can_be_raised_on_version_1(run, old_lines):
    old_lines({4: {"finish_reason": "length"}})
    assert run(limit=3, samples=2, max_tokens=2048)[1] == [2]


def test_version_1_with_a_damaged_first_line_resumes_on_the_users_word(run, old_lines):
    old_lines(first="damaged")
    with pytest.raises(InputError, match="--same-model"):
        run(limit=3, samples=2)
    assert run(Options(same_model=True), limit=3, samples=2)[1] == []
    assert run(limit=3, samples=2)[1] == []
    with pytest.raises(InputError, match="model was"):
        run(limit=3, samples=2, model="other")
