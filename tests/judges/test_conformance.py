import sys

import pytest

from tests import conformance_run as kit
from tests.support import cli, one_core

pytestmark = pytest.mark.slow


def natively(folder, cases, env, prefix=()):
    def launch(arguments):
        watched = (*prefix, sys.executable, "-c", kit.ORPHAN_WATCH)
        return cli(*arguments, cwd=folder, env={"EVAL_CANARY_SECRET": kit.SECRET, **env}, prefix=watched)

    return kit.observe(folder, folder, launch, cases)


def for_this_python(case):
    """Python 3.15 walks a set literal in another order, and the right verdict is always the interpreter's own."""
    if not case["id"].startswith("set-literal"):
        return case
    try:
        exec("\n".join([case["solution"], *case["task"]["test_list"]]), {})
    except AssertionError:
        return {**case, "expect": "fail"}
    return {**case, "expect": "pass"}


def test_every_case_holds_and_no_verdict_moves_with_the_surroundings(tmp_path_factory):
    stable = kit.stable_cases(sys.version_info)
    first = natively(tmp_path_factory.mktemp("conformance"), kit.CASES + stable, kit.SURROUNDINGS[0])
    for case in kit.CASES:
        kit.check(for_this_python(case), first)
    second = natively(tmp_path_factory.mktemp("stable"), stable, kit.SURROUNDINGS[1], one_core())
    assert {name: found for name, found in kit.verdicts_by_case(first, second).items() if len(found) > 1} == {}
