import pytest

from gmdata import InputError
from gmeval.leaderboards.costs import read_costs
from tests.support import write_file


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a;1;1,234", "ms_4k is ambiguous"),
        ("a;1;nan", "ms_4k must be a non-negative number, got 'nan'"),
        ("a;641.545;1", "parameters must be an integer"),
        ("a;1;1\na;2;2", "more than one row"),
    ],
)
def test_invalid_cost_is_reported(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"costs.csv: method='a'.*{message}"):
        read_costs(write_file(tmp_path / "costs.csv", f"method;parameters;ms_4k\n{rows}\n".encode()))


def test_headings_may_be_written_as_words(tmp_path):
    assert read_costs(write_file(tmp_path / "costs.csv", b"Method,MS 4K\na,6.5\n")) == {"a": {"ms_4k": 6.5}}
