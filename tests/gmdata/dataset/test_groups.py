import pytest

from gmdata import InputError
from gmdata.dataset.groups import match_groups, read_group_table
from gmdata.dataset.sources import Source
from tests.support import write_file


def find_groups(directory, text, names):
    sources = [Source(directory / name, name, directory) for name in names]
    table, _ = read_group_table(write_file(directory / "groups.csv", text.encode("cp1252")))
    groups, _ = match_groups(table, sources, {source.origin for source in sources})
    return [groups.get(source.origin) for source in sources]


def test_rows_match_despite_case_spacing_and_foreign_directories(tmp_path):
    text = "File;Group\nD:\\elsewhere\\day\\a.nef;Zoë 1\nB;zoë\u00a0 1\nc.nef;\nnight/a.nef;other\n"
    names = ["day/a.nef", "day/b.nef", "day/c.nef", "night/a.nef"]
    assert find_groups(tmp_path, text, names) == ["Zoë 1", "Zoë 1", None, "other"]


@pytest.mark.parametrize("second_row", ["a.nef,y", "A,y"])
def test_source_in_two_groups_is_rejected(tmp_path, second_row):
    with pytest.raises(InputError, match="two groups: x and y"):
        find_groups(tmp_path, f"file,group\na.nef,x\n{second_row}\n", ["a.nef"])
