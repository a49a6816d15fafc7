"""`check_game`: what must hold in every game."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from parlour_envs.compiler.kernels import bounds_checks_are_disabled
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, Allowed
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.event_recorder import event_recorder
from parlour_envs.envs.table_env import TableEnv
from parlour_envs.history.event_arrays import kernels as history_kernels
from parlour_envs.registry import find_game
from parlour_envs.testing.in_bulk import Evidence, check_in_bulk, seeds_matter
from parlour_envs.testing.one_table import check_one_table
from parlour_envs.testing.trial import Trial, Watchdog

__all__ = ["Report", "Unchecked", "check_game"]


class Unchecked(UserWarning):
    """A game passed, but something about it could not be checked."""


@dataclass(frozen=True)
class Report:
    """A game passed under each of `setups`. `unchecked` says what could not be checked, and why."""

    game: Game
    setups: list[dict[str, Any]]
    unchecked: list[str]

    def __str__(self) -> str:
        passed = f"{self.game.title} passed, under {len(self.setups)} sets of options."
        return "\n".join([passed, *(f"Not checked: {each}." for each in self.unchecked)])


def _setups(game: Game, extra: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The defaults, every size of table, each switch and choice, and the caller's own."""
    changes: list[dict[str, Any]] = [{"num_players": players} for players in game.player_counts]
    for name, allowed in game.options.allowed().items():
        if name not in COMMON_OPTIONS:
            changes += [{name: value} for value in ((True, False) if allowed.kind is bool else allowed.choices)]
    found = {repr(game.configure(each)): dict(each) for each in [{}, {"reward": "score"}, *extra]}
    for change in changes:
        with contextlib.suppress(ValueError):  # it may need another option to go with it
            found.setdefault(repr(game.configure(change)), change)
    return list(found.values())


def check_game(
    game: str | Game,
    options: Iterable[Mapping[str, Any]] = (),
    *,
    invariant: Callable[[TableEnv], Any] | None = None,
    chance: bool | None = None,
    deals: int = 64,
    steps: int = 120,
    patience: float = 30,
) -> Report:
    """Play a game many times with bounds checks on, and raise `AssertionError` with the seed and moves of any fault.

    It tries every size of table, each switch and choice, and each dict in `options`. Under each it plays `deals`
    games to their end, and looks closely at their first `steps`. `invariant(env)` may assert more of each position.
    `chance=False` says that the game is meant to be the same for every seed. A rule that has not returned after
    `patience` seconds is a fault. What could not be checked is in the report, and is also a warning.
    """
    given = find_game(game)
    deals, steps = Allowed("", int, 2, 100_000).check("deals", deals), Allowed("", int, 1, 10**6).check("steps", steps)
    watchdog = Watchdog(Allowed("", float, 0.1, 10**6).check("patience", patience))
    setups = _setups(given, [options] if isinstance(options, Mapping) else options)
    checked = dataclasses.replace(given, bounds_checks=True, **drivers(given).rules._asdict())
    drivers(checked).compile_all("play_out", "random_actions")  # now, so that it is not taken for a rule that hangs
    _ = event_recorder(checked).kernel, history_kernels()
    trials = [Trial(checked, each, 1000 * number, deals, steps, watchdog) for number, each in enumerate(setups)]
    unchecked = []
    if bounds_checks_are_disabled():
        unchecked.append("indices, since NUMBA_BOUNDSCHECK=0 turns bounds checks off")

    def check_all() -> None:
        evidence: list[Evidence] = [check_in_bulk(trial) for trial in trials]
        if chance is not False and not any(map(seeds_matter, trials)):
            if chance or any(each.has_cards or each.used_generator or each.secrets_moved for each in evidence):
                trials[0].fail(
                    "it ignores its seed: every seed gives the same game. Draw all chance from the table's generator. "
                    "If the game has none, pass chance=False or --no-chance",
                    trials[0].first_seed,
                    [],
                )
            unchecked.append("the use of the seed, since every seed gives the same game")
        for trial in trials:
            check_one_table(trial, invariant)
        if not checked.resample:
            unchecked.append("leaks of hidden cards, since the game has no `resample`")
        elif still := [trial.rules for trial, each in zip(trials, evidence, strict=True) if not each.secrets_moved]:
            where = "" if len(still) == len(trials) else " with " + " or ".join(still)
            unchecked.append(f"leaks of hidden cards{where}, since `resample` never changed anything")

    watchdog.run(check_all)
    for each in unchecked:
        warnings.warn(f"{given.title} passed, but this was not checked: {each}.", Unchecked, stacklevel=2)
    return Report(given, setups, unchecked)
