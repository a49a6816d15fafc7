"""The side of a job that runs in a worker, and its line to the process that sent it."""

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


class Line:
    """To the process that sent the job. This one, for a job that is done where it was made, carries nothing."""

    def stop_wanted(self) -> bool:
        return False

    def post(self, message: Any) -> None:
        pass


line = Line()


class PipeLine(Line):
    """Nothing is ever written to these pipes. The parent closes `stop` to ask for one, and its death closes both."""

    def __init__(self, stop: Any, alive: Any) -> None:
        self.stop, self.alive = stop, alive

    def stop_wanted(self) -> bool:
        try:
            return self.stop.poll()
        except OSError:
            return True

    def die_with_parent(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            self.alive.recv_bytes()
        os._exit(1)


def start_local(pipes: PipeLine) -> None:
    global line
    line = pipes
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and decides
    threading.Thread(target=pipes.die_with_parent, daemon=True).start()


def do(job: bytes, notices_given: set[str], own_line: Line | None = None) -> bytes:
    global line
    line = own_line or line
    kernels.said |= notices_given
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
    """In here, a wish from the job's sender that it stop arrives as SIGTERM would."""
    done = threading.Event()

    def watch() -> None:
        while not stopping.requested():
            if line.stop_wanted():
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
