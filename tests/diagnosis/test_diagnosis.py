"""Each sign, on samples that are really extracted and graded."""

import gc
import re
import shlex
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from runner.core.errors import RunnerError
from runner.core.records import Failure, Graded, Prompt, Reply, Verdict
from runner.core.tasks import Limits, Task, TaskLimits
from runner.diagnosis import Diagnosis
from runner.diagnosis.replies import FormWatch
from runner.diagnosis.watch import MOST_TRIED
from runner.judges.budgets import AFTER_A_PASS
from runner.spec.model import EndpointSpec, FileSpec, Spec
from runner.suites.programs import program_of
from runner.suites.prompts import PromptSpec
from tests.extraction.replies import cases
from tests.real_runs import FILES
from tests.support import cli, read_results

TASK = Task(1, "Add one.", ["assert inc(1) == 2"])
RIGHT = "def inc(x):\n    return x + 1\n"
WRONG = "def inc(x):\n    return x\n"
STARTER = 'def inc(x):\n    """Add one."""\n'
FILE = FileSpec(Path("samples.jsonl"))
SERVER = EndpointSpec("http://127.0.0.1:1")


def solution(code):
    return Reply(code, raw=False)


@pytest.fixture
def diagnose(pool):
    def diagnose(*tasks, agent=FILE, stop=(), task=TASK, **keys):
        """Each argument is a task's reply, or a list of them."""
        spec = Spec("run", agent, sandbox=Limits(steps=1000), **keys)
        prompt = None if agent == FILE else Prompt("Add one.", stop=stop)
        diagnosis, task, verdicts = Diagnosis(spec, pool), replace(task, preamble=spec.preamble), {}
        for number, replies in enumerate(tasks):
            for reply in replies if isinstance(replies, list) else [replies]:
                code = program_of(task, reply, prompt, spec.reasoning)
                verdicts[code] = verdicts.get(code) or pool.submit(task, code, spec.sandbox).result()
                diagnosis.see(replace(task, task_id=number), prompt, Graded(reply, code, verdicts[code]))
        return diagnosis.warnings()

    return diagnose


def only(warnings, *parts):
    assert len(warnings) == 1, warnings
    assert [part for part in parts if part not in warnings[0]] == [], warnings[0]


def test_a_weak_model_is_no_alarm(diagnose):
    slips = ["def inc(x): return math.floor(x)", "def other(x): return x", "def inc(x", "```\n" + WRONG, "return 1"]
    assert diagnose(*map(solution, slips + [WRONG] * 30)) == []


@pytest.mark.parametrize("code", [RIGHT.replace(" ", "\xa0"), "inc = lambda x: x \u2013 -1", "x = \u201ca\u201d"])
def test_characters_that_a_word_processor_replaced(diagnose, code):
    in_a_string = "x = '\xa0\u2013'\n" + WRONG
    only(diagnose(*map(solution, [code, in_a_string, RIGHT])), "1 of 3 solutions have no-break spaces, curly quotes")


@pytest.mark.parametrize(
    ("code", "preamble"),
    [
        ("def inc(x, kind=Optional[List[int]]): return x + 1", "from typing import *"),
        ("def inc(x): return math.floor(x) + 1", "import math"),
        ("def inc(x): return Counter([x])[x] + x", "from collections import Counter"),
        ("@cache\ndef inc(x): return x + 1", "from functools import cache"),
    ],
)
def test_standard_names_that_were_never_imported(diagnose, code, preamble):
    samples = solution(code), solution(RIGHT), solution(WRONG)
    only(diagnose(*samples), "1 of 3", "1 of them passes", f"--preamble {shlex.quote(preamble)}", f': "{preamble}"')


def test_an_import_that_would_gain_nothing_is_not_advised(diagnose):
    assert diagnose(solution("def inc(x): return math.floor(x)"), solution(RIGHT)) == []


def test_a_spec_is_told_its_key_and_no_flag(diagnose):
    (warning,) = diagnose(Reply("def inc(x, kind=List): return x + 1"), agent=SERVER)
    assert "preamble:" in warning
    assert "--" not in warning


@pytest.mark.parametrize("name", ["count", "string", "e", "total"])
def test_a_variable_with_a_standard_name_is_no_missing_import(diagnose, name):
    assert diagnose(solution(f"def inc(x): return x + {name}")) == []


@pytest.mark.parametrize(
    "shape",
    ["```python\n{}```", "===START===\n{}===END===", "Here it is:\n{}", "[BEGIN]\n{}[DONE]", "{}print(inc(input()))"],
)
def test_wrapped_solutions(diagnose, shape):
    wrapped = [solution(shape.format(code)) for code in (RIGHT, RIGHT, WRONG)]
    only(diagnose(*wrapped), "3 of 3", "2 of them pass", "--extract", "agent.extract: true")
    assert diagnose(*(replace(reply, raw=True) for reply in wrapped)) == []


@pytest.mark.parametrize(
    "code", ["def inc(x):\n    retrun x + 1\n", f"{WRONG}print(inc(1)\n", f"{RIGHT}  x = 1\n", "def inc(x):\n"]
)
def test_extraction_is_not_advised_for_the_models_own_slips(diagnose, code):
    assert diagnose(solution(code), solution(RIGHT)) == []


@cases(
    {
        "one space short": "   y = x\n    return y + 1\n",
        "not indented": "return x + 1\n",
        "an import that must come first": f"from __future__ import annotations\n{RIGHT}",
        "the function started again": f"    return x + 1\n{WRONG}",
    }
)
def test_completions_that_extraction_would_save(diagnose, case):
    task = replace(TASK, suite="humaneval", text=STARTER, starter_code=STARTER, entry_point="inc")
    only(diagnose(solution(STARTER + case), solution(RIGHT), task=task), "1 of them passes", "--extract")


def test_advice_is_tried_on_a_bounded_number_spread_over_the_run(pool):
    class Counting:
        workers, jobs = 2, 0

        def submit(self, *job):
            self.jobs += 1
            return pool.submit(*job)

    counting, failed = Counting(), Verdict("syntax_error", Failure("invalid syntax"))
    watch = FormWatch(Spec("run", FILE), counting)
    for number in range(2 * MOST_TRIED + 8):
        text = "```\n" + (RIGHT if number > MOST_TRIED else WRONG)
        watch.see(TASK, None, Graded(solution(text), text, failed))
    only(list(watch.findings().values()), "408 of 408", "about 204 of them pass (51 of the 102 that were tried)")
    assert counting.jobs == 102


def test_a_pool_that_has_broken_down_costs_only_the_advice():
    class Broken:
        workers = 1

        def submit(self, *job):
            raise RunnerError("no workers are left")

    watch, text = FormWatch(Spec("run", FILE), Broken()), f"```\n{RIGHT}"
    watch.see(TASK, None, Graded(solution(text), text, Verdict("syntax_error", Failure("invalid syntax"))))
    assert watch.findings() == {}


@pytest.mark.parametrize("reply", [solution(RIGHT), Reply(RIGHT), Reply(f"Here:\n```python\n{RIGHT}```")])
def test_line_ends_that_were_escaped(diagnose, reply):
    escaped = replace(reply, text=reply.text.replace("\n", "\\n"))
    only(diagnose(escaped, solution(RIGHT)), "1 of 2", "\\n in place of their line ends", "1 of them passes")
    assert diagnose(replace(reply, text="inc = lambda x: len('\\n') +"), solution(RIGHT)) == []


def test_escaped_line_ends_behind_a_comment(diagnose):
    only(diagnose(solution(f"# add one\n{RIGHT}".replace("\n", "\\n")), solution(RIGHT)), "\\n in place of their")


def test_spaces_that_a_tokenizer_cleaned_up(diagnose):
    cleaned = solution("def inc(x):\n    return len(''.join('a')) + len([c for c in 'a b' if c =='']) * x\n")
    only(diagnose(cleaned, solution(RIGHT)), "1 of 2", "clean_up_tokenization_spaces=False", "1 of them passes")
    assert diagnose(cleaned, solution("def inc(x):\n    return x + (x != 0)\n")) == []
    assert diagnose(solution("def inc(x):\n    return''\n"), solution(RIGHT)) == []


@pytest.mark.parametrize("raw", [True, False])
def test_bodies_with_no_signature(diagnose, raw):
    only(diagnose(*[Reply("    y = x + 1\n    return y\n", raw=raw)] * 3), "3 of 3", "no signature", "`prompt`")


@pytest.mark.parametrize(("space", "newline"), [("\u0120", "\u010a"), ("\u2581", "<0x0A>")])
def test_a_broken_tokenizer(diagnose, space, newline):
    only(diagnose(*[Reply(RIGHT.replace(" ", space).replace("\n", newline))] * 3), "tokenizer", "3 of them pass")


def test_code_in_the_reasoning_field(diagnose):
    lost = Reply("", finish_reason="stop", reasoning=RIGHT)
    only(diagnose(lost, lost, lost, agent=SERVER, stop=("[DONE]",)), "3 of 3", "reasoning field", "reasoning parser")
    only(diagnose(lost), "--text-field. With that, 1 of them passes")
    assert "--text-field" not in diagnose(replace(lost, reasoning=WRONG))[0]
    assert diagnose(Reply(WRONG, reasoning=RIGHT), agent=SERVER) == []


@pytest.mark.parametrize("reply", [Reply("", reasoning="I end with"), Reply("<think>I end with")])
def test_a_stop_string_inside_the_reasoning(diagnose, reply):
    stops = {"stop": ("[DONE]",), "prompt": PromptSpec(stop=("[DONE]",))}
    only(diagnose(reply, reply, reply, agent=SERVER, **stops), "3 of 3", "agent.omit: [stop]")
    assert "omit" not in str(diagnose(reply, agent=replace(SERVER, omit=("stop",)), **stops))


def test_unfinished_reasoning_in_a_file_with_no_finish_reasons(diagnose):
    only(diagnose(Reply(f"<think>{RIGHT}"), Reply(RIGHT)), "1 of 2 replies end inside their reasoning")


def test_tags_that_were_never_opened(diagnose):
    closed, cut = Reply(f"Hm.</think>{RIGHT}"), Reply(f"Perhaps:\n{RIGHT}But")
    only(diagnose(closed, closed, cut), "1 of 3", "while 2 close", "reasoning: open", "the 1 that pass now")
    assert diagnose(closed, closed) == []
    assert diagnose(Reply(f"<think>Hm.</think>{RIGHT}"), cut) == []
    only(diagnose(closed, closed, cut, reasoning="open"), "1 of 3 replies end inside")


def test_open_reasoning_for_a_model_that_does_not_reason(diagnose):
    only(diagnose(*[Reply(RIGHT)] * 3, reasoning="open"), "remove --reasoning open", "3 of them pass")


def test_most_solutions_define_another_function(diagnose):
    other = Reply("def add_one(x):\n    return x + 1\n")
    only(diagnose(other, other, other, Reply(RIGHT)), "3 of 4", "calls inc", "defines add_one", "--dataset")
    only(diagnose(other, other, agent=SERVER), "2 of 2", "{tests}")


def test_any_truncated_reply(diagnose):
    cut, whole = Reply("def inc(x", finish_reason="length"), Reply(RIGHT, finish_reason="stop")
    only(diagnose(cut, *[whole] * 99, agent=SERVER), "1 of 100 replies were truncated", "agent.max_tokens")
    thinking = Reply("", finish_reason="max_tokens", reasoning=RIGHT)
    only(diagnose(cut, thinking, whole, agent=SERVER), "2 of 3", "1 of them before the answer began")
    assert diagnose(Reply(f"{RIGHT}[DONE] and on", finish_reason="length"), agent=SERVER, stop=("[DONE]",)) == []


def test_several_samples_at_temperature_zero(diagnose):
    pair = [Reply(RIGHT), Reply(WRONG)]
    only(diagnose(pair, pair, agent=SERVER), "4 of 4", "agent.temperature")
    assert diagnose(pair, pair, agent=replace(SERVER, temperature=0.8)) == []
    only(diagnose(*[[Reply(RIGHT)] * 2] * 10), "20 of 20 samples are the same")
    assert diagnose(*[[Reply(RIGHT)] * 2] * 10, pair) == []


def test_uneven_numbers_of_samples(diagnose):
    one = Reply(RIGHT)
    only(diagnose(one, one, [one] * 3), "from 1 to 3 samples", "1 of 3 tasks, with 3 samples")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (f"import pandas\n{RIGHT}", "standard library"),
        ("def inc(x, y): return x", "TypeError"),
        ("def inc(x):\n    while True: x += 1", "sandbox.steps"),
        ("", "--status no_code"),
    ],
)
def test_most_samples_fail_in_one_way(diagnose, code, words):
    only(diagnose(*[solution(code)] * 3, solution(RIGHT)), "3 of 4 samples fail in the same way", words)
    assert diagnose(*[solution(code), solution(WRONG)] * 3) == []


def test_a_solution_that_had_passed_a_test_when_it_ran_out_of_steps(diagnose):
    task = replace(TASK, tests=(*TASK.tests, "assert inc(9999) == 10000"))
    slow, stuck = (solution(f"def inc(x):\n    for _ in range({n}): pass\n    return x + 1") for n in ("x", "9999"))
    warnings = diagnose(stuck, slow, *[solution(RIGHT)] * 98, task=task)
    only(warnings, "1 of 100", "task 1, took more than 1,000 steps", "passed a test", "sandbox.steps")
    only(diagnose(slow, task=replace(task, limits=TaskLimits(steps=2000))), "limits.steps", "row")
    assert diagnose(stuck, solution(RIGHT), task=task) == []


def test_flags_are_reported_except_for_the_references_themselves():
    def warnings(agent, tasks=20):
        diagnosis = Diagnosis(Spec("run", agent), None)
        for number in range(tasks):
            diagnosis.see(
                replace(TASK, task_id=number, code=RIGHT), None, Graded(Reply(RIGHT), RIGHT, Verdict("passed"))
            )
        return diagnosis.warnings()

    only(warnings(FILE), "20 of 20 tasks", "reference")
    assert warnings("reference") == warnings(FILE, tasks=5) == []


def test_memory_does_not_grow_with_the_run():
    diagnosis = Diagnosis(Spec("run", FILE), None)

    def see(numbers):
        for n in numbers:
            verdict = Verdict("error", Failure(f"E{n}: name 'v{n}' is not defined", exception=f"E{n}"))
            diagnosis.see(TASK, None, Graded(Reply(f"v{n}", raw=False, model=f"m{n}"), f"v{n}", verdict))

    tracemalloc.start()
    try:
        sizes = []
        for numbers in (range(800), range(800, 3200)):
            see(numbers)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
        assert sizes[1] - sizes[0] < 30_000
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flag"), [("markers", "--extract"), ("import-only-in-prompt", "--preamble")])
def test_following_the_advice_gives_the_right_score(shared, tmp_path, name, flag):
    path = shared / "sample-files" / f"{name}.jsonl"
    warning = cli("grade", path, "--dataset", "mbpp", "--out", tmp_path / "a").stdout.splitlines()[-1]
    advice = shlex.split(re.search(rf"({flag}.*) \(in a spec", warning)[1])
    cli("grade", path, "--dataset", "mbpp", "--out", tmp_path / "b", *advice)
    results = read_results(tmp_path / "b")
    assert (results["summary"]["statuses"]["passed"], results["warnings"]) == (2, [])


@pytest.mark.slow
def test_real_files_raise_no_false_alarm(real_run):
    found = []
    for name in FILES:
        results = read_results(real_run(name))
        warnings = [text for text in results["warnings"] if text not in results["source_notes"]]
        # Some real solutions do pass a test and then run out. The warning must count exactly those.
        slow = sum(AFTER_A_PASS in str(s.get("failure")) for task in results["tasks"] for s in task["samples"])
        assert [text.split()[0] for text in warnings if "right but slow" in text] == [str(slow)] * bool(slow)
        found += [text for text in warnings if "right but slow" not in text]
    only(found, "25 of 6,000 replies were truncated")
