import pytest

from gmdata import InputError
from gmdata.runtime.atomic_io import lock_directory, remove_partial_files, write_atomically
from tests.support import write_file


def test_failed_write_keeps_existing_file(tmp_path):
    path = write_file(tmp_path / "a", b"old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as partial:
        partial.write_bytes(b"new")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_cleanup_and_locking_keep_files_of_other_writers(tmp_path):
    user_lock = write_file(tmp_path / ".lock", b"the user's")
    with write_atomically(tmp_path / "a") as partial:
        partial.touch()
    partial.touch()  # as a killed writer leaves it
    with write_atomically(tmp_path / "b") as other_partial, lock_directory(tmp_path):
        other_partial.write_bytes(b"b")
        remove_partial_files([tmp_path / "a"])
    assert not partial.exists()
    assert (tmp_path / "b").read_bytes() == b"b"
    assert user_lock.read_bytes() == b"the user's"


def test_second_lock_fails(tmp_path):
    with (
        lock_directory(tmp_path),
        pytest.raises(InputError, match="another command"),
        lock_directory(tmp_path),
    ):
        pass
