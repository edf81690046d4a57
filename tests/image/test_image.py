"""The image, started with `docker run`."""

import json
import shutil

import pytest

from runner.core.source import GraderId, this_grader
from tests.image.support import (
    DEMO,
    LOCKED,
    OWNER,
    WHO_SAMPLE,
    WHO_TASK,
    DemoModel,
    command,
    endpoint_spec,
    give,
    in_image,
    owners,
    results_of,
)
from tests.scripted_server import ScriptedServer
from tests.support import ROOT, cli, read_results, write_jsonl

pytestmark = pytest.mark.image


@pytest.mark.parametrize(
    ("spec", "count"),
    [({"dataset": "mbpp", "challenge_tests": True}, 974), ({"dataset": "mbpp-sanitized"}, 427)],
    ids=["mbpp", "sanitized"],
)
def test_every_reference_passes(image, folder, spec, count):
    (folder / "spec.yaml").write_text(json.dumps(spec | {"name": "all", "split": "all", "agent": "reference"}))
    results = results_of(in_image(image, folder, "run", "spec.yaml", flags=LOCKED), folder / "results" / "all")
    assert [task["samples"][0]["passed"] for task in results["tasks"]] == [True] * count


def test_real_samples_get_their_verdicts_when_locked_down(image, folder, shared):
    shutil.copy(shared / "generations" / "bigcode-generations.json", folder)
    done = in_image(image, folder, "grade", "bigcode-generations.json", "--out", "out", flags=LOCKED)
    results = results_of(done, folder / "out")
    verdicts = [task["samples"][0]["passed"] for task in results["tasks"]]
    assert (sum(verdicts), len(verdicts), results["environment"]["pinned"]) == (157, 500, True)
    assert owners(folder / "out") == {OWNER}


def test_results_the_labels_and_the_version_name_the_grader(engine, image, folder):
    (folder / "spec.yaml").write_text(DEMO)
    done = in_image(image, folder, "run", "spec.yaml")
    environment = results_of(done, folder / "results" / "demo")["environment"]
    assert (environment["pinned"], environment["python"], "Warning" in done.stderr) == (True, "3.12.15", False)
    assert "3.12.15" in environment["image"]["base"]
    assert environment["source"] == environment["image"]["source"] == this_grader().source
    assert owners(folder / "results") == {OWNER}
    labels = engine.images.get(image).labels
    keys = ("org.opencontainers.image.version", "mbpp-runner.source", "org.opencontainers.image.revision")
    grader = GraderId(*(labels[key] or None for key in keys))
    assert grader == (environment["runner"], environment["source"], environment["commit"])
    assert command("docker", "run", "--rm", image, "--version").stdout == f"mbpp-runner {grader}\n"


@pytest.mark.parametrize("mount", ["{}/spec.yaml:/data/spec.yaml", "{}:/work"])
def test_results_that_would_be_lost_are_announced_first_and_last(image, folder, mount):
    (folder / "spec.yaml").write_text(DEMO)
    spec = "/work/spec.yaml" if mount.endswith("/work") else "spec.yaml"
    done = command("docker", "run", "--rm", "-v", mount.format(folder), image, "run", spec)
    first, *_, last = done.stderr.splitlines()
    assert (done.returncode, first) == (0, last)
    assert "/data/results/demo is not on a mount" in first and '-v "$PWD:/data"' in first


@pytest.mark.parametrize(
    "arguments",
    [
        ("leaderboard", "/work/run", "--out", "site"),
        ("board", "init", "board"),
        ("data", "check", "/work/rows.jsonl", "--out", "usable.jsonl"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_other_files_that_would_be_lost_are_announced(image, folder, arguments):
    shutil.copytree(ROOT / "tests" / "fixtures" / "v2" / "run", folder / "run")
    write_jsonl(folder / "rows.jsonl", [{"task_id": 1, "text": "One.", "test_list": ["assert one() == 1"]}])
    done = command("docker", "run", "--rm", "-v", f"{folder}:/work", image, *arguments)
    assert done.returncode == 0, done.stderr
    assert f"/data/{arguments[-1]} is not on a mount" in done.stderr


def test_a_missing_spec_mentions_the_mount(image, folder):
    done = command("docker", "run", "--rm", image, "run", "spec.yaml")
    assert (done.returncode, '-v "$PWD:/data"' in done.stderr) == (2, True)
    done = command("docker", "run", "--rm", "-v", f"{folder}/absent.yaml:/data/spec.yaml", image, "run", "spec.yaml")
    assert (done.returncode, "follows -v" in done.stderr) == (2, True)


def test_pipes_need_no_mount_and_give_one_digest_even_when_locked_down(image):
    digests = set()
    for flags in ([], [*LOCKED, "--tmpfs", "/tmp"]):
        done = command("docker", "run", "--rm", "-i", *flags, image, "run", "-", "--out", "-", input=DEMO)
        results = json.loads(done.stdout)
        assert (done.returncode, results["summary"]["pass_at"], "Warning" in done.stderr) == (0, {"1": 1.0}, False)
        digests.add(results["digest"])
    assert len(digests) == 1


RECOMPUTE = """
import os, pathlib
from runner.suites import load_dataset
from runner.workers.local import LocalPool
os.environ["MBPP_RUNNER_CACHE"] = "/tmp/fresh"
with LocalPool() as pool:
    [future.result() for future in pool.prepare(load_dataset("mbpp-plus").tasks[:12])]
held = pathlib.Path("/opt/mbpp-runner/cache/expected")
print([path.read_bytes() == (held / path.name).read_bytes() for path in pathlib.Path("/tmp/fresh/expected").iterdir()])
"""


def test_expected_values_from_an_earlier_build_are_those_of_this_source(image):
    """If this fails, the way to compute them has changed: raise budgets.MEASURE_VERSION."""
    done = command("docker", "run", "--rm", "--entrypoint", "python", image, "-c", RECOMPUTE)
    assert done.stdout.strip() == str([True] * 12), done.stderr


def test_mbpp_plus_needs_no_network_and_no_cache_to_write(image, folder):
    (folder / "spec.yaml").write_text("name: plus\ndataset: mbpp-plus\nlimit: 25\nagent: reference\n")
    results = results_of(in_image(image, folder, "run", "spec.yaml", flags=LOCKED), folder / "results" / "plus")
    assert results["summary"]["pass_at"] == results["summary"]["base_pass_at"] == {"1": 1.0}
    assert len(results["tasks"]) == 25


@pytest.mark.parametrize(("owner", "flags"), [(0, []), (OWNER, []), (OWNER, LOCKED)])
def test_a_solution_is_never_root(image, folder, owner, flags):
    write_jsonl(folder / "tasks.jsonl", [WHO_TASK])
    write_jsonl(folder / "samples.jsonl", [WHO_SAMPLE])
    give(image, folder, owner)
    done = in_image(image, folder, "grade", "samples.jsonl", "--dataset", "tasks.jsonl", "--out", "out", flags=flags)
    assert results_of(done, folder / "out")["tasks"][0]["samples"][0]["status"] == "passed"
    assert owners(folder / "out") == {owner}


@pytest.mark.parametrize("owner", [0, OWNER])
def test_root_that_cannot_change_user_is_refused(image, folder, owner):
    (folder / "spec.yaml").write_text(DEMO)
    give(image, folder, owner)
    done = in_image(image, folder, "run", "spec.yaml", flags=["--cap-drop", "ALL"])
    assert done.returncode == 4
    assert "--user" in done.stderr
    assert not list(folder.rglob("results.json"))


def test_files_in_the_folder_do_not_stand_in_for_modules(image, folder):
    for name in ("runner", "json", "random", "yaml", "sitecustomize", "entrypoint"):
        (folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (folder / "spec.yaml").write_text(DEMO)
    results = results_of(in_image(image, folder, "run", "spec.yaml"), folder / "results" / "demo")
    assert results["summary"]["pass_at"] == {"1": 1.0}


def test_the_credits_and_licences_are_inside(image):
    files = ["/opt/mbpp-runner/data/NOTICE", "/opt/mbpp-runner/LICENSE", "/usr/share/common-licenses/Apache-2.0"]
    done = command("docker", "run", "--rm", *LOCKED, "--entrypoint", "cat", image, *files)
    assert done.returncode == 0, done.stderr
    for words in ("Jacob Austin", "Creative Commons Attribution 4.0", "EvalPlus", "HumanEval", "OpenAI", "MIT License"):
        assert words in done.stdout


def test_docker_stop_loses_no_reply(engine, image, folder):
    model = DemoModel(at_once=5)
    with ScriptedServer(model) as server:
        (folder / "spec.yaml").write_text(endpoint_spec(server.url))
        container = engine.containers.run(
            image, ["run", "spec.yaml"], volumes=[f"{folder}:/data"], network_mode="host", detach=True
        )
        try:
            assert model.holding.wait(180), container.logs()
            container.stop()
            assert container.wait()["StatusCode"] == 130, container.logs()
        finally:
            container.remove(force=True)
        model.release.set()
        done = in_image(image, folder, "run", "spec.yaml", flags=["--network", "host"])
        resumed = results_of(done, folder / "results" / "demo")
        assert len(server.requests) == len(model.tasks) + 1
        unbroken = folder.parent / "unbroken"
        assert cli("run", folder / "spec.yaml", "--out", unbroken).returncode == 0
    assert resumed["summary"]["pass_at"] == {"1": 1.0}
    assert resumed["digest"] == read_results(unbroken)["digest"]


def test_with_no_arguments_it_prints_the_help(engine, image):
    assert "verify" in command("docker", "run", "--rm", image).stdout
    assert "ExposedPorts" not in json.dumps(engine.images.get(image).attrs["Config"])
