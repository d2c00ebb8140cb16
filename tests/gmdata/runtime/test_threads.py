import multiprocessing

from gmdata.kernels.resample import resize
from gmdata.runtime.threads import limit_threads
from tests.gmdata.kernels.helpers import create_noise


def sum_resized_image(thread_count):
    with limit_threads(thread_count):
        return float(resize(create_noise(300, 400, 3), (500, 700), "cubic").sum())


def test_result_does_not_depend_on_thread_count():
    assert sum_resized_image(3) == sum_resized_image(1)


def test_thread_pool_works_in_a_forked_process():
    expected = sum_resized_image(3)  # starts the parent's pool before the fork
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(sum_resized_image, (3,)).get(timeout=60) == expected
