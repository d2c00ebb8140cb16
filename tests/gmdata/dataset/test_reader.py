import json
import pickle
import shutil
import subprocess
import sys

import pytest

from gmdata import Dataset, InputError
from gmdata.runtime.csv_io import read_table, write_table


@pytest.fixture
def root(dataset, tmp_path):
    return shutil.copytree(dataset.root, tmp_path / "set")


def edit_first_row(root, column, value):
    rows = list(read_table(root / "manifest.csv", ["id"]))
    rows[0][column] = value
    write_table(root / "manifest.csv", list(rows[0]), rows)


def test_link_out_of_the_dataset_is_rejected(dataset, root):
    (root / "sdr/scene01.tif").unlink()
    (root / "sdr/scene01.tif").symlink_to(dataset.root / "sdr/scene01.tif")
    with pytest.raises(InputError, match="outside its data set"):
        Dataset(root)["scene01"].pair()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("id", "../../scene00", "id must be a plain file name"),
        ("id", "scene01", "id='scene01' occurs more than once"),
        ("gain_bits", "12", "manifest.csv: id='scene00': gain_bits must be 8 or 16, got 12"),
        ("qmax", "nan", "qmax must be"),
        ("width", "inf", "width must be"),
        ("split", "holdout", "split must be .* got 'holdout'"),
        ("likeness", "A", "likeness"),
        ("crc32", "0", "crc32"),
    ],
)
def test_invalid_manifest_value_is_named(root, column, value, message):
    edit_first_row(root, column, value)
    with pytest.raises(InputError, match=message):
        Dataset(root)


def test_manifest_may_have_a_decimal_comma(root):
    edit_first_row(root, "qmax", "1,5")
    assert Dataset(root).entries[0].qmax == 1.5


def test_newer_format_is_rejected(root):
    (root / "dataset.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        Dataset(root)


def test_stored_pair_can_be_sent_to_a_worker(dataset):
    assert pickle.loads(pickle.dumps(dataset["scene00"])) == dataset["scene00"]


def test_reader_imports_neither_numpy_nor_pydantic():
    code = "import sys, gmdata.dataset.reader; print({'numpy', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
