import os
import shutil

import pytest

from runner.container.image import build_image, connect, has_image, tag_of
from runner.core.errors import SandboxError
from runner.core.source import this_grader
from runner.suites import CATALOGUE, is_available
from tests.image.support import OWNER, give
from tests.real_runs import one_at_a_time
from tests.support import missing


@pytest.fixture(scope="session")
def engine():
    """A client of the Docker engine."""
    try:
        with connect() as client:
            if not shutil.which("docker"):
                missing("the docker command is not installed")
            yield client
    except SandboxError as error:
        missing(str(error))


@pytest.fixture(scope="session")
def image(engine, private_folders, common_folder):
    """The tag of the image, built from the source as it is now."""
    if not all(map(is_available, CATALOGUE)):
        missing("the image needs the datasets; set MBPP_RUNNER_DATA to a folder that has them")
    with one_at_a_time(common_folder / "image"):
        return tag_of(this_grader()) if has_image(engine, tag_of(this_grader())) else build_image(engine)


@pytest.fixture
def only_builder(image, common_folder):
    """A build reads the newest image, so no other test may add one and remove it meanwhile."""
    with one_at_a_time(common_folder / "build"):
        yield


@pytest.fixture
def folder(image, tmp_path):
    """A folder to mount, which belongs to neither root nor any user that the image knows. The test can write to it."""
    path = tmp_path / "work"
    path.mkdir()
    path.chmod(0o777)
    give(image, path, OWNER)
    yield path
    give(image, path, os.getuid())
