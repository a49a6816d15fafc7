"""`check_game`, which tests a new game for the mistakes that its author is most likely to make."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from parlour_envs.compiler.kernels import bounds_checks_are_disabled
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, Allowed, brief
from parlour_envs.core.scene import plural
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.event_recorder import event_recorder
from parlour_envs.envs.table_env import TableEnv
from parlour_envs.errors import InputError
from parlour_envs.history.event_arrays import kernels as history_kernels
from parlour_envs.registry import find_game
from parlour_envs.testing.afterstate_checks import compiled_views
from parlour_envs.testing.batch_checks import check_batch, seeds_matter
from parlour_envs.testing.env_checks import check_env
from parlour_envs.testing.reporting import Trial, Watchdog

__all__ = ["Report", "Unchecked", "check_game"]

_IGNORES_SEED = (
    "The game ignores its seed: every seed gives the same game. Draw all chance from the table, with functions such "
    "as `shuffle_pack` and `random_below`. If the game is meant to have no chance, pass chance=False to `check_game`, "
    "or --no-chance to `parlour check`."
)


class Unchecked(UserWarning):
    """A game passed `check_game`, but one of the checks could not be made."""


@dataclass(frozen=True)
class Report:
    """What `check_game` returns for a game that passed. Print the report for a summary.

    Attributes:
        game: The game.
        setups: Each set of options with which the game was played, as a dict of the options that were given.
        unchecked: Each thing that could not be checked, with the reason.
    """

    game: Game
    setups: list[dict[str, Any]]
    unchecked: list[str]

    def __str__(self) -> str:
        passed = f"{self.game.title} passed, with {plural(len(self.setups), 'set')} of options."
        return "\n".join([passed, *(f"Not checked: {each}." for each in self.unchecked)])


def _setups(game: Game, extra: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the sets of options to try: the defaults, the `extra` sets, and each change of one option."""
    distinct = {repr(game.configure(each)): dict(each) for each in [{}, {"reward": "score"}, *extra]}
    changes: list[dict[str, Any]] = [{"num_players": players} for players in game.player_counts]
    for name, allowed in game.options.allowed().items():
        if name not in COMMON_OPTIONS:
            values = (True, False) if allowed.kind is bool else allowed.choices
            changes += [{name: value} for value in values]
    for change in changes:
        with contextlib.suppress(InputError):  # The change may be allowed only together with another option.
            distinct.setdefault(repr(game.configure(change)), change)
    return list(distinct.values())


def _with_bounds_checks(game: Game) -> Game:
    """Return a copy of `game` that checks its indices, with its kernels compiled."""
    checked = dataclasses.replace(game, bounds_checks=True, **drivers(game).rules._asdict())
    # Compile before the watchdog starts, so that a slow compile is not mistaken for a rule that never returns.
    drivers(checked).compile_all("play_out", "random_actions")
    _ = event_recorder(checked).kernel
    history_kernels()
    if checked.afterstate:
        compiled_views(checked)
    return checked


def _run_trials(trials: list[Trial], invariant: Callable[[TableEnv], Any] | None, chance: bool | None) -> list[str]:
    """Make every check, and return a description of each check that could not be made."""
    unchecked = []
    if bounds_checks_are_disabled():
        unchecked.append("whether indices stay in bounds, because NUMBA_BOUNDSCHECK=0 turns those checks off")

    signs = [check_batch(trial) for trial in trials]
    if chance is not False and not any(map(seeds_matter, trials)):
        if chance or any(each.any() for each in signs):
            trials[0].fail(_IGNORES_SEED, trials[0].first_seed, [])
        unchecked.append("whether the game uses its seed correctly, because every seed gives the same game")
    for trial in trials:
        check_env(trial, invariant)

    leaks = "whether a seat can see hidden cards"
    never_changed = [trial for trial, each in zip(trials, signs, strict=True) if not each.resample_changed_table]
    if not trials[0].game.resample:
        unchecked.append(f"{leaks}, because the game has no `resample` with which to deal them again")
    elif never_changed:
        if len(never_changed) < len(trials):
            leaks += " with " + " or ".join(trial.options_in_words for trial in never_changed)
        unchecked.append(f"{leaks}, because `resample` never changed the table")
    return unchecked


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
    """Test a game by playing it many times, with bounds checks on. Run this before you train on a new game.

    The game is played with its default options, with every number of players, and with each value of each option that
    is a boolean or a choice. A check that cannot be made is listed in the report, and gives an `Unchecked` warning.

    Args:
        game: The game, or its name.
        options: Further sets of options to try, each as a dict.
        invariant: A check of your own. It is called with the env at each position, and should `assert` what it needs.
        chance: Pass False if the game is meant to be the same for every seed, or True if it must not be. By default,
            the game must depend on its seed if it has cards, uses the table's generator, or has something to resample.
        deals: The number of games that are played to the end with each set of options.
        steps: The number of steps, at the start of each game, that also get the slower checks.
        patience: The number of seconds after which a rule that has not returned counts as a failure.

    Returns:
        A report of what was tried, and of what could not be checked.

    Raises:
        AssertionError: If the game fails a check. The message gives the problem, and the options, seed and moves that
            lead to it. Unless a rule never returned, the error also has the attributes `seed` and `moves`.
        InputError: If an argument is not valid, or if a rule cannot be compiled.
    """
    found = find_game(game)
    deals = Allowed("", int, 2, 100_000).check("deals", deals)
    steps = Allowed("", int, 1, 10**6).check("steps", steps)
    watchdog = Watchdog(Allowed("", float, 0.1, 10**6).check("patience", patience))
    if isinstance(options, str) or not isinstance(options, Iterable):
        raise InputError(f"options must be a list of dicts of options, not {brief(options)}.")
    if invariant is not None and not callable(invariant):
        raise InputError(f"invariant must be a function that takes an env, not {brief(invariant)}.")

    setups = _setups(found, [options] if isinstance(options, Mapping) else options)
    checked = _with_bounds_checks(found)
    trials = [Trial(checked, each, 1000 * number, deals, steps, watchdog) for number, each in enumerate(setups)]
    unchecked: list[str] = []
    watchdog.run(found.title, lambda: unchecked.extend(_run_trials(trials, invariant, chance)))
    for each in unchecked:
        warnings.warn(f"{found.title} passed, but Parlour could not check {each}.", Unchecked, stacklevel=2)
    return Report(found, setups, unchecked)
