"""A program as the agent: each way in which it can end, and what it leaves behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from runner import MBPP, Harness, InputError
from runner.agents.command.agent import LOG_CHARACTERS, MAX_OUTPUT_BYTES, CommandAgent
from runner.agents.protocol import RequestFailed
from runner.core.records import Exchange, Reply
from runner.pipeline.verify import verify_results
from runner.spec.model import CommandSpec
from tests.agents.http.asking import outcome, request
from tests.support import COMMAND, cli, read_results, until, write_jsonl

RIGHT = "inc = lambda x: x + 1"
TASKS = [
    {"task_id": n, "text": "Add one.", "test_list": ["assert inc(1) == 2", "assert inc(70) == 71"]} for n in (1, 2, 3)
]


@pytest.fixture
def ask(tmp_path):
    def ask(script, *arguments, **settings):
        with CommandAgent(CommandSpec(("sh", "-c", script, "sh", *arguments), base=tmp_path, **settings)) as agent:
            agent.begin(tmp_path, None)
            reply = outcome(agent, request(11, 2))
            agent.finish(request(11, 2), [Reply("")])
            return reply

    return ask


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_the_prompt_comes_on_standard_input_in_an_empty_folder(ask, tmp_path):
    reply = ask(
        'cat; echo " $MBPP_TASK_ID $MBPP_SAMPLE $MBPP_SEED $MBPP_TURN [$(ls -A)$MBPP_RUNNER_CACHE]"; echo note >&2'
    )
    assert (reply.text, reply.raw, reply.log) == ("Write inc. 11 2 7 1 []\n", True, "note\n")
    assert list(tmp_path.iterdir()) == []


def test_an_output_file_is_a_program_and_a_report_gives_the_usage(ask):
    report = json.dumps({"prompt_tokens": 5, "completion_tokens": 6, "cost": 0.25, "transcript": "I thought."})
    reply = ask('echo working; echo "x = 1" > s.py; echo "$1" > "$MBPP_REPORT"', report, output="s.py")
    assert (reply.text, reply.raw, reply.log) == ("x = 1\n", False, "working\n")
    assert (reply.prompt_tokens, reply.completion_tokens, reply.cost, reply.transcript) == (5, 6, 0.25, "I thought.")


@pytest.mark.parametrize("script", ["true", "mkfifo s.py", "mkdir s.py", 'ln -s "$MBPP_SPEC_DIR/private" s.py'])
def test_an_output_that_is_no_file_in_the_folder_is_no_code(ask, tmp_path, script):
    (tmp_path / "private").write_text("x = 1")
    assert ask(script, output="s.py").text == ""


def test_files_beside_the_spec_can_be_named(ask, tmp_path):
    (tmp_path / "notes.txt").write_text("found")
    assert ask('cat "$1"', "notes.txt").text == "found"


def test_a_command_that_hangs_is_scored_on_what_it_left(ask):
    reply = ask('echo "x = 1" > s.py; echo $$; exec sleep 600', output="s.py", timeout_seconds=1.5)
    assert (reply.text, reply.finish_reason, is_running(int(reply.log))) == ("x = 1\n", "timeout", False)


@pytest.mark.parametrize(
    "ending", ["exit 0", pytest.param("trap '' TERM; sleep 600", marks=pytest.mark.slow)], ids=["exits", "hangs"]
)
def test_no_fork_outlives_the_command(ask, ending):
    script = f"sleep 600 & echo $!; (setsid sleep 600 & echo $!); {ending}"
    pids = ask(script, timeout_seconds=2).text.split()
    assert (len(pids), any(map(is_running, pids))) == (2, False)


def test_a_flood_keeps_only_its_end(ask):
    reply = ask("head -c 30000000 /dev/zero | tr '\\0' a | tee /dev/stderr; echo end")
    assert (len(reply.text), reply.text[-5:], reply.truncated) == (MAX_OUTPUT_BYTES, "aend\n", True)
    assert len(reply.log) == LOG_CHARACTERS
    assert ask("yes", output="s.py", timeout_seconds=0.3).finish_reason == "timeout"


@pytest.mark.parametrize(
    ("script", "cause"), [("echo no key >&2; exit 7", "status 7: no key"), ("kill -9 $$", "signal 9")]
)
def test_an_error_is_a_fault(ask, script, cause):
    failure = ask(script)
    assert isinstance(failure, RequestFailed) and cause in str(failure)


@pytest.mark.parametrize(
    ("program", "mode", "fix"),
    [
        ("./absent", 0o755, "Check its name"),
        ("./agent", 0o644, "chmod"),
        ("agent", 0o755, "./agent"),
        ("./agent", 0o755, "#!"),
    ],
)
def test_a_program_that_cannot_start_is_bad_input(tmp_path, program, mode, fix):
    (tmp_path / "agent").write_text("echo hi")
    (tmp_path / "agent").chmod(mode)
    with pytest.raises(InputError, match=fix), CommandAgent(CommandSpec((program,), base=tmp_path)) as agent:
        agent.begin(tmp_path, None)
        agent.ask(request())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["agnt.py"], "agnt.py': [Errno 2] No such file or directory (the spec's folder has no agnt.py)"),
        (["-m", "my_agnt"], "No module named my_agnt"),
        (["hush3-plain"], "[redacted]': [Errno 2] No such file or directory (hidden here: argument 1 of"),
        (["-c", "import sys; sys.exit(sys.argv[2])", "--token", "hush.hush"], "status 1: [redacted]"),
    ],
)
def test_a_mistyped_argument_can_be_recognised_and_a_secret_cannot(tmp_path, arguments, said):
    with CommandAgent(CommandSpec((sys.executable, *arguments), base=tmp_path)) as agent:
        agent.begin(tmp_path, None)
        failure = str(outcome(agent, request()))
    assert said in failure and "hush" not in failure


def test_a_turn_that_is_tried_again_starts_from_what_the_turn_before_left(tmp_path):
    script = "echo $MBPP_TURN >> notes; mkfifo pipe-$$; ln -sf absent link; echo $(cat notes) > s.py"

    def turn(number):
        """In a run of its own, as after an interruption."""
        question = request(history=(Exchange("last", "Again."),) * (number - 1))
        with CommandAgent(CommandSpec(("sh", "-c", script), "s.py")) as agent:
            agent.begin(tmp_path, None)
            return agent.ask(question).text.strip(), agent

    assert [turn(n)[0] for n in (1, 2, 2, 3, 3, 2, 3)] == ["1", "1 2", "1 2", "1 2 3", "1 2 3", "1 2", "1 2 3"]
    assert turn(3)[1].warnings() == []
    shutil.rmtree((tmp_path / ".agent-folders").resolve())
    for text, agent in (turn(3), turn(3)):
        assert text == "3" and "resumed without the files" in agent.warnings()[0]
    agent.finish(request(), [Reply("")])
    assert list((tmp_path / ".agent-folders").iterdir()) == []


def write_spec(folder, script, *arguments, agent=None, **settings):
    write_jsonl(folder / "tasks.jsonl", TASKS)
    agent = {"command": ["sh", "-c", script, "sh", *arguments], **(agent or {})}
    (folder / "spec.yaml").write_text(json.dumps({"dataset": "tasks.jsonl", "agent": agent, **settings}))
    return folder / "spec.yaml"


def test_secrets_are_written_nowhere_and_only_run_starts_the_command(tmp_path):
    script = f'echo ran >> "$MBPP_SPEC_DIR/calls"; echo "$@ $MY_API_KEY" >&2; echo "{RIGHT}  # $2"'
    spec = write_spec(tmp_path, script, "--token", "hush-Hush-1", "--password=hush2hush", "hush3-plain")
    out = tmp_path / "out"
    done = cli("run", spec, "--out", out, "-vv", env={"MY_API_KEY": "hush-4-in-the-environment"})
    assert (done.returncode, read_results(out)["summary"]["pass_at"]) == (0, {"1": 1})
    assert "hush" not in done.stdout + done.stderr + "".join(path.read_text() for path in out.iterdir())
    assert cli("verify", out).returncode == cli("regrade", out, "--out", tmp_path / "new").returncode == 0
    assert (tmp_path / "calls").read_text() == "ran\n" * 3


def test_the_folder_lasts_across_turns_and_holds_nothing_held_out(tmp_path, pool):
    bench = MBPP(write_jsonl(tmp_path / "tasks.jsonl", TASKS[:1]))
    script = f'cat >> seen; test $MBPP_TURN = 1 || echo "{RIGHT}" > s.py; ls -A; cat seen; env | grep ^MBPP_TURN'
    results = Harness({"command": ["sh", "-c", script], "output": "s.py"}, bench, turns=2, visible_tests=1).run()
    ((sample,),) = [task.samples for task in results.tasks()]
    assert (results.summary.pass_by_turn, sample.reply.log.split()[:2]) == ([0, 1], ["s.py", "seen"])
    assert "holds no code" in sample.reply.log and "70" not in sample.reply.log
    assert verify_results(results.path, pool=pool).exit_status == 0


@pytest.mark.slow
def test_after_kill_9_only_unfinished_turns_run_again(tmp_path):
    script = f"""
        echo "$MBPP_TASK_ID.$MBPP_TURN" >> "$MBPP_SPEC_DIR/calls"
        if [ $MBPP_TURN = 1 ]; then echo "{RIGHT}" > notes; exit; fi
        pid="$MBPP_SPEC_DIR/pid"
        if [ $MBPP_TASK_ID = 2 ] && [ ! -e "$pid" ]; then echo spoilt > notes; echo $$ > "$pid"; exec sleep 600; fi
        cat notes"""
    spec, pid = write_spec(tmp_path, script, turns=2), tmp_path / "pid"
    with subprocess.Popen([*COMMAND, "run", spec, "--out", tmp_path / "out"], stderr=subprocess.DEVNULL) as first:
        until(lambda: pid.exists() and pid.read_text())
        os.kill(first.pid, signal.SIGKILL)
    until(lambda: not is_running(int(pid.read_text())))
    assert cli("run", spec, "--out", tmp_path / "out").returncode == 0
    assert (tmp_path / "calls").read_text().split() == ["1.1", "1.2", "2.1", "2.2", "2.2", "3.1", "3.2"]
    assert read_results(tmp_path / "out")["summary"]["pass_by_turn"] == [0, 1]


@pytest.mark.slow
def test_one_error_leaves_the_run_incomplete_and_only_that_sample_runs_again(tmp_path):
    script = f'echo $MBPP_TASK_ID >> "$MBPP_SPEC_DIR/calls"; test "$MBPP_TASK_ID" != "$BREAK" && echo "{RIGHT}"'
    spec = write_spec(tmp_path, script, agent={"concurrency": 2})
    assert cli("run", spec, "--out", tmp_path / "out", env={"BREAK": "2"}).returncode == 3
    assert cli("run", spec, "--out", tmp_path / "out").returncode == 0
    assert sorted((tmp_path / "calls").read_text().split()) == ["1", "2", "2", "3"]
