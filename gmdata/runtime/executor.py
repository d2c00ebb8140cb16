"""Execution of per-file tasks on local processes, local threads or a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError, attach_error_path, import_extra
from .memory import get_available_memory
from .threads import THREADS_VARIABLE, get_thread_count, limit_threads

_BYTES_PER_WORKER = 2 << 30
_IDLE_TIMEOUT_SECONDS = 20
_CONNECT_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Workers:
    """Selects where per-file tasks run.

    Attributes:
        count: Number of local workers. None uses one for each CPU, provided that each has 2 GiB of memory.
            0 runs the tasks in the calling process.
        scheduler: Address of a Dask scheduler, whose workers must see the same file paths as the caller.
    """

    count: int | None = None
    scheduler: str | None = None


class _Pool(NamedTuple):
    executor: Executor
    get_max_pending: Callable[[], int]  # the number of tasks to submit ahead; a cluster's size can change


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    workers: Workers | None,
    label: str,
    *,
    threads: bool = False,
) -> Generator[tuple[Task, Result | InputError], None, None]:
    """Apply `function` to each task, and yield `(task, result)` in order of completion.

    If a task raises `InputError` or crashes its worker, its result is an `InputError` and the other tasks
    continue. A full disk or a programming error propagates to the caller.

    Args:
        function: Must be picklable by cloudpickle, unless `threads` is set.
        tasks: One argument for each call.
        workers: Where the tasks run. None is `Workers()`.
        label: Text of the progress bar.
        threads: Use local threads instead of processes. This suits tasks that use one large object and release
            the GIL.
    """
    results = _generate_results(function, tasks, workers or Workers(), threads)
    if len(tasks) <= 1:  # tqdm's import and its inter-process lock are slow, and there is no progress to show
        yield from results
        return
    from tqdm import tqdm

    with closing(results), tqdm(total=len(tasks), desc=label, unit="file", disable=None, leave=False) as bar:
        for result in results:
            bar.update()
            yield result


def _generate_results[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: Workers, threads: bool
) -> Generator[tuple[Task, Result | InputError], None, None]:
    """Implement `run_tasks`, and start a new pool after each worker crash."""
    if not tasks or (workers.count == 0 and not workers.scheduler):
        yield from ((task, _run_task(function, task, 0)) for task in tasks)
        return
    worker_count = 1 if len(tasks) == 1 else min(len(tasks), workers.count or get_default_worker_count())
    thread_limit = max(1, get_thread_count() // worker_count) if threads else 0
    queue = deque(tasks)
    while queue:
        aborted: list[Task] = []
        with _open_pool(worker_count, workers.scheduler, threads) as pool:
            pending: dict[Future[Result | InputError], Task] = {}
            while pending or (queue and not aborted):
                while queue and not aborted and len(pending) < pool.get_max_pending():
                    task = queue.popleft()
                    try:
                        pending[pool.executor.submit(_run_task, function, task, thread_limit)] = task
                    except BrokenExecutor:
                        aborted.append(task)
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    task = pending.pop(future)
                    if _is_worker_crash(future.exception()):
                        aborted.append(task)
                    else:
                        yield task, future.result()
        # A crash aborts all pending tasks. Retrying them one at a time identifies the one that caused it.
        for task in aborted:
            if len(tasks) > 1:
                yield from _generate_results(function, [task], workers, threads)
            else:
                yield task, InputError("the worker process crashed or ran out of memory")


def _is_worker_crash(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"  # the latter is Dask's


def _run_task[Task, Result](function: Callable[[Task], Result], task: Task, thread_limit: int) -> Result | InputError:
    """Call `function`, and return an input error instead of raising it. A `thread_limit` of 0 is no limit."""
    try:
        with attach_error_path(None), limit_threads(thread_limit) if thread_limit else nullcontext():
            return function(task)
    except InputError as error:
        return type(error)(error.reason, error.file)  # a copy, because the traceback keeps images in memory


def get_default_worker_count() -> int:
    """Return the number of workers that the available CPUs and memory support, at least 1."""
    import loky

    return max(1, min(get_thread_count(), loky.cpu_count(), get_available_memory() // _BYTES_PER_WORKER))


def _open_pool(worker_count: int, scheduler: str | None, threads: bool) -> AbstractContextManager[_Pool]:
    if scheduler:
        return _open_cluster(scheduler)
    return _open_thread_pool(worker_count) if threads else _open_process_pool(worker_count)


@contextmanager
def _open_thread_pool(worker_count: int) -> Iterator[_Pool]:
    with ThreadPoolExecutor(worker_count) as executor:
        yield _Pool(executor, lambda: worker_count)


@contextmanager
def _open_process_pool(worker_count: int) -> Iterator[_Pool]:
    """Spawn new interpreters, because `fork` deadlocks LibRaw's OpenMP. Later calls reuse them."""
    import loky

    # An idle worker may time out just as a task is submitted. loky replaces it, and no task is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="loky")
    threads_per_worker = str(max(1, get_thread_count() // worker_count))
    executor = loky.get_reusable_executor(
        worker_count,
        timeout=_IDLE_TIMEOUT_SECONDS,
        initializer=_monitor_parent,
        initargs=(os.getpid(),),
        env={
            THREADS_VARIABLE: threads_per_worker,
            "OMP_NUM_THREADS": threads_per_worker,
            "OPENBLAS_NUM_THREADS": "1",
            "LOKY_MAX_MEMORY_LEAK_SIZE": str(_BYTES_PER_WORKER),  # the buffer pool is not a leak
        },
    )
    try:
        yield _Pool(executor, lambda: 2 * worker_count)
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise


def _monitor_parent(parent_id: int) -> None:
    """Make this worker ignore SIGINT, which the parent handles, and exit when the parent is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(0.05)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def _open_cluster(scheduler: str) -> Iterator[_Pool]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {scheduler} ({error})") from error
    with client:
        yield _Pool(client.get_executor(pure=False), lambda: 2 * max(1, sum(client.nthreads().values())))
