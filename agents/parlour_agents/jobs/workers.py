"""The code that runs inside a worker, and the worker's channel to the parent process that sent its job."""

import _thread
import contextlib
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import cloudpickle

from parlour_agents.jobs import stopping
from parlour_envs.compiler import kernels
from parlour_envs.errors import InputError

POLL_SECONDS = 0.2


class Channel:
    """Connects a job to its parent. This base class carries nothing, and serves jobs that run in the parent itself."""

    def stop_wanted(self) -> bool:
        """Whether the parent has asked its jobs to stop."""
        return False

    def post(self, message: Any) -> None:
        """Send a message to the parent. Only jobs on Ray need to, since local jobs share the parent's disk."""


channel = Channel()  # this process's channel


class PipeChannel(Channel):
    """The channel of a worker on the parent's machine.

    Nothing is ever written to these pipes. The parent closes `stop` to ask for a stop, and its death closes both.
    """

    def __init__(self, stop: Any, alive: Any) -> None:
        self.stop = stop
        self.alive = alive

    def stop_wanted(self) -> bool:
        try:
            return self.stop.poll()
        except OSError:
            return True

    def die_with_parent(self) -> None:
        """Wait until the parent is gone, and then end this process."""
        with contextlib.suppress(EOFError, OSError):
            self.alive.recv_bytes()
        os._exit(1)


def start_local_worker(pipes: PipeChannel) -> None:
    """Prepare a new worker process on the parent's machine."""
    global channel
    channel = pipes
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets a Ctrl-C too, and decides what to do.
    threading.Thread(target=pipes.die_with_parent, daemon=True).start()


def run_job(job: bytes, notices_given: set[str], job_channel: Channel | None = None) -> bytes:
    """Run a pickled job, and return its pickled result.

    `notices_given` names the notices about compiling that this worker must not print, since another process has.
    """
    global channel
    channel = job_channel or channel
    kernels.notices_given |= notices_given
    try:
        work, arguments = pickle.loads(job)
    except Exception as error:
        raise InputError(f"A worker cannot load its job: {type(error).__name__}: {error}") from None
    try:
        return cloudpickle.dumps(work(*arguments))
    finally:
        sys.stdout.flush()


@contextlib.contextmanager
def forwarding_stop() -> Iterator[None]:
    """While this is open, the parent's request to stop reaches the job as a SIGTERM would."""
    done = threading.Event()

    def watch() -> None:
        while not stopping.requested():
            if channel.stop_wanted():
                _thread.interrupt_main(signal.SIGTERM)
                return
            if done.wait(POLL_SECONDS):
                return

    with stopping.listening(), stopping.holding():
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
