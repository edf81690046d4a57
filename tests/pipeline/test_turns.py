"""Repair turns: the score after each, what verify notices, and what never reaches the agent."""

import copy

import pytest

from runner import MBPP, Harness, Limits, Results, Task
from runner.agents.protocol import whole_prompt
from runner.core.log import Progress
from runner.core.records import Exchange, Prompt, Reply
from runner.judges.names import required_names
from runner.pipeline.benchmark import Benchmark, shown, visible_only
from runner.pipeline.turns import feedback_on
from runner.pipeline.verify import regrade, verify_results
from runner.spec.model import PythonSpec, Spec
from runner.workers.pools import grade_stream
from tests.demo_model import TASKS, task_in, write_spec
from tests.results.runs import save
from tests.scripted_server import ScriptedServer, chat, error
from tests.support import cli, read_results, write_jsonl

pytestmark = pytest.mark.slow

BENCH = MBPP(dataset="demo", limit=3)
INC = {"task_id": 1, "text": "Add one.", "test_list": ["assert inc(1) == 2", "assert inc(70) == 71"]}


def third_time_lucky(prompt, env):
    code = TASKS[env["task_id"] - 1].code if env.turn == 3 else f"attempt = {env.turn}"
    return {"output": f"Try this.\n```python\n{code}\n```", "prompt_tokens": 10 * env.turn, "completion_tokens": 1}


@pytest.fixture(scope="module")
def three_turns(tmp_path_factory):
    out = tmp_path_factory.mktemp("turns")
    Harness(third_time_lucky, BENCH, turns=3, out=out).run()
    return out


def test_an_agent_that_is_right_on_its_third_turn(three_turns, pool):
    results = read_results(three_turns)
    summary, sample = results["summary"], results["tasks"][0]["samples"][0]
    assert (summary["pass_by_turn"], summary["pass_at"]) == ([0, 0, 1], {"1": 1})
    assert [each["prompt"] for each in summary["tokens_by_turn"]] == [30, 60, 90]
    assert summary["tokens"] == {"prompt": 180, "completion": 9}
    assert ["feedback" in turn for turn in sample["turns"]] == [True, True, False]
    assert TASKS[0].tests[0] in sample["turns"][0]["feedback"]
    assert verify_results(three_turns, pool=pool).exit_status == 0


def turns_of(results):
    return results["tasks"][0]["samples"][0]["turns"]


def pass_the_first_turn(results):
    turns_of(results)[0].update(passed=True, status="passed")
    del turns_of(results)[0]["failure"]


EDITS = {
    "feedback": lambda r: turns_of(r)[0].update(feedback=turns_of(r)[0]["feedback"] + " Hint: use a loop."),
    "no feedback": lambda r: turns_of(r)[0].pop("feedback"),
    "reply": lambda r: turns_of(r)[1].update(response="attempt = 7"),
    "a right reply that went on": lambda r: turns_of(r)[1].update(turns_of(r)[2]),
    "verdict": pass_the_first_turn,
    "last turn": lambda r: turns_of(r)[2].update(response="other"),
    "extra turn": lambda r: turns_of(r).insert(0, turns_of(r)[0]),
    "no turns": lambda r: r["tasks"][0]["samples"][0].pop("turns"),
    "fewer turns in the spec": lambda r: r["spec"].update(turns=1),
}


@pytest.mark.parametrize(
    ("edit", "recompute"),
    [
        *((edit, recompute) for edit in EDITS.values() for recompute in (False, True)),
        (lambda r: turns_of(r)[0].update(response="Well. " + turns_of(r)[0]["response"]), False),
        (lambda r: turns_of(r).pop(0), False),
    ],
)
def test_an_edited_conversation_does_not_verify(three_turns, pool, tmp_path, edit, recompute):
    forged = copy.deepcopy(read_results(three_turns))
    edit(forged)
    assert verify_results(save(tmp_path, forged, recompute), pool=pool).exit_status == 1


def test_regrade_keeps_the_conversation_and_does_not_hide_edited_feedback(three_turns, pool, tmp_path):
    outcome = regrade(three_turns, tmp_path / "new", pool=pool, progress=Progress())
    assert (outcome.head.digest, outcome.head.warnings) == (Results(three_turns).digest, ())
    forged = read_results(three_turns)
    EDITS["feedback"](forged)
    outcome = regrade(save(tmp_path, forged, True), tmp_path / "forged", pool=pool, progress=Progress())
    assert "In 1 turn, the stored feedback" in outcome.head.warnings[0]
    verified = cli("verify", outcome.path)
    assert verified.returncode == 4
    assert "keeps the feedback" in verified.stdout
    assert "clock" not in verified.stdout


def test_passing_the_visible_tests_ends_the_sample_and_the_protocol_records_both_keys(tmp_path):
    bench, prompts = MBPP(write_jsonl(tmp_path / "tasks.jsonl", [INC])), []

    def hard_coder(prompt):
        prompts.append(prompt)
        return "def inc(x):\n    return 2"

    held_out = Harness(hard_coder, bench, turns=3, visible_tests=1).run()
    assert (held_out.summary.pass_by_turn, len(prompts), "70" in prompts[0]) == ([0, 0, 0], 1, False)
    others = [Harness(hard_coder, bench, **keys).run() for keys in ({}, {"turns": 3}, {"visible_tests": 1})]
    assert len({read_results(each.path.parent)["protocol"]["fingerprint"] for each in (held_out, *others)}) == 4


def test_a_chat_api_gets_the_conversation_and_a_stopped_run_resumes_in_its_middle(tmp_path):
    down = True

    def model(received):
        messages = received.body["messages"]
        if len(messages) < 5:
            return chat(f"attempt = {len(messages)}")
        return error(401, "no credit") if down else chat(f"```python\n{task_in(messages[0]['content']).code}\n```")

    with ScriptedServer(model) as server:
        spec = write_spec(tmp_path, server.url, limit=1, turns=3)
        assert cli("run", spec, "--out", tmp_path).returncode == 3
        down = False
        done = cli("run", spec, "--out", tmp_path)
    assert (done.returncode, "after turn 3  100.0%" in done.stdout) == (0, True)
    assert [len(each.body["messages"]) for each in server.requests] == [1, 3, 5, 5]
    assert [message["role"] for message in server.requests[-1].body["messages"]] == ["user", "assistant"] * 2 + ["user"]


def test_agents_without_roles_get_the_conversation_as_text():
    text = whole_prompt(Prompt("Task.", history=(Exchange("wrong", "It fails."),)))
    assert text == "Task.\n\nYour earlier answer:\nwrong\n\nIt fails.\n\nTask."


def test_setup_that_only_serves_held_out_tests_is_held_out_too():
    setup = "import math\na = [1]\nb = [70]\nb.append(71)\nanswer = len(b)"
    task = Task(1, "Count.", ["assert f(a) == 1", "assert f(b) == answer"], setup)
    assert shown(task, 1).setup == visible_only(task, 1).setup == "import math\na = [1]"
    assert shown(task, 2) == task


def echo_everything(task):
    """A wrong solution that tries to carry all that it can see into the feedback."""
    body = "raise ValueError(repr((args, [(k, v) for k, v in globals().items() if k[0] != '_' and not callable(v)])))"
    return "\n".join(f"def {name}(*args):\n    {body}" for name in required_names(task))


@pytest.mark.parametrize(("dataset", "visible"), [("mbpp-plus", None), ("mbpp", 1)])
def test_nothing_held_out_reaches_a_prompt_or_a_feedback_text(shared, pool, dataset, visible):
    benchmark = Benchmark(Spec("run", PythonSpec(), dataset, "all", visible_tests=visible, turns=2))
    jobs = []
    for task in benchmark.tasks.values():
        view, prompt = benchmark.visible(task), benchmark.prompt(task).text
        held_out = set(task.tests[visible:] if visible else ()) - set(view.tests)
        assert view.tests == task.tests[:visible] and not (view.plus or view.hidden_tests)
        assert not any(test in prompt for test in held_out if not any(test in seen for seen in view.tests))
        assert task.code.strip() not in prompt
        jobs.append(((view, held_out), view, benchmark.code(task, Reply(echo_everything(task), raw=False))))
    for (view, held_out), verdict in grade_stream(pool, jobs, Limits()):
        feedback = feedback_on(verdict)
        assert feedback and view.code.strip() not in feedback
        assert verdict.failure.test is None or verdict.failure.test[:300] == view.tests[0].strip()[:300]
        assert not any(test in feedback for test in held_out if not any(test in seen for seen in view.tests))


@pytest.mark.parametrize(("dataset", "visible"), [("mbpp-plus", None), ("mbpp", 1)])
def test_every_reference_passes_its_visible_tests_alone(shared, pool, dataset, visible):
    benchmark = Benchmark(Spec("run", PythonSpec(), dataset, "all", visible_tests=visible))
    jobs = ((key, benchmark.visible(task), task.code) for key, task in benchmark.tasks.items() if key != 123)
    assert [key for key, verdict in grade_stream(pool, jobs, Limits()) if not verdict.passed] == []
