"""Where a sweep's runs go. Local processes and a Dask cluster are both a standard Executor."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any

import joblib
from joblib.externals import loky

from active_env import checks

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _ProcessForEach(ThreadPoolExecutor):
    """A shared pool would lose all its calls when one process crashes or is killed."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._running: set[Any] = set()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def in_own_process() -> Any:
            with loky.ProcessPoolExecutor(1, env=_ONE_THREAD) as process:
                self._running.add(process)
                try:
                    return process.submit(fn, *args, **kwargs).result()
                finally:
                    self._running.discard(process)

        return super().submit(in_own_process)

    def abandon(self) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for process in list(self._running):
            process.shutdown(wait=False, kill_workers=True)


@contextlib.contextmanager
def executor_for(workers: int | None, scheduler: str | None) -> Iterator[Executor]:
    """Leaving it ends the calls that are not done, as after Ctrl-C."""
    if scheduler is None:
        count = joblib.cpu_count() if workers is None else checks.whole("workers", workers, 1, 1024)
        with contextlib.ExitStack() as stack:
            local = _ProcessForEach(count)
            stack.callback(local.abandon)
            yield local
        return
    if workers is not None:
        raise ValueError("a cluster has its own workers: give either workers or a scheduler")
    with _client(scheduler) as client:
        try:
            yield client.get_executor(pure=False)
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise ConnectionError(
                f"the Dask scheduler at {scheduler} was lost, or cancelled the runs: repeat the "
                "sweep once it is back, and the finished runs are skipped"
            ) from None


def _client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ModuleNotFoundError(
            "a scheduler needs Dask: install active-env with its `cluster` extra, "
            "as in pip install '.[train,cluster]'"
        ) from None
    try:
        return Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {scheduler} ({error}): start one with "
            "`dask scheduler --host 127.0.0.1`, and give the address that it prints"
        ) from None
