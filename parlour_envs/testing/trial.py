"""One set of options on trial, and how its faults are told."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from parlour_envs.core.game import Game

_MOVES_SHOWN = 300


class Fault(AssertionError):
    """`seed` is for `env.reset`, and `moves` are the actions to step it with."""

    seed: int
    moves: list[Any]


class _Abandoned(BaseException):
    pass


class Watchdog:
    """Compiled code cannot be interrupted, so the checks run in a thread that can be left behind."""

    def __init__(self, patience: float) -> None:
        self.patience, self._abandoned = patience, False
        self._last, self._where = time.monotonic(), "The game"

    def beat(self, where: str) -> None:
        if self._abandoned:
            raise _Abandoned
        self._last, self._where = time.monotonic(), where

    def run(self, checks: Callable[[], None]) -> None:
        raised: list[BaseException] = []

        def guarded() -> None:
            try:
                checks()
            except BaseException as error:
                raised.append(error)

        thread, self._last = threading.Thread(target=guarded, daemon=True), time.monotonic()
        thread.start()
        try:
            while thread.is_alive():
                thread.join(0.1)
                if thread.is_alive() and time.monotonic() > self._last + self.patience:
                    raise AssertionError(
                        f"{self._where}: it never ends, since a rule has not returned after {self.patience:g} "
                        "seconds. That rule will keep a core busy until Python exits."
                    )
        finally:
            self._abandoned = True
        if raised:
            raise raised[0]


@dataclass(frozen=True)
class Trial:
    game: Game
    options: dict[str, Any]
    first_seed: int
    deals: int
    steps: int
    watchdog: Watchdog

    @property
    def rules(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options.items()) or "default options"

    def beat(self, seeds: Sequence[int], step: int) -> None:
        which = f"seed {seeds[0]}" if len(seeds) == 1 else f"one of the seeds {seeds[0]} to {seeds[-1]}"
        self.watchdog.beat(f"{self.game.title} fails with {self.rules}, {which}, after {step} moves")

    def fail(self, fault: str, seed: int, moves: list[Any]) -> NoReturn:
        more = f" and {len(moves) - _MOVES_SHOWN:,} more" if len(moves) > _MOVES_SHOWN else ""
        error = Fault(
            f"{self.game.title} fails: {fault}.\nWith {self.rules}, seed {seed}, moves {moves[:_MOVES_SHOWN]}{more}."
        )
        error.seed, error.moves = seed, moves
        raise error


def raised(error: Exception) -> str:
    """An exception from a game's own code, as a fault."""
    if isinstance(error, IndexError):
        return f"an index is out of bounds ({error}). NUMBA_DISABLE_JIT=1 shows where"
    return f"it raises {type(error).__name__}: {error}".rstrip(".")
