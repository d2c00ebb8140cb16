import os
from pathlib import Path

import pytest

from gmdata import InputError
from gmdata.runtime.outputs import (
    check_output,
    create_marker,
    match_header,
    match_marker,
    match_signature,
    sign_text,
)
from tests.support import write_file

MARKER = create_marker("test", Path("input"))


@pytest.mark.parametrize(
    ("is_owned", "owned_content", "foreign_content"),
    [
        (match_marker(MARKER), f"a {MARKER} b".encode(), create_marker("test", Path("other")).encode()),
        (
            match_signature(MARKER),
            sign_text("é\n", MARKER, "% {}"),
            b"edited " + sign_text("é\n", MARKER, "% {}"),
        ),
        (match_header(["a", "b"]), b"a,b\n1,2\n", b"a,b,notes\n1,2,3\n"),
    ],
    ids=["marker", "signature", "header"],
)
def test_only_owned_file_is_replaceable_without_overwrite(tmp_path, is_owned, owned_content, foreign_content):
    path = tmp_path / "out"
    check_output(path, is_owned, overwrite=False)
    check_output(write_file(path, owned_content), is_owned, overwrite=False)
    for content in (foreign_content, b"", b"\xff\xfe\0"):
        with pytest.raises(InputError, match=r"out: already exists.*--overwrite"):
            check_output(write_file(path, content), is_owned, overwrite=False)
        check_output(path, is_owned, overwrite=True)


@pytest.mark.parametrize("is_dangling", [False, True])
def test_symbolic_link_is_never_owned(tmp_path, is_dangling):
    if not is_dangling:
        write_file(tmp_path / "target", MARKER.encode())
    (tmp_path / "link").symlink_to(tmp_path / "target")
    with pytest.raises(InputError, match="already exists"):
        check_output(tmp_path / "link", match_marker(MARKER), overwrite=False)


def test_overwrite_never_replaces_inputs_directories_or_special_files(tmp_path):
    source = write_file(tmp_path / "source", b"data")
    os.link(source, tmp_path / "hard link")
    os.mkfifo(tmp_path / "pipe")
    cases = {
        "hard link": "is an input",
        "pipe": "special file",
        ".": "is a directory",
        "source/a": "not a directory",
    }
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name, overwrite=True, inputs=[source])
