import os
from functools import partial
from pathlib import Path

import pytest

from runner.cli.arguments import build_parser
from runner.cli.grade_file import grade_file
from runner.core.tasks import Limits, Task
from runner.workers.local import LocalPool
from tests.real_runs import graded_once, one_at_a_time
from tests.released import unpack_release
from tests.support import ALL_CORES, ROOT, SHARED, cli, missing, read_results


def pytest_collection_modifyitems(items):
    """Files with long tests start first, so that the processes finish together. A file keeps its own order."""
    image, slow = ({item.path for item in items if item.get_closest_marker(name)} for name in ("image", "slow"))
    items.sort(key=lambda item: (item.path not in image, item.path not in slow))


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """One folder for all the processes of this test run."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base


@pytest.fixture(scope="session", autouse=True)
def private_folders():
    """No test reads or fills the user's own data folder or cache."""
    with pytest.MonkeyPatch.context() as patch:
        # The expected values take minutes, so they are kept from one run to the next.
        patch.setenv("MBPP_RUNNER_CACHE", os.environ.get("MBPP_RUNNER_TEST_CACHE") or str(ROOT / ".test_cache"))
        if (SHARED / "datasets").is_dir() and not os.environ.get("MBPP_RUNNER_DATA"):
            patch.setenv("MBPP_RUNNER_DATA", str(SHARED / "datasets"))
        yield


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real datasets, generations and captures."""
    if not (SHARED / "generations").is_dir():
        missing(f"the real data is not in {SHARED}; set MBPP_RUNNER_SHARED")
    return SHARED


@pytest.fixture(scope="session")
def pool(private_folders):
    with LocalPool(2) as pool:
        yield pool


@pytest.fixture
def grade(pool):
    def grade(code, *tests, setup="", reference=None, **limits):
        task = Task(1, "A task.", tests or ("assert f() == 1",), setup, reference)
        return pool.submit(task, code, Limits(**limits)).result()

    return grade


@pytest.fixture
def graded(pool):
    """Like the command `grade`, but in this process and on the tests' own workers, which saves starting both."""

    def graded(out, *args):
        assert grade_file(build_parser().parse_args(["grade", *map(str, args), "--out", str(out)]), pool) == 0
        return read_results(out)

    return graded


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Like `cli`, for the first release."""
    return unpack_release(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def expected_values(shared, private_folders, common_folder):
    """The plus datasets' expected values take minutes, so one process computes them for all."""
    with one_at_a_time(common_folder / "expected"):
        assert cli("data", "prepare", prefix=ALL_CORES).returncode == 0


@pytest.fixture(scope="session")
def real_run(expected_values, common_folder):
    """`real_run(name)` is the folder with the results of that file of real model outputs."""
    return partial(graded_once, common_folder)
