"""Where jobs run: here, on local cores, or on Ray."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from typing import Any

import cloudpickle

from parlour_agents.jobs import stopping, workers
from parlour_envs.compiler import kernels
from parlour_envs.errors import InputError
from parlour_envs.utils.extras import require


class WorkerLost(ChildProcessError):
    def __str__(self) -> str:
        return "A worker process was killed or crashed, perhaps for want of memory."


def packed(thing: Any, what: str) -> bytes:
    """Pickled here, where a failure can be reported, and whole if it was defined in a notebook."""
    try:
        return cloudpickle.dumps(thing)
    except Exception as error:
        raise InputError(
            f"{what} cannot be sent to another process ({error}). Use one worker, or name it as module:attribute."
        ) from None


class Pool:
    """This one does each job at once, in this process. `width` is how many jobs a pool can do side by side."""

    width = 1
    is_here = True
    shares_disk = True
    survives_losses = False  # whether it can go on after losing a worker

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def ask_to_stop(self) -> None:
        """For jobs that are in `workers.forwarding_stop`."""

    def mail(self) -> list[Any]:
        """What jobs have posted since the last call."""
        return []

    def close(self) -> None:
        """End every worker now."""


class _Elsewhere(Pool):
    is_here, _first = False, True

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # Only the first job may say that it is compiling, or every worker would.
        given, self._first = kernels.said | (set() if self._first else set(kernels.NOTICES)), False
        return self._send(packed((work, arguments), "The job"), given)

    def _send(self, job: bytes, notices_given: set[str]) -> Future[bytes]:
        raise NotImplementedError


class _Cores(_Elsewhere):
    def __init__(self, width: int) -> None:
        require("agents", "More than one worker", "loky")
        import loky

        (stop, self._stop), (alive, self._alive) = (multiprocessing.Pipe(duplex=False) for _ in range(2))
        self.width = width
        self._executor = loky.ProcessPoolExecutor(
            width, initializer=workers.start_local, initargs=(workers.PipeLine(stop, alive),)
        )
        # Workers start with the first job. They inherit this, so a Ctrl-C as they load prints no traceback.
        with stopping.handling(signal.SIG_IGN, signal.SIGINT):
            self._executor.submit(int)

    def _send(self, job: bytes, notices_given: set[str]) -> Future[bytes]:
        try:
            return self._executor.submit(workers.do, job, notices_given)
        except BrokenExecutor:
            raise WorkerLost from None

    def result(self, future: Future[Any]) -> Any:
        try:
            return pickle.loads(future.result())
        except BrokenExecutor:
            raise WorkerLost from None

    def ask_to_stop(self) -> None:
        self._stop.close()

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._stop.close()
        self._alive.close()


class _Desk:
    """A Ray actor, through which the driver and its jobs talk."""

    def __init__(self) -> None:
        self.stopping, self.messages = False, list[Any]()

    def stop(self) -> None:
        self.stopping = True

    def stop_wanted(self) -> bool:
        return self.stopping

    def post(self, message: Any) -> None:
        self.messages.append(message)

    def take(self) -> list[Any]:
        taken, self.messages = self.messages, []
        return taken


class _DeskLine(workers.Line):
    def __init__(self, desk: Any) -> None:
        self.desk = desk

    def call(self, method: str, *arguments: Any) -> Any:
        import ray

        try:
            return ray.get(getattr(self.desk, method).remote(*arguments))
        except ray.exceptions.RayError:
            raise WorkerLost from None

    def stop_wanted(self) -> bool:
        return self.call("stop_wanted")

    def post(self, message: Any) -> None:
        self.call("post", message)


class _Cluster(_Elsewhere):
    shares_disk, survives_losses = False, True

    def __init__(self, address: str, device: str, talks: bool) -> None:
        require("ray", "--ray", "ray")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._ray: Any = ray
        self._ours, self._tasks = not ray.is_initialized(), dict[Future[Any], Any]()
        self._line: _DeskLine | None = None
        with stopping.handling(signal.getsignal(signal.SIGTERM), signal.SIGTERM):  # Ray sets a handler of its own
            if self._ours and address:
                ray.init(address, log_to_driver=False)
            elif self._ours:
                # Local workers find a `module:attribute` where this process does.
                paths = {"PYTHONPATH": os.pathsep.join([*sys.path, str(Path.cwd())])}
                ray.init("local", include_dashboard=False, log_to_driver=False, runtime_env={"env_vars": paths})
        has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
        if device.startswith("cuda") and not has_gpus:
            self.close()
            raise InputError(f"The device {device!r} needs a GPU, and this Ray cluster has none. Try cpu or auto.")
        self._gpus = int(has_gpus and device.startswith(("cuda", "auto")))
        # A job that talks has sent back its progress, so its sender must make the next try.
        self._remote = self._ray.remote(num_gpus=self._gpus, max_retries=0 if talks else 3)(workers.do)
        if talks:
            beside_driver = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
            self._line = _DeskLine(self._ray.remote(num_cpus=0, scheduling_strategy=beside_driver)(_Desk).remote())

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(1, int(self._ray.cluster_resources().get("GPU" if self._gpus else "CPU", 1)))

    def _send(self, job: bytes, notices_given: set[str]) -> Future[bytes]:
        task = self._remote.remote(job, notices_given, self._line)
        self._tasks[future := task.future()] = task
        return future

    def result(self, future: Future[Any]) -> Any:
        del self._tasks[future]
        try:
            return pickle.loads(future.result())
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self._ray.exceptions.RayError:
            raise WorkerLost from None

    def ask_to_stop(self) -> None:
        if self._line:
            with contextlib.suppress(WorkerLost):  # then the jobs have lost it too, and fail
                self._line.call("stop")

    def mail(self) -> list[Any]:
        return self._line.call("take") if self._line else []

    def close(self) -> None:
        for task in self._tasks.values():
            self._ray.cancel(task, force=True)
        if self._ours:
            self._ray.shutdown()


@contextlib.contextmanager
def open_pool(jobs: int, width: int, ray: str | None, device: str = "cpu", talks: bool = False) -> Iterator[Pool]:
    """`ray` is a cluster's address, or `""` to start a local one. With `talks`, jobs can post and be asked to stop."""
    if jobs and ray is not None:
        pool: Pool = _Cluster(ray, device, talks)
    else:
        pool = _Cores(min(width, jobs)) if min(width, jobs) > 1 else Pool()
    try:
        yield pool
    finally:
        pool.close()
