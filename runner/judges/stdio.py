"""Tests of input and output: the solution runs as a script, once for each, and never sees the expected output."""

from runner.core.tasks import IoTest
from runner.judges.attempts import Attempt, Outcomes, step_count
from runner.judges.comparison import judge_output
from runner.judges.explain import show, stopped_verdict
from runner.sandbox.client import Stopped, garbled
from runner.sandbox.policy import FILE_BYTES


def run_io_tests(attempt: Attempt) -> Outcomes:
    outcomes = Outcomes()
    for number, test in enumerate(attempt.task.all_io_tests):
        outcomes.running = (number, f"input {show(test.input)}")
        try:
            output, steps = _run(test, attempt, outcomes.passed_one)
            verdict = judge_output(attempt, test, output)
        except Stopped as stopped:
            verdict, steps = stopped_verdict(stopped, None), 0
        outcomes.record(verdict, steps)
        if not (verdict.passed or attempt.per_test):
            break
    return outcomes


def _run(test: IoTest, attempt: Attempt, passed_one: bool) -> tuple[str, int]:
    output = bytearray()
    with attempt.start([], passed_one=passed_one) as session:
        session.request("run_script", attempt.sources, test.input.encode(errors="surrogatepass"), test.lenient)
        session.answer()
        while isinstance(piece := session.answer()[1], str):
            output += piece.encode("latin-1", "replace")
            if len(output) > 2 * FILE_BYTES:
                raise garbled()
    return output.decode(errors="replace"), step_count(piece)
