import os
import signal
import traceback

import pytest

from gmdata import InputError, Workers
from gmdata.runtime.executor import run_tasks


def test_crash_or_input_error_fails_only_its_own_task():
    def square(number):
        if number == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 5:
            raise InputError("is invalid", "five")
        return number**2

    results = dict(run_tasks(square, range(9), Workers(2), "testing"))
    assert "crashed" in str(results.pop(3))
    assert str(results.pop(5)) == "five: is invalid"
    assert results == {number: number**2 for number in (0, 1, 2, 4, 6, 7, 8)}


@pytest.mark.parametrize(("count", "threads"), [(0, False), (2, True), (2, False)])
def test_programming_error_keeps_type_and_traceback(count, threads):
    def invert(number):
        return 1 / number

    with pytest.raises(ZeroDivisionError) as caught:
        list(run_tasks(invert, range(3), Workers(count), "testing", threads=threads))
    assert "in invert" in "".join(traceback.format_exception(caught.value))
