"""The host side of `--docker`, as far as it needs no engine."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

from runner.cli.arguments import build_parser
from runner.container.inside import mount_to_add
from runner.container.launch import container_settings
from runner.container.plan import container_path, plan_command
from runner.core.errors import InputError
from tests.support import ROOT, cli, read_results

LINUX = {"OperatingSystem": "Debian GNU/Linux 12", "SecurityOptions": ["name=seccomp,profile=default"]}
DESKTOP = LINUX | {"OperatingSystem": "Docker Desktop"}
ROOTLESS = LINUX | {"SecurityOptions": ["name=rootless"]}


@pytest.fixture(autouse=True)
def no_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        yield


def planned(*args):
    return plan_command(build_parser().parse_args(list(map(str, args))))


def settings_for(tmp_path, endpoint, engine, *flags):
    (tmp_path / "spec.yaml").write_text(json.dumps({"agent": {"endpoint": endpoint, "model": "m"}}))
    return container_settings(planned("run", "spec.yaml", *flags), engine)


def mounted(tmp_path, plan):
    """Each mount below tmp_path, and whether it is read-only."""
    return {os.path.relpath(at, tmp_path): read_only for at, (_, read_only) in plan.mounts.needed().items()}


def touch(tmp_path, *names):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()


@pytest.mark.parametrize(
    ("endpoint", "relay"),
    [
        ("http://localhost:8000/v1", ["127.0.0.1", 8000]),
        ("http://127.0.0.1/v1", ["127.0.0.1", 80]),
        ("https://[::1]/v1", ["::1", 443]),
        ("http://0.0.0.0:11434/v1", ["0.0.0.0", 11434]),
        ("https://api.example.com/v1", None),
        ("http://192.0.2.7:8000/v1", None),
    ],
)
def test_only_docker_desktop_relays_and_only_to_the_host(tmp_path, endpoint, relay):
    desktop, linux = (settings_for(tmp_path, endpoint, engine) for engine in (DESKTOP, LINUX))
    assert json.loads(desktop["environment"]["MBPP_RUNNER_LAUNCHED"])["relay"] == relay
    assert json.loads(linux["environment"]["MBPP_RUNNER_LAUNCHED"])["relay"] is None
    assert (desktop["network_mode"], linux["network_mode"]) == ("bridge", "host")


@pytest.mark.parametrize("engine", [DESKTOP, ROOTLESS])
def test_where_root_is_the_caller_the_container_starts_as_root(tmp_path, engine):
    settings = settings_for(tmp_path, "http://localhost/v1", engine)
    assert settings["user"] == "0:0"
    assert {"SETUID", "SETGID"} <= set(settings["cap_add"])


def test_selinux_and_remapped_users_are_turned_off_only_where_the_engine_has_them(tmp_path):
    plain, selinux, remapped = (
        settings_for(tmp_path, "http://localhost/v1", LINUX | {"SecurityOptions": ["name=seccomp,profile=x", *more]})
        for more in ([], ["name=selinux"], ["name=userns"])
    )
    assert (plain["security_opt"], plain["userns_mode"]) == (["no-new-privileges"], None)
    assert selinux == plain | {"security_opt": ["no-new-privileges", "label=disable"]}
    assert remapped == plain | {"userns_mode": "host"}


def test_in_wsl_2_the_files_belong_to_the_caller_and_localhost_is_relayed(tmp_path):
    if os.geteuid() == 0:
        os.chown(tmp_path, 1234, 1234)
    wsl = {"KernelVersion": "6.6.87.2-microsoft-standard-WSL2"}
    native, desktop = (settings_for(tmp_path, "http://localhost/v1", engine | wsl) for engine in (LINUX, DESKTOP))
    assert native["user"] == desktop["user"] != "0:0"
    assert (native["network_mode"], desktop["network_mode"]) == ("host", "bridge")


@pytest.mark.parametrize(
    "args",
    [
        "run spec.yaml --set agent.model=b --set name=-x --fresh --json -vv",
        "grade runs --pass-at 1 2 --name=-x --out out --workers 3",
        "regrade runs/results.json --out out --ray head:6379",
        "verify runs/results.json --json",
        "leaderboard runs spec.yaml --out site --title=-x --verify",
    ],
)
def test_the_command_in_the_container_has_the_same_arguments(tmp_path, args):
    touch(tmp_path, "runs/results.json")
    (tmp_path / "spec.yaml").write_text("agent: {endpoint: 'http://localhost/v1'}")
    parse = build_parser().parse_args
    assert parse(planned(*args.split()).command) == parse(args.split())


def test_overrides_choose_the_files_the_endpoint_and_the_variables(tmp_path, monkeypatch):
    touch(tmp_path, "a.jsonl", "b.jsonl")
    for name in ("A_KEY", "B_KEY", "C_KEY"):
        monkeypatch.setenv(name, name.lower())
    flags = ["--set=dataset=[demo, {path: a.jsonl}, {path: b.jsonl}]", "--set=agent.endpoint=http://localhost:81"]
    flags += ["--set=agent.api_key_env=A_KEY", "--set=agent.headers_env={api-key: B_KEY}"]
    settings = settings_for(tmp_path, "https://api.example.com/v1", DESKTOP, *flags)
    names = {os.path.basename(mount["Target"]) for mount in settings["mounts"]}
    assert names >= {"spec.yaml", "a.jsonl", "b.jsonl", "results"}
    passed = {name: value for name, value in settings["environment"].items() if name.endswith("_KEY")}
    assert passed == {"A_KEY": "a_key", "B_KEY": "b_key"}
    assert json.loads(settings["environment"]["MBPP_RUNNER_LAUNCHED"])["relay"] == ["127.0.0.1", 81]


def test_links_that_lead_out_of_a_folder_bring_their_targets(tmp_path):
    touch(tmp_path, "blobs/1", "blobs/2", "blobs/3", "more/x", "runs/own")
    links = {"runs/a": "../blobs/1", "runs/b": tmp_path / "more", "more/c": "../blobs/2", "more/back": "../runs"}
    links |= {"runs/d": "own", "runs/broken": "../none", "runs/root": "/", "runs/system": "/etc/passwd"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    inputs = dict.fromkeys(["runs", "more", "blobs/1", "blobs/2"], True)
    assert mounted(tmp_path, planned("grade", "runs")) == inputs | {"results": False}


def test_a_board_brings_its_tasks_and_a_cache_that_outlasts_the_container(tmp_path, monkeypatch):
    touch(tmp_path, "a/results.json", "b.json", "own.jsonl", "board/private")
    (tmp_path / "board/board.yaml").write_text("spec: {dataset: [demo, {path: ../own.jsonl}]}")
    monkeypatch.setenv("MBPP_RUNNER_CACHE", str(tmp_path / "cache"))
    args = ["leaderboard", "a", "b.json", "--board", "board/board.yaml", "--out", "site"]
    inputs = dict.fromkeys(["a", "b.json", "board/board.yaml", "own.jsonl"], True)
    assert mounted(tmp_path, planned(*args)) == inputs | {"site": False, "cache/boards": False}
    assert f"--cache={tmp_path}/cache/boards" in planned(*args).command
    assert mounted(tmp_path, planned(*args, "--cache", "kept")) == inputs | {"site": False, "kept": False}


def test_results_can_be_regraded_into_their_own_folder(tmp_path):
    touch(tmp_path, "run/results.json")
    assert mounted(tmp_path, planned("regrade", "run", "--out", "run")) == {"run": False}
    assert mounted(tmp_path, planned("regrade", "run", "--out", "new")) == {"run/results.json": True, "new": False}


@pytest.mark.parametrize("command", [["./agent"], ["python", "agent"], ["~/bin/agent"]])
def test_an_agent_beside_the_spec_is_refused_with_a_way_to_pin_its_score(tmp_path, command):
    touch(tmp_path, "agent")
    (tmp_path / "spec.yaml").write_text(json.dumps({"agent": {"command": command}}))
    with pytest.raises(InputError, match=r"needs 'agent', which the image does not hold.*regrade"):
        planned("run", "spec.yaml")


@pytest.mark.parametrize(("program", "status"), [("sh", 0), ("no-such-agent", 2), ("/no/such/agent", 2)])
def test_any_other_agent_is_looked_for_in_the_container(tmp_path, program, status):
    (tmp_path / "spec.yaml").write_text(json.dumps({"agent": {"command": [program, "--fast"]}}))
    launched = container_settings(planned("run", "spec.yaml"), LINUX)["environment"]["MBPP_RUNNER_LAUNCHED"]
    command = [sys.executable, "-c", f"from runner.container.inside import join_host; join_host({launched!r})"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, "the image does not hold" in done.stderr) == (status, bool(status))


@pytest.mark.parametrize("out", ["/", "/opt", "/usr/local"])
def test_an_out_folder_that_would_hide_the_image_is_refused(tmp_path, out):
    with pytest.raises(InputError, match="cannot be the out folder"):
        settings_for(tmp_path, "http://localhost/v1", LINUX, "--out", out)


@pytest.mark.parametrize(
    ("path", "expected"),
    [(r"C:\Users\me\a.yaml", "/c/Users/me/a.yaml"), (r"\\nas\share\a", "/nas/share/a"), (r"runs\a", "runs/a")],
)
def test_windows_paths(path, expected):
    assert container_path(PureWindowsPath(path)) == expected


def test_no_engine(tmp_path):
    (tmp_path / "spec.yaml").write_text("dataset: demo\nagent: reference\n")
    done = cli("run", "spec.yaml", "--docker")
    assert done.returncode == 4
    assert "No Docker engine answers" in done.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", "typo.yaml"], "did you mean few_shot"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["grade", "/dev/null"], "not a file or a folder"),
        (["verify", "."], "results.json"),
    ],
)
def test_bad_input_is_reported_before_docker_is_needed(tmp_path, args, message):
    (tmp_path / "typo.yaml").write_text("few_shots: 3\nagent: reference\n")
    done = cli(*args, "--docker")
    assert done.returncode == 2
    assert message in done.stderr


ELSEWHERE = """
import os, signal, sys, time
for name in "fcntl resource termios pwd grp pty pyseccomp numpy scipy sympy".split():
    sys.modules[name] = None
for name in "fork geteuid getegid getuid getgroups killpg sched_getaffinity memfd_create".split():
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL, time.clock_gettime
from runner.cli import main
raise SystemExit(main())
"""


def test_the_host_side_needs_nothing_that_only_linux_has(tmp_path):
    (tmp_path / "spec.yaml").write_text("dataset: demo\nagent: reference\n")
    without_sandbox = "import sys; sys.modules['runner.sandbox'] = sys.modules['runner.judges'] = None"
    command = [sys.executable, "-c", without_sandbox + ELSEWHERE, "run", "spec.yaml", "--docker"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 4, done.stderr
    assert "No Docker engine answers" in done.stderr


MOUNTS = r"""1 0 0:1 / / rw - overlay overlay rw
2 1 0:2 / /tmp rw - tmpfs tmpfs rw
3 1 8:1 /home/a/spec.yaml /data/spec.yaml rw - ext4 /dev/sda1 rw
4 1 8:1 /home/a /my\040work rw shared:1 - ext4 /dev/sda1 rw
5 1 0:3 /of-the-host /data/kept rw - tmpfs tmpfs rw"""


@pytest.mark.parametrize(
    ("folder", "option"),
    [
        ("/data/results/a", '-v "$PWD:/data"'),
        ("/data/kept-not", '-v "$PWD:/data"'),
        ("/tmp/out", '-v "$PWD/results:/tmp/out"'),
        ("/data/kept/a", None),
        ("/my work/a", None),
    ],
)
def test_which_folders_outlast_the_container(folder, option):
    assert mount_to_add(Path(folder), MOUNTS) == option


def test_verify_original_needs_nothing_that_only_linux_has(tmp_path):
    results = read_results(ROOT / "tests" / "fixtures" / "v2" / "run")
    results["environment"]["image"] = {"source": "0" * 64}
    (tmp_path / "results.json").write_text(json.dumps(results))
    command = [sys.executable, "-c", ELSEWHERE, "verify", ".", "--original"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 4, done.stderr
    assert "No Docker engine answers" in done.stderr and "docker build" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "printed"), [("show", "of m on demo"), ("table", "| m "), ("leaderboard --out site", "Wrote site")]
)
def test_results_can_be_read_without_what_only_linux_has(tmp_path, arguments, printed):
    command = [sys.executable, "-c", ELSEWHERE, *arguments.split(), ROOT / "tests" / "fixtures" / "v2" / "run"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert printed in done.stdout
