"""`--docker`, from the host."""

import json
import os
import pty
import signal
import socket
import sys
import uuid
from contextlib import suppress

import pytest

from runner.container.image import official_base, provide_base
from runner.core.errors import SandboxError
from tests import pinning_page
from tests.image.support import (
    DEMO,
    OWNER,
    WHO_SAMPLE,
    WHO_TASK,
    DemoModel,
    background,
    command,
    endpoint_spec,
    owners,
    results_of,
    until,
)
from tests.scripted_server import ScriptedServer
from tests.support import COMMAND, cli, write_jsonl
from tests.test_make_run import make_run

pytestmark = pytest.mark.image


@pytest.fixture(autouse=True)
def containers(engine, image, tmp_path, monkeypatch):
    """Lists the containers that were launched from the test's folder. None may be left."""
    monkeypatch.setenv("MBPP_RUNNER_IMAGE", image)
    monkeypatch.chdir(tmp_path)

    def launched():
        return engine.api.containers(all=True, filters={"label": f"mbpp-runner.folder={tmp_path}"})

    yield launched
    left = launched()
    for container in left:
        engine.api.remove_container(container, force=True)
    assert not left


def test_run_and_verify(tmp_path):
    (tmp_path / "spec.yaml").write_text(DEMO)
    done = cli("run", "spec.yaml", "--docker", "--workers", 1)
    results = results_of(done, tmp_path / "results" / "demo")
    assert results["environment"]["pinned"] is True
    assert results["digest"][:12] in done.stdout
    assert owners(tmp_path / "results") == {os.getuid()}
    assert cli("verify", "results/demo", "--docker").returncode == 0

    results["digest"] = "0" * 64
    (tmp_path / "-edited.json").write_text(json.dumps(results))
    assert cli("verify", "--docker", "--", "-edited.json").returncode == 1


def test_the_page_on_pinning_holds(image, tmp_path, shared):
    def adapt(commands):
        return commands.replace('/data" mbpp-runner', f'/data" {image}')

    pinning_page.follow(tmp_path, adapt, (pinning_page.CHECK, pinning_page.CI_STEP))


def test_a_piped_spec_and_a_run_on_two_datasets_reach_the_container(tmp_path):
    write_jsonl(tmp_path / "mine.jsonl", [WHO_TASK | {"code": WHO_SAMPLE["solution"]}])
    datasets = ("--dataset", "demo", "--dataset", "mine.jsonl")
    done = command(*COMMAND, "run", "-", *datasets, "--docker", input=DEMO)
    assert results_of(done, tmp_path / "results" / "demo" / "mine")["environment"]["pinned"] is True
    (tmp_path / "mine.jsonl").unlink()
    done = cli("run", "results/demo", "--expect", "results/demo", "--docker")
    assert results_of(done, tmp_path / "results" / "demo-again" / "mine")["summary"]["pass_at"] == {"1": 1.0}


def test_files_are_found_wherever_they_are(tmp_path, tmp_path_factory):
    far, out = tmp_path_factory.mktemp("far, a:way é"), tmp_path_factory.mktemp("out") / "new" / "folder"
    (far / "specs").mkdir()
    (tmp_path / "link").symlink_to(far / "specs")
    tasks = write_jsonl(tmp_path_factory.mktemp("tasks") / "tasks.jsonl", [WHO_TASK])
    (far / "samples.jsonl").symlink_to(write_jsonl(tmp_path_factory.mktemp("blobs") / "blob", [WHO_SAMPLE] * 2))
    spec = {"dataset": {"path": str(tasks)}, "agent": {"file": "../samples.jsonl"}}
    (far / "specs" / "spec.yaml").write_text(json.dumps(spec))
    assert results_of(cli("run", "link/spec.yaml", "--out", out, "--docker"), out)["summary"]["pass_at"] == {"1": 1.0}

    options = ["--dataset", os.path.relpath(tasks), "--name", "a name", "--pass-at", 1, 2, "--out", "."]
    results = results_of(cli("grade", "link/../samples.jsonl", *options, "--docker"), tmp_path)
    assert (results["name"], results["summary"]["pass_at"]) == ("a name", {"1": 1.0, "2": 1.0})


def test_a_folder_of_samples_is_graded_regraded_and_put_on_a_board(tmp_path):
    write_jsonl(tmp_path / "tasks.jsonl", [WHO_TASK])
    (tmp_path / "made").mkdir()
    (tmp_path / "made" / "samples.jsonl").symlink_to(write_jsonl(tmp_path / "blob", [WHO_SAMPLE]))
    (tmp_path / "board.yaml").write_text("spec: {dataset: {path: tasks.jsonl}}")
    graded = results_of(cli("grade", "made", "--dataset", "tasks.jsonl", "--out", "run", "--docker"), tmp_path / "run")
    regraded = results_of(cli("regrade", "run", "--out", "run", "--docker"), tmp_path / "run")
    assert (regraded["regraded_from"]["digest"], regraded["summary"]["pass_at"]) == (graded["digest"], {"1": 1.0})
    done = cli("leaderboard", "run", "--board", "board.yaml", "--cache", "cache", "--out", "site", "--docker")
    assert (done.returncode, "100.0%" in done.stdout) == (0, True), done.stdout + done.stderr
    assert any((tmp_path / "cache").iterdir())


def test_output_belongs_to_the_caller_or_under_sudo_to_the_folder(folder):
    (folder / "spec.yaml").write_text(DEMO)
    results_of(cli("run", folder / "spec.yaml", "--out", folder / "a" / "b", "--docker"), folder / "a" / "b")
    assert owners(folder / "a") == {os.getuid() or OWNER}


def test_bad_input_keeps_its_message_and_status(tmp_path):
    (tmp_path / "samples.jsonl").write_text('{"task_id": 1, "solution": "x"}\n{"task_id": \n')
    there, here = (cli("grade", "samples.jsonl", "--dataset", "demo", *flags) for flags in (["--docker"], []))
    assert (there.returncode, there.stderr) == (2, here.stderr)


def test_only_the_named_key_reaches_an_endpoint_on_localhost(engine, tmp_path, containers):
    model, seen = DemoModel(), []

    def script(request):
        seen.extend(engine.api.inspect_container(container) for container in containers())
        return model(request)

    with ScriptedServer(script) as server:
        (tmp_path / "spec.yaml").write_text(endpoint_spec(f"http://localhost:{server.port}/v1", api_key_env="A_KEY"))
        keys = {"A_KEY": "sk-named", "B_KEY": "sk-unrelated", "C_KEY": "sk-header"}
        done = cli("run", "spec.yaml", "--set", "agent.headers_env={api-key: C_KEY}", "--docker", env=keys)
    assert results_of(done, tmp_path / "results" / "demo")["summary"]["pass_at"] == {"1": 1.0}
    assert server.requests[0].headers["Authorization"] == "Bearer sk-named"
    assert server.requests[0].headers["api-key"] == "sk-header"
    assert "sk-unrelated" not in json.dumps(seen)
    assert "sk-named" not in json.dumps(seen[0]["Args"])
    assert seen[0]["HostConfig"]["ReadonlyRootfs"]
    assert [mount["Destination"] for mount in seen[0]["Mounts"] if mount["RW"]] == [str(tmp_path / "results")]


def test_the_relay_reaches_the_host_as_on_docker_desktop(engine, image, folder):
    """The container has a network of its own, and knows the host only as host.docker.internal."""
    gateway = engine.api.inspect_network("bridge")["IPAM"]["Config"][0]["Subnet"].replace(".0/16", ".1")
    with ScriptedServer(DemoModel(), host=gateway) as server:
        (folder / "spec.yaml").write_text(endpoint_spec(f"http://localhost:{server.port}/v1", concurrency=4))
        flags = ["--add-host", f"host.docker.internal:{gateway}", "--read-only", "-v", f"{folder}:/data"]
        flags += ["-e", "MBPP_RUNNER_LAUNCHED=" + json.dumps({"relay": ["127.0.0.1", server.port]})]
        done = command("docker", "run", "--rm", *flags, image, "run", "spec.yaml")
    assert results_of(done, folder / "results" / "demo")["summary"]["pass_at"] == {"1": 1.0}


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_stopped_launcher_stops_its_container(tmp_path, containers, stop, status):
    model = DemoModel(at_once=3)
    with ScriptedServer(model) as server:
        (tmp_path / "spec.yaml").write_text(endpoint_spec(server.url))
        with background(*COMMAND, "run", "spec.yaml", "--docker") as launcher:
            assert model.holding.wait(180)
            launcher.send_signal(stop)
            assert launcher.wait(180) == status
        until(lambda: not containers())
        model.release.set()
        assert results_of(cli("run", "spec.yaml", "--docker"), tmp_path / "results" / "demo")["summary"]["complete"]
    assert len(server.requests) == len(model.tasks) + 1


def test_a_killed_container_leaves_the_run_incomplete(engine, tmp_path, containers):
    model = DemoModel(at_once=1)
    with ScriptedServer(model) as server:
        (tmp_path / "spec.yaml").write_text(endpoint_spec(server.url))
        with background(*COMMAND, "run", "spec.yaml", "--docker") as launcher:
            assert model.holding.wait(180)
            engine.api.kill(containers()[0])
            assert "ended by signal 9" in launcher.communicate()[0]
            assert launcher.returncode == 3
        model.release.set()


def test_a_terminal_gets_the_progress_bar(tmp_path):
    (tmp_path / "spec.yaml").write_text(DEMO)
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with background(*COMMAND, "run", "spec.yaml", "--docker", stdout=terminal, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 65536):
                shown += chunk
        os.close(screen)
        assert run.wait() == 0, shown
    assert b"\x1b[" in shown
    assert b"pass@1" in shown


def test_a_chosen_image_must_be_held_and_be_ours(engine, tmp_path):
    (tmp_path / "spec.yaml").write_text(DEMO)
    done = cli("run", "spec.yaml", "--docker", env={"MBPP_RUNNER_IMAGE": provide_base(engine, official_base())})
    assert (done.returncode, "not an mbpp-runner image" in done.stderr) == (4, True)

    absent = f"mbpp-runner:{uuid.uuid4().hex}"
    done = cli("run", "spec.yaml", "--docker", env={"MBPP_RUNNER_IMAGE": absent})
    assert done.returncode == 4
    assert f"{absent}, which the engine does not hold" in done.stderr


def test_a_registry_that_does_not_answer_leads_to_the_equivalent_base(engine, tmp_path, monkeypatch, capfd):
    (tmp_path / "sh").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("MBPP_RUNNER_NO_PULL", raising=False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SandboxError, match="building an equivalent failed"):
            provide_base(engine, f"127.0.0.1:{closed.getsockname()[1]}/python:3.99.0-slim-bookworm")
    said = capfd.readouterr().err
    assert "cannot be pulled" in said
    assert "needs micromamba" in said


def test_make_run_uses_the_image_even_with_no_datasets_on_the_host(tmp_path):
    said, benchmark = make_run(tmp_path, MBPP_RUNNER_DATA=str(tmp_path / "data"))
    assert "MBPP, in the image" in said
    assert benchmark == "mbpp-test"


def test_a_missing_credential_helper_is_named(only_builder, tmp_path):
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    done = command(sys.executable, "-m", "runner.container", env=os.environ | {"DOCKER_CONFIG": str(tmp_path)})
    assert (done.returncode, "docker-credential-absent" in done.stderr, "credsStore" in done.stderr) == (4, True, True)
