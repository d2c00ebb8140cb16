import pytest

from gmdata import InputError
from gmdata.dataset.importers.raise_csv import read_raise_table
from tests.gmdata.dataset.helpers import RAISE_NAMES, format_raise_table
from tests.support import write_file

BASE_URL = "http://127.0.0.1"  # never contacted
TITLED_TABLE = "sep=;\nMy subset;;\n\n" + format_raise_table(BASE_URL, ";").replace("File;NEF", " file ;Nef") + ";;;\n"


def list_sources(path, **filters):
    return [(source.label, source.url) for source in read_raise_table(path, path.parent, **filters)]


@pytest.mark.parametrize(
    "data",
    [
        format_raise_table(BASE_URL, ";").encode("cp1252"),
        format_raise_table(BASE_URL, "\t").encode("utf-16"),
        format_raise_table(BASE_URL).encode("utf-8-sig"),
        TITLED_TABLE.encode(),
    ],
    ids=["semicolons", "utf-16", "byte-order mark", "title and empty rows"],
)
def test_spreadsheet_dialects_are_read_and_filtered(tmp_path, data):
    expected = [(f"{name}.NEF", f"{BASE_URL}/{name}.NEF") for name in RAISE_NAMES]
    path = write_file(tmp_path / "a.csv", data)
    assert list_sources(path) == expected
    assert list_sources(path, cameras=["d70"]) == expected[::2]
    assert list_sources(path, keywords=["indoor", "nature"]) == expected[1::2]


@pytest.mark.parametrize("row", [f"../up,{BASE_URL}/a.NEF", "a,file:///a.NEF", "a,"])
def test_unsafe_row_is_rejected(tmp_path, row):
    with pytest.raises(InputError, match=r"a\.csv"):
        list_sources(write_file(tmp_path / "a.csv", f"File,NEF\n{row}\n".encode()))


def test_real_table_is_read_and_filtered(shared):
    path = shared / "raise/RAISE_sample.csv"
    assert len(list_sources(path)) == 41
    assert len(list_sources(path, cameras=["D90"])) == path.read_text().count("Nikon D90") > 0
