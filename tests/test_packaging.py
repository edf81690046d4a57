"""The files that must agree with one another: pyproject.toml, the locks, .dockerignore and compose.yaml."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.core import source
from runner.spec.loading import load_spec
from runner.suites import CATALOGUE
from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RUNTIME = [Requirement(text) for text in PROJECT["dependencies"]]
EVERYTHING = RUNTIME + [Requirement(text) for extra in PROJECT["optional-dependencies"].values() for text in extra]


def locked(name):
    text = (ROOT / "requirements" / f"{name}.txt").read_text()
    assert "://" not in text
    entries = [line for line in text.replace("\\\n", "").splitlines() if not line.startswith("#")]
    assert all("--hash=sha256:" in entry for entry in entries)
    return dict(re.match(r"(\S+)==(\S+)", entry).groups() for entry in entries)


@pytest.mark.parametrize(("name", "wanted"), [("runtime", RUNTIME), ("image", EVERYTHING), ("dev", EVERYTHING)])
def test_the_locks_are_current_and_agree(name, wanted):
    versions = locked(name)
    assert all(versions[canonicalize_name(each.name)] in each.specifier for each in wanted)
    assert versions.items() <= locked("dev").items()


def test_every_library_that_is_imported_is_declared():
    graph = grimp.build_graph("runner", include_external_packages=True, cache_dir=None)
    imported = {module.split(".")[0] for module in graph.modules} - sys.stdlib_module_names - {"runner"}
    # Only a harness imports its plugin, and it brings these.
    imported -= {"inspect_ai", "datasets"}
    # In the standard library from Python 3.14 on, and imported only there.
    imported -= {"compression"}
    providers = packages_distributions()
    declared = {canonicalize_name(each.name) for each in EVERYTHING}
    assert {name for name in imported if declared.isdisjoint(map(canonicalize_name, providers[name]))} == set()


def test_docker_build_sees_the_files_that_make_image_sends():
    allowed = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    sent = {re.sub(r"^(runner|schemas)/.*", r"\1", name) for name in source.source_files()}
    assert allowed == sent | {f"data/{entry.file}" for entry in CATALOGUE.values()}


def test_compose_locks_every_service_and_exposes_no_ray():
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    for name, service in compose["services"].items():
        ports = ["127.0.0.1:${MBPP_RUNNER_PORT:-8080}:8080"] if name == "serve" else None
        assert (service["read_only"], service["cap_drop"], service.get("ports")) == (True, ["ALL"], ports)
        assert service.get("networks") == (None if name in ("runner", "serve") else ["cluster"])
    assert compose["networks"]["cluster"] == {"internal": True}


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert f"name: {load_spec(path).name}\n" in path.read_text()
