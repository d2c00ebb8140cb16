import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmdata import InputError
from gmdata.runtime.csv_io import read_table, write_table
from tests.support import write_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_spreadsheet_dialects_give_the_same_rows(tmp_path, encoding, delimiter, newline):
    text = "File, Group \na.nef,Zoë\n,\nb.nef,Köln\n".replace(",", delimiter).replace("\n", newline)
    rows = read_table(write_file(tmp_path / "a.csv", text.encode(encoding)), ["file", "group"])
    assert list(rows) == [{"file": "a.nef", "group": "Zoë"}, {"file": "b.nef", "group": "Köln"}]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("=+-@'\",;é1 ", min_size=1).map(str.strip).filter(bool), st.booleans())
def test_text_round_trips_and_is_never_a_formula(tmp_path_factory, text, is_utf8):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, ["name"], [{"name": text}])
    assert list(read_table(path, ["name"], is_utf8=is_utf8)) == [{"name": text}]
    assert not path.read_text().splitlines()[1].removeprefix('"').startswith(("=", "+", "-", "@"))


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=40), st.booleans())
def test_arbitrary_bytes_give_rows_or_input_error(tmp_path_factory, data, is_utf8):
    path = write_file(tmp_path_factory.getbasetemp() / "arbitrary.csv", b"name\n" + data)
    try:
        assert all(row["name"] for row in read_table(path, ["name"], is_utf8=is_utf8))
    except InputError as error:
        assert error.file == path


def test_valid_utf8_is_not_read_as_windows_1252(tmp_path):
    text = "method,parameters,ms_4k,budget\nn,641545,6.25,敦芳槛姥敦芳槛姥敦\nother,1200,1234.5,1 min\n"
    assert next(read_table(write_file(tmp_path / "a.csv", text.encode()), ["method"]))["budget"].startswith("敦芳")
