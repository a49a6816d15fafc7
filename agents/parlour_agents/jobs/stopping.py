"""Treat Ctrl-C and SIGTERM as a request to stop, for work that must be saved first.

Inside `listening()`, either signal raises `KeyboardInterrupt`. Inside `holding()` as well, the first signal raises
nothing: the work checks `requested()` at a safe point, saves, and stops. A later signal still interrupts at once.
"""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

# One request can arrive several times: from the terminal, from a parent, and from a wrapper such as `timeout`.
# Signals that come this soon after the first are taken to be the same request.
_REPEAT_SECONDS = 2


class _State:
    requested_at: float | None = None
    listening = False
    holding = False


def _on_signal(*_: Any) -> None:
    if _State.requested_at is None:
        _State.requested_at = time.monotonic()
        if not _State.holding:
            raise KeyboardInterrupt
    elif time.monotonic() > _State.requested_at + _REPEAT_SECONDS:
        raise KeyboardInterrupt


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def requested() -> bool:
    """Whether a request to stop has arrived since `listening` began."""
    return _State.requested_at is not None


@contextlib.contextmanager
def handling(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    """Use this handler for these signals, and restore the old handlers afterwards.

    Only the main thread can set a handler, so in any other thread this does nothing.
    """
    with contextlib.ExitStack() as undo:
        if _in_main_thread():
            for number in numbers:
                previous = signal.signal(number, handler)  # This is None if the handler was not set from Python.
                undo.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


@contextlib.contextmanager
def listening() -> Iterator[None]:
    """Raise `KeyboardInterrupt` for either signal, but not again for a repeat of the same request."""
    if _State.listening or not _in_main_thread():
        yield
        return
    _State.listening = True
    try:
        with handling(_on_signal, signal.SIGINT, signal.SIGTERM):
            yield
    finally:
        _State.listening = False
        _State.requested_at = None


@contextlib.contextmanager
def holding(held: bool = True) -> Iterator[None]:
    """Let the first request raise nothing, so that only `requested` reports it. `holding(False)` suspends that."""
    if not _in_main_thread():
        yield
        return
    before = _State.holding
    _State.holding = held
    try:
        yield
    finally:
        _State.holding = before
