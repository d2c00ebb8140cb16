import errno

import pytest

from gmdata.errors import InputError, NoGainMapError, attach_error_path, translate_decoder_errors


@pytest.mark.parametrize("error", [KeyError("bug"), ValueError("bug"), OSError(errno.ENOSPC, "No space left")])
def test_errors_unrelated_to_input_propagate_unchanged(error):
    with pytest.raises(type(error)) as caught, attach_error_path("a.exr"):
        raise error
    assert caught.value is error


def test_input_error_gets_innermost_path_and_keeps_its_type():
    with (
        pytest.raises(NoGainMapError, match=r"^inner: reason$"),
        attach_error_path("outer"),
        attach_error_path("inner"),
    ):
        raise NoGainMapError("reason")


def test_decoder_exception_becomes_input_error():
    with pytest.raises(InputError) as caught, attach_error_path("a.png"), translate_decoder_errors("PNG"):
        raise RuntimeError("bad CRC")
    assert str(caught.value) == "a.png: corrupt or unsupported PNG data (bad CRC)"
