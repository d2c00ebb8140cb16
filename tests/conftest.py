import shutil

import pytest

import gmdata
from tests.support import SHARED, write_scenes


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared/data does not exist")
    return SHARED


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """A data set of small pairs: 8 train, 2 val and 2 test. Tests must not modify it."""
    root = tmp_path_factory.mktemp("small")
    write_scenes(root / "scenes", range(12))
    return gmdata.build(root / "scenes", root / "set", test=2, val=2, workers=gmdata.Workers(0)).dataset


@pytest.fixture(scope="session")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    return program
