"""What users wrote against an earlier release, and what they stored with it, keeps working."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from runner.spec.loading import load_specs, public_spec
from tests.demo_model import answer
from tests.released import COMMITS, unpack_release
from tests.scripted_server import ScriptedServer
from tests.support import ROOT, cli, read_results

pytestmark = pytest.mark.slow

V2 = ROOT / "tests" / "fixtures" / "v2"

# Prints a line for each thing that a program can name. A positional parameter's line has its place.
INTERFACE = """
import argparse, inspect, pathlib, json, runner, runner.cli

def options(parser, path):
    for action in parser._actions:
        for name in action.option_strings or [""]:
            print(path, name)
            for choice in action.choices or ():
                print(path, name, choice)
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                options(command, f"{path} {name}")

def parameters(name, value):
    print(name)
    if inspect.isfunction(value):
        for place, each in enumerate(inspect.signature(value).parameters.values()):
            print(name, each.name)
            if each.kind is not each.KEYWORD_ONLY:
                print(name, each.name, "at", place)
            if each.default is not each.empty:
                print(name, each.name, "is optional")

def keys(schema):
    for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if key == "properties":
            print(*(f"spec key {name}" for name in value), sep="\\n")
        if isinstance(value, dict | list):
            keys(value)

options(runner.cli.build_parser(), "mbpp-runner")
keys(json.loads((pathlib.Path(runner.__file__).parents[1] / "schemas" / "spec.schema.json").read_text()))
for name in runner.__all__:
    parameters(name, value := getattr(runner, name))
    for member in dir(value) if inspect.isclass(value) else ():
        if member in ("__init__", "__call__") or not member.startswith("_"):
            parameters(f"{name}.{member}", getattr(value, member, None))
"""


def interface(folder):
    done = subprocess.run(
        [sys.executable, "-c", INTERFACE], cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.decode().splitlines())


@pytest.mark.parametrize("version", COMMITS)
def test_every_name_option_and_key_of_a_release_is_still_there(tmp_path, version):
    unpack_release(tmp_path, version)
    then = interface(tmp_path)
    assert {"mbpp-runner run --out", "Harness.__init__ agent at 1", "spec key few_shot"} <= then
    assert then - interface(ROOT) == set()


def test_the_paths_that_the_second_release_taught_still_work():
    import runner
    from runner.grading.choice import judge_for

    assert judge_for is runner.judge_for
    done = subprocess.run([sys.executable, "-m", "runner.cluster", "--help"], capture_output=True, text=True)
    assert (done.returncode, "head" in done.stdout) == (0, True)


def test_a_version_2_spec_opens_whole():
    specs = [public_spec(spec) for spec in load_specs(V2 / "spec.yaml").specs]
    assert [spec["dataset"] for spec in specs] == ["mbpp-plus", "humaneval"]
    for spec in specs:
        assert (spec["reasoning"], spec["preamble"], spec["prompt"]["strip"]) == ("open", "from typing import *", True)
        assert (spec["about"]["parameters"], spec["agent"]["api"], spec["agent"]["stream"]) == (7e9, "responses", True)


@pytest.mark.parametrize("name", ["run", "own"])
def test_version_2_results_verify_and_regrade(tmp_path, name):
    assert cli("verify", V2 / name).returncode == 0
    assert cli("regrade", V2 / name, "--out", tmp_path).returncode == 0
    before, after = read_results(V2 / name), read_results(tmp_path)
    assert (before["schema_version"], after["regraded_from"]["digest"]) == (2, before["digest"])
    assert (after["replies_digest"], after["request"]) == (before["replies_digest"], before["request"])
    assert after["summary"]["pass_at"] == before["summary"]["pass_at"]
    assert after["protocol"]["prompts"] == before["protocol"]["prompts"]


def test_a_version_2_journal_resumes_with_no_request(tmp_path):
    shutil.copytree(V2 / "run", tmp_path, dirs_exist_ok=True)
    with ScriptedServer(answer) as server:
        spec = json.loads((tmp_path / "spec.yaml").read_text())
        spec["agent"]["endpoint"] = server.url
        (tmp_path / "spec.yaml").write_text(json.dumps(spec))
        assert cli("run", tmp_path / "spec.yaml", "--out", tmp_path, "--same-model").returncode == 0
    assert server.requests == []
    assert read_results(tmp_path)["replies_digest"] == read_results(V2 / "run")["replies_digest"]


def test_humaneval_results_of_the_second_release_verify(shared, tmp_path):
    released = unpack_release(tmp_path, "0.2.0")
    (tmp_path / "spec.yaml").write_text("dataset: humaneval\nlimit: 20\nagent: reference\n")
    assert released("run", "spec.yaml", "--out", "old").returncode == 0
    assert read_results(tmp_path / "old")["grading_rules"] == 1
    assert cli("verify", tmp_path / "old").returncode == 0
