"""How `check_game` reports a failure, and how it notices a rule that never returns."""

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from parlour_envs.compiler.compile_errors import is_authors_file
from parlour_envs.core.game import Game
from parlour_envs.core.scene import plural
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError

_MOVES_SHOWN = 300


class CheckFailure(AssertionError):
    """A game failed a check.

    Attributes:
        seed: The seed to pass to `env.reset`, to see the failure again.
        moves: The actions to play after that reset.
    """

    seed: int
    moves: list[Any]


class _Abandoned(BaseException):
    """Stops the thread of the checks, once nobody is waiting for it."""


class Watchdog:
    """Runs the checks, and fails if they make no progress for `patience` seconds.

    Compiled code cannot be interrupted, so the checks run in a thread that can be left behind.
    """

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._abandoned = False
        self._last_progress = time.monotonic()
        self._place = "at the start of the checks"

    def note_progress(self, place: str) -> None:
        """Restart the timer. `place` says where the checks have got to, in case the next rule never returns."""
        if self._abandoned:
            raise _Abandoned
        self._last_progress = time.monotonic()
        self._place = place

    def run(self, title: str, checks: Callable[[], None]) -> None:
        """Call `checks` on the game called `title`, and raise whatever they raise."""
        errors: list[BaseException] = []

        def run_checks() -> None:
            try:
                checks()
            except BaseException as error:
                errors.append(error)

        thread = threading.Thread(target=run_checks, daemon=True)
        self._last_progress = time.monotonic()
        thread.start()
        try:
            while thread.is_alive():
                thread.join(0.1)
                if thread.is_alive() and time.monotonic() > self._last_progress + self.patience:
                    raise AssertionError(
                        f"{title} failed a check.\n"
                        f"A rule has not returned after {self.patience:g} seconds. Look for a loop that never ends. "
                        "The rule will keep one core busy until Python exits.\n"
                        f"This happened {self._place}."
                    )
        finally:
            self._abandoned = True
        if errors:
            raise errors[0]


@dataclass(frozen=True)
class Trial:
    """The checks on one game under one set of options.

    Attributes:
        game: The game, with bounds checks on.
        options: The options that differ from the defaults.
        first_seed: The seed of the first deal. Each further deal takes the next seed.
        deals: The number of games to play.
        steps: The number of steps, at the start of each game, that get the slower checks.
        watchdog: The watchdog to which progress is reported.
    """

    game: Game
    options: dict[str, Any]
    first_seed: int
    deals: int
    steps: int
    watchdog: Watchdog

    @property
    def options_in_words(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options.items()) or "the default options"

    def interpreted(self) -> "Trial":
        """Return the same trial, with a copy of the game whose rules run as plain Python."""
        game = replace(self.game)
        drivers(game).interpreted = True
        return replace(self, game=game)

    def note_progress(self, seeds: Sequence[int], moves: int) -> None:
        """Tell the watchdog that the games with these `seeds` have each had this many `moves`."""
        which = f"seed {seeds[0]}" if len(seeds) == 1 else f"one of the seeds {seeds[0]} to {seeds[-1]}"
        self.watchdog.note_progress(f"with {self.options_in_words} and {which}, after {plural(moves, 'move')}")

    def fail(self, problem: str, seed: int, moves: list[Any]) -> NoReturn:
        """Raise a `CheckFailure` that states the `problem`, and how to reach it again."""
        steps = f"make the game with {self.options_in_words}, and call reset(seed={seed})."
        if moves:
            steps += f" Then play the actions {moves[:_MOVES_SHOWN]}"
            steps += f" and {len(moves) - _MOVES_SHOWN:,} more." if len(moves) > _MOVES_SHOWN else "."
        error = CheckFailure(f"{self.game.title} failed a check.\n{problem}\nTo reach this position, {steps}")
        error.seed = seed
        error.moves = moves
        raise error


def describe_error(error: Exception, repeat: Callable[[], Any] | None = None) -> str:
    """Describe an exception that was raised while the game was being played, as the problem of a failure.

    Compiled code leaves no traceback. So `repeat`, if it is given, should meet the same error with the rules running as
    plain Python.
    """
    place = _place_in_game(error)
    if not place and repeat:
        try:
            with np.errstate(all="ignore"):  # Compiled code gives no warnings either.
                repeat()
        except Exception as again:
            place = _place_in_game(again)
    if isinstance(error, InputError):
        return f"{error} The error was raised{place}." if place else str(error)
    if isinstance(error, IndexError):
        return f"An index is out of bounds{place or ' in one of the rules'} ({error})."
    return f"The game raised {type(error).__name__}{place}: {error}".rstrip(": .") + "."


def _place_in_game(error: BaseException) -> str:
    """Return the innermost line of the game's own code that the error, or the error's cause, passed through."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_authors_file(frame.f_code.co_filename):
            return f" at line {line} of {frame.f_code.co_filename}"
    return _place_in_game(error.__cause__) if error.__cause__ else ""
