import errno
import os
import signal
import struct
import sys
import time
from pathlib import Path

import pyseccomp
import pytest

import runner
from runner.core.tasks import Limits, Task
from runner.sandbox import launch, policy
from runner.workers.local import LocalPool
from tests import conformance_run as kit
from tests.support import cli, read_results

RULES = policy.ALLOWED + policy.WITH_LANDLOCK
LIBC = "import ctypes, os\nlibc = ctypes.CDLL(None, use_errno=True)\n"


def calls(rules):
    return {call for rule in rules for call in rule.calls.split()}


def decide(program, architecture, number, *arguments):
    """Run a seccomp program as the kernel would."""
    data = struct.pack("<IIQ6Q", number, architecture, 0, *arguments, *[0] * (6 - len(arguments)))
    instructions, at, held = list(struct.iter_unpack("<HBBI", program)), 0, 0
    while True:
        code, if_true, if_false, operand = instructions[at]
        at += 1
        if code == 0x06:
            return operand
        if code == 0x20:
            (held,) = struct.unpack_from("<I", data, operand)
        elif code == 0x54:
            held &= operand
        elif code == 0x05:
            at += operand
        else:
            at += if_true if {0x15: held == operand, 0x25: held > operand, 0x35: held >= operand}[code] else if_false


@pytest.mark.parametrize("architecture", launch.ARCHITECTURES)
def test_the_compiled_filter_follows_the_table(architecture):
    token, program = launch.ARCHITECTURES[architecture], launch.compile_filter(RULES, architecture)
    denied = pyseccomp.ERRNO(errno.EPERM)

    def verdict(call, *arguments):
        return decide(program, token, pyseccomp.resolve_syscall(token, call), *arguments)

    present = {call for call in calls(RULES + policy.NEVER) if pyseccomp.resolve_syscall(token, call) >= 0}
    assert {verdict(call) for call in calls(policy.NEVER) & present} == {denied}
    assert {verdict(call) for call in calls(rule for rule in RULES if not rule.any_of) & present} == {pyseccomp.ALLOW}
    assert [verdict("clone", flags) for flags in (0x3D0F00, 0x1200011, 0x103D0F00)] == [pyseccomp.ALLOW, denied, denied]
    assert verdict("clone3") == pyseccomp.ERRNO(errno.ENOSYS)
    assert verdict("openat", 0, 0, os.O_TRUNC) == verdict("openat", 0, 0, os.O_TRUNC | 3) == denied
    assert verdict("openat", 0, 0, os.O_TRUNC | os.O_WRONLY) == pyseccomp.ALLOW
    for other in (pyseccomp.Arch.X86, pyseccomp.Arch.ARM):
        assert decide(program, other, 3) == pyseccomp.KILL_PROCESS


def test_every_call_in_the_tables_exists_and_none_is_on_both_sides():
    allowed = calls(RULES + policy.WITHOUT_LANDLOCK + policy.JUDGE_ALSO)
    assert not allowed & calls(policy.NEVER + policy.PRETEND_MISSING)
    x86 = launch.ARCHITECTURES["x86_64"]
    assert [call for call in allowed | calls(policy.NEVER) if pyseccomp.resolve_syscall(x86, call) < 0] == []


@pytest.mark.parametrize(
    "act",
    [
        "import socket; socket.socketpair(type=socket.SOCK_DGRAM)",
        "import fcntl; fcntl.fcntl(3, fcntl.F_SETOWN, 0)",
        "import resource; resource.setrlimit(resource.RLIMIT_CPU, (1, 1))",
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
        "import os; os.listdir('/proc')",
        "import os; os.listdir('..')",
        "import os; os.symlink('/', 'link')",
        "import os; os.nice(1)",
        "import os; open(os.__file__, 'a')",
        f"open({str(Path(runner.__file__).parent / 'suites/mbpp/demo.jsonl')!r})",
    ],
)
def test_a_forbidden_act_fails(grade, act):
    assert grade(f"{act}\nf = lambda: 1").failure.exception in ("PermissionError", "ValueError")


def test_a_child_has_no_capability_and_only_its_own_descriptors(grade):
    code = LIBC + "f = lambda: [n for n in range(1024) if libc.fcntl(n, 1) >= 0]"
    assert grade(code, "assert f() == [0, 1, 2, 3, 4]").failure is None
    # With CAP_DAC_OVERRIDE, root could open this.
    assert grade("import os\nos.close(os.open('x', os.O_CREAT, 0))\nopen('x')").failure.exception == "PermissionError"


@pytest.mark.parametrize(
    "hoard",
    [
        "for n in range(8):\n    open(str(n), 'wb').write(bytes(10**7))",
        "threading.stack_size(1 << 18)\nfor n in range(400):\n    threading.Thread(target=signal.pause).start()",
    ],
)
def test_hoarding_is_stopped(grade, hoard):
    assert grade(f"import signal, threading\n{hoard}\nsignal.pause()").status == "memory_limit"


@pytest.mark.parametrize("version", [0, 1, 2, 3])
def test_files_are_safe_with_an_older_landlock_or_none(version, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("kept")
    before, path = canary.stat(), bytes(canary)
    acts = [
        f"open({path}, os.O_WRONLY)",
        f"open({path}, os.O_RDONLY | os.O_TRUNC)",
        f"creat({path + b'2'}, 0o600)",
        f"truncate({path}, 0)",
        f"unlink({path})",
        f"rename({path}, b'stolen')",
        f"chmod({path}, 0)",
        f"utimes({path}, None)",
        f"mkdir({path + b'3'}, 0o700)",
        f"open(b'/proc/{os.getpid()}/environ', 0)" if version or os.geteuid() == 0 else "fork()",
    ]
    with LocalPool(1, landlock=version) as pool:

        def run(code):
            return pool.submit(Task(1, "", ["assert f() == -1"]), code, Limits()).result()

        assert [act for act in acts if not run(f"{LIBC}f = lambda: libc.{act}").passed] == []
        assert run(f"open({path})").failure.exception == "PermissionError"
        assert run("import decimal, numpy\nf = lambda: -1").passed
        assert run("open('mine', 'w').write('x')\nf = lambda: -1").passed == bool(version)
        assert pool.environment().protections["landlock"] == version
    assert (list(tmp_path.iterdir()), canary.stat().st_ctime_ns) == ([canary], before.st_ctime_ns)


def on_a_kernel_without(*rules):
    """A prefix that runs a command under a filter which fails some calls, as a kernel that lacks them would."""
    lines = ["import os, sys, pyseccomp as s", "f = s.SyscallFilter(s.ALLOW)"]
    lines += [f"f.add_rule(s.ERRNO({errno.ENOSYS}), {rule})" for rule in rules]
    return sys.executable, "-c", "\n".join([*lines, "f.load()", "os.execv(sys.argv[1], sys.argv[1:])"])


def demo(folder, prefix, more=""):
    (folder / "spec.yaml").write_text(f"dataset: demo\nagent: reference\n{more}")
    return cli("run", "spec.yaml", "--out", "out", cwd=folder, prefix=prefix)


def test_without_landlock_a_run_warns_and_says_so(tmp_path):
    done = demo(tmp_path, on_a_kernel_without("444"))
    results = read_results(tmp_path / "out")
    assert (done.returncode, results["summary"]["pass_at"]) == (0, {"1": 1.0})
    assert "no Landlock" in done.stderr
    assert (results["environment"]["protections"]["landlock"], results["environment"]["pinned"]) == (0, False)


def test_without_landlock_the_containment_cases_hold(tmp_path):
    cases = [case for case in kit.CASES if case["group"] == "containment" or case["id"].startswith(("peek", "load"))]

    def launch(arguments):
        prefix = (sys.executable, "-c", kit.ORPHAN_WATCH, *on_a_kernel_without("444"))
        return cli(*arguments, cwd=tmp_path, env={"EVAL_CANARY_SECRET": kit.SECRET}, prefix=prefix)

    observed = kit.observe(tmp_path, tmp_path, launch, cases)
    for case in cases:
        kit.check(case, observed)


@pytest.mark.parametrize(
    ("prefix", "more", "named"),
    [
        (on_a_kernel_without("'seccomp'", "'prctl', s.Arg(0, s.EQ, 22)"), "", "seccomp"),
        (on_a_kernel_without("'prctl', s.Arg(0, s.EQ, 22)"), "", "seccomp"),
        (on_a_kernel_without("446"), "", "Landlock"),
        (on_a_kernel_without("'capset'"), "", "capabilities"),
        (("prlimit", f"--as={8 << 30}"), "sandbox: {memory_mb: 16000}", "limit on memory"),
    ],
    ids=["seccomp", "loading-a-filter", "landlock", "capabilities", "memory"],
)
@pytest.mark.slow
def test_nothing_runs_when_a_protection_cannot_be_set(tmp_path, prefix, more, named):
    done = demo(tmp_path, prefix, more)
    assert (done.returncode, (tmp_path / "out").exists()) == (4, False)
    assert named in done.stderr


def children_of(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


@pytest.mark.parametrize("victim", ["judge", "template", "child"])
def test_a_sample_is_graded_again_when_its_worker_dies(victim):
    # It waits, in real time, long enough to be caught at it.
    code = LIBC + "open('started', 'w').close()\nlibc.usleep(700_000)\nf = lambda: 1"
    with LocalPool(1) as pool:
        pool.environment()
        worker = pool._workers[0]
        judge, template = (process.pid for process in worker._processes)
        future = pool.submit(Task(1, "", ["assert f() == 1"]), code, Limits())
        while not any(Path(folder, "started").exists() for folder in worker._scratch):
            assert not future.done()
            time.sleep(0.005)
        os.kill({"judge": judge, "template": template, "child": children_of(template)[0]}[victim], signal.SIGKILL)
        assert future.result().passed
        assert worker._processes[0].pid != judge
        folders = worker._scratch
    assert not any(map(os.path.exists, folders))
