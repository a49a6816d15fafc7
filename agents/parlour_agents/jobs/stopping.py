"""Ctrl-C and SIGTERM as a request to stop, for work that must first be saved."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

_ECHO_SECONDS = 2  # one request can arrive several times: from the terminal, a parent, and a wrapper such as `timeout`


class _State:
    asked_at: float | None = None
    listening = False
    holding = False


def _on_signal(*_: Any) -> None:
    if _State.asked_at is None:
        _State.asked_at = time.monotonic()
        if not _State.holding:
            raise KeyboardInterrupt
    elif time.monotonic() > _State.asked_at + _ECHO_SECONDS:
        raise KeyboardInterrupt


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def requested() -> bool:
    return _State.asked_at is not None


@contextlib.contextmanager
def handling(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    """Handle these signals for a while. Only the main thread can."""
    with contextlib.ExitStack() as undo:
        for number in numbers if _in_main_thread() else ():
            undo.callback(signal.signal, number, signal.signal(number, handler) or signal.SIG_DFL)
        yield


@contextlib.contextmanager
def listening() -> Iterator[None]:
    """In here either signal raises `KeyboardInterrupt`, once. Someone who insists later is heard again."""
    if _State.listening or not _in_main_thread():
        yield
        return
    _State.listening = True
    try:
        with handling(_on_signal, signal.SIGINT, signal.SIGTERM):
            yield
    finally:
        _State.listening, _State.asked_at = False, None


@contextlib.contextmanager
def holding(held: bool = True) -> Iterator[None]:
    """In here the first request raises nothing, and is left for `requested` to tell."""
    before, _State.holding = _State.holding, held if _in_main_thread() else _State.holding
    try:
        yield
    finally:
        if _in_main_thread():
            _State.holding = before
