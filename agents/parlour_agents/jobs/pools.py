"""Pools that run jobs: in this process, in worker processes on this machine, or on a Ray cluster."""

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
    """A worker died before it finished its job."""

    def __str__(self) -> str:
        return "A worker process was killed or crashed, perhaps because memory ran out."


def pickle_for_worker(thing: Any, what: str) -> bytes:
    """Pickle something for a worker. `what` names it in an error.

    Pickling here, and not inside the pool's library, lets a failure be reported clearly. cloudpickle also sends the
    code of a class that was defined in a notebook, which a worker could not import.
    """
    try:
        return cloudpickle.dumps(thing)
    except Exception as error:
        raise InputError(
            f"{what} cannot be sent to another process ({error}). Use one worker, or name it as module:attribute."
        ) from None


class Pool:
    """A place to run jobs. This base class runs each job in this process, as soon as it is submitted.

    Attributes:
        width: How many jobs can run at the same time.
        is_here: Whether jobs run in this process.
        shares_disk: Whether jobs see this process's files.
        survives_losses: Whether the pool can go on after it has lost a worker.
    """

    width = 1
    is_here = True
    shares_disk = True
    survives_losses = False

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start `work(*arguments)`. Pass the future to `result` to get the outcome."""
        future: Future[Any] = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def result(self, future: Future[Any]) -> Any:
        """Return a job's result, or raise its exception. Raises `WorkerLost` if its worker died."""
        return future.result()

    def ask_to_stop(self) -> None:
        """Ask the running jobs to stop. Only a job that is inside `workers.forwarding_stop` hears this."""

    def take_messages(self) -> list[Any]:
        """The messages that jobs have posted since the last call."""
        return []

    def close(self) -> None:
        """End every worker now."""


class _RemotePool(Pool):
    """A pool whose jobs are pickled and sent to other processes."""

    is_here = False
    _is_first_job = True

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # Only the first job may say that it is compiling, or every worker would.
        notices_given = set(kernels.notices_given)
        if not self._is_first_job:
            notices_given.update(kernels.NOTICES)
        self._is_first_job = False
        return self._send(pickle_for_worker((work, arguments), "The job"), notices_given)

    def _send(self, job: bytes, notices_given: set[str]) -> Future[bytes]:
        raise NotImplementedError


class _ProcessPool(_RemotePool):
    """Worker processes on this machine."""

    def __init__(self, width: int) -> None:
        require("agents", "More than one worker", "loky")
        import loky

        stop, self._stop = multiprocessing.Pipe(duplex=False)
        alive, self._alive = multiprocessing.Pipe(duplex=False)
        self.width = width
        # A worker grows as it compiles more games. loky would take that for a leak, restart the worker and warn.
        no_leak_limit = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(sys.maxsize)}
        self._executor = loky.ProcessPoolExecutor(
            width,
            initializer=workers.start_local_worker,
            initargs=(workers.PipeChannel(stop, alive),),
            env=no_leak_limit,
        )
        # The first job starts the workers. They inherit the ignored SIGINT, so an early Ctrl-C shows no traceback.
        with stopping.handling(signal.SIG_IGN, signal.SIGINT):
            self._executor.submit(int)

    def _send(self, job: bytes, notices_given: set[str]) -> Future[bytes]:
        try:
            return self._executor.submit(workers.run_job, job, notices_given)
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


class _MessageQueue:
    """A Ray actor that holds the parent's request to stop, and the messages that jobs have posted."""

    def __init__(self) -> None:
        self.stopping = False
        self.messages: list[Any] = []

    def stop(self) -> None:
        self.stopping = True

    def stop_wanted(self) -> bool:
        return self.stopping

    def post(self, message: Any) -> None:
        self.messages.append(message)

    def take(self) -> list[Any]:
        taken = self.messages
        self.messages = []
        return taken


class _RayChannel(workers.Channel):
    """A handle on the `_MessageQueue`, which both the parent and its jobs use."""

    def __init__(self, queue: Any) -> None:
        self.queue = queue

    def call(self, method: str, *arguments: Any) -> Any:
        import ray

        try:
            return ray.get(getattr(self.queue, method).remote(*arguments))
        except ray.exceptions.RayError:
            raise WorkerLost from None

    def stop_wanted(self) -> bool:
        return self.call("stop_wanted")

    def post(self, message: Any) -> None:
        self.call("post", message)


class _RayPool(_RemotePool):
    """A Ray cluster. If Ray is not running in this process yet, the pool starts it, and later shuts it down."""

    shares_disk = False
    survives_losses = True

    def __init__(self, address: str, device: str, needs_channel: bool) -> None:
        require("ray", "--ray", "ray")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._ray: Any = ray
        self._started_ray = not ray.is_initialized()
        self._tasks: dict[Future[Any], Any] = {}
        self._channel: _RayChannel | None = None
        # Ray replaces the handler of SIGTERM as it starts, so ours is put back afterwards.
        with stopping.handling(signal.getsignal(signal.SIGTERM), signal.SIGTERM):
            if self._started_ray and address:
                ray.init(address, log_to_driver=False)
            elif self._started_ray:
                # This lets local workers import a `module:attribute` from wherever this process can.
                paths = {"PYTHONPATH": os.pathsep.join([*sys.path, str(Path.cwd())])}
                ray.init("local", include_dashboard=False, log_to_driver=False, runtime_env={"env_vars": paths})
        has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
        if device.startswith("cuda") and not has_gpus:
            self.close()
            raise InputError(f"The device {device!r} needs a GPU, and this Ray cluster has none. Try cpu or auto.")
        self._gpus_per_job = 1 if has_gpus and device.startswith(("cuda", "auto")) else 0
        # A job with a channel sends back checkpoints. Its parent retries from the latest, so Ray must not retry it.
        self._remote = self._ray.remote(num_gpus=self._gpus_per_job, max_retries=0 if needs_channel else 3)(
            workers.run_job
        )
        if needs_channel:
            beside_driver = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
            queue_class = self._ray.remote(num_cpus=0, scheduling_strategy=beside_driver)(_MessageQueue)
            self._channel = _RayChannel(queue_class.remote())

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(1, int(self._ray.cluster_resources().get("GPU" if self._gpus_per_job else "CPU", 1)))

    def _send(self, job: bytes, notices_given: set[str]) -> Future[bytes]:
        task = self._remote.remote(job, notices_given, self._channel)
        future: Future[bytes] = task.future()
        self._tasks[future] = task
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
        if self._channel:
            with contextlib.suppress(WorkerLost):  # If the queue is lost, the jobs fail without being asked.
                self._channel.call("stop")

    def take_messages(self) -> list[Any]:
        return self._channel.call("take") if self._channel else []

    def close(self) -> None:
        for task in self._tasks.values():
            self._ray.cancel(task, force=True)
        if self._started_ray:
            self._ray.shutdown()


@contextlib.contextmanager
def open_pool(
    jobs: int, width: int, ray: str | None, device: str = "cpu", needs_channel: bool = False
) -> Iterator[Pool]:
    """Open the right kind of pool for some jobs, and end its workers afterwards.

    Args:
        jobs: The number of jobs. No more workers than this are started.
        width: The number of worker processes that the user asked for.
        ray: The address of a Ray cluster to use instead, or `""` to start one on this machine.
        device: The torch device that the jobs use. On Ray, a job that can use a GPU is given one.
        needs_channel: Whether jobs on Ray need a channel, to post messages and to be asked to stop.
    """
    processes = min(width, jobs)
    if jobs and ray is not None:
        pool: Pool = _RayPool(ray, device, needs_channel)
    elif processes > 1:
        pool = _ProcessPool(processes)
    else:
        pool = Pool()
    try:
        yield pool
    finally:
        pool.close()
