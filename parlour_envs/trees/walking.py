"""Visit every position of a small game, and quickly refuse a game that is too large."""

import contextlib
import dataclasses
import functools
import statistics
from collections.abc import Iterator

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, options_checks
from parlour_envs.core.records import Ints
from parlour_envs.core.scene import listed
from parlour_envs.core.table import PLAYING, derive_seed
from parlour_envs.engine.chance_enumerator import MOST_OUTCOMES, TooManyOutcomes, Unsolvable, chance_enumerator
from parlour_envs.errors import InputError
from parlour_envs.trees.layers import Layer, first_layer, join_outcomes

MOST_POSITIONS = 200_000_000
MOST_STEPS = 1000
_GUESSES = 5  # The number of deals is estimated this many times.
_MOST_TRIES = 60  # This many low values of an option are tried, to find one that the other options allow.
_SAMPLE_SIZE = 2000  # The size of the tree is estimated from about this many outcomes at each step.


def tree_options(options: BaseOptions) -> BaseOptions:
    """Return `options` with the default for each option that changes neither the tree nor its payoffs."""
    return dataclasses.replace(options, on_illegal="forfeit", reward="outcome", render_mode=None)


@functools.lru_cache(maxsize=256)
def _deal_count(game: Game, options: BaseOptions) -> float:
    """Estimate the number of deals. A single guess is 100 times too high less than 1% of the time."""
    enumerator = chance_enumerator(game)
    return statistics.median(enumerator.guess_deals(options, derive_seed(0, each)) for each in range(_GUESSES))


def _lowered(options: BaseOptions, name: str) -> BaseOptions:
    """Return `options` with the option `name` as low as the other options allow."""
    least = int(options.allowed()[name].low)
    for value in range(least, least + _MOST_TRIES):
        with contextlib.suppress(InputError), options_checks():
            return dataclasses.replace(options, **{name: value})  # type: ignore[arg-type]
    return options


def _options_that_shrink(game: Game, options: BaseOptions, dealing: bool) -> list[str]:
    """Return the options that can make the deal small enough. If not `dealing`, return all that can be lowered."""
    whole = [name for name, each in options.allowed().items() if each.kind is int]
    names = [name for name in whole if _lowered(options, name) != options]
    if not dealing:
        return names
    deals = _deal_count(game, options)
    names = [name for name in names if _deal_count(game, _lowered(options, name)) < deals / 2]
    smallest = options
    for name in names * 2:  # Lowering one option may allow an earlier option to go lower still.
        smallest = _lowered(smallest, name)
    return names if _deal_count(game, smallest) <= MOST_OUTCOMES else []


def too_large(game: Game, options: BaseOptions, cause: str, dealing: bool = False) -> Unsolvable:
    """Return the error for a game that passes a limit, which names the options that would make the game smaller."""
    names = []
    for name in _options_that_shrink(game, options, dealing):
        value = getattr(options, name)
        names.append(name if value is None else f"{name} (now {value})")
    advice = f"Lower values of {listed(names)} make the game smaller." if names else "No option makes it small enough."
    return Unsolvable(f"{game.title} is too large to solve with these options: {cause}. {advice}")


def incomplete_history(game: Game, steps: int, of_moves: bool) -> Unsolvable:
    """Return the error for a game whose events omit a seat's own moves (`of_moves`), or something that it sees."""
    difference = "has made different moves" if of_moves else "has different observations"
    alternative = "" if game.suits_matter else ", or set suits_matter=True"
    return Unsolvable(
        f"{game.title} cannot be solved, because its history is not complete. At step {steps}, a seat has seen the "
        f"same events in two games in which it {difference}. Use `tell` for everything that a seat sees and "
        f"does{alternative}."
    )


@contextlib.contextmanager
def _within_limits(game: Game, options: BaseOptions, dealing: bool) -> Iterator[None]:
    """Turn `TooManyOutcomes` into an `Unsolvable` that gives advice."""
    try:
        yield
    except TooManyOutcomes as limit:
        cause = f"{'its deal' if dealing else 'one of its steps'} passes {limit}"
        raise too_large(game, options, cause, dealing) from None


def _check_size(game: Game, options: BaseOptions, positions: float, steps: int, most: int) -> None:
    if steps > MOST_STEPS:
        raise too_large(game, options, f"it may never end, and can pass the limit of {MOST_STEPS:,} steps")
    if positions > most:
        raise too_large(game, options, f"it passes the limit of {most:,} positions by step {steps}")


def _deals(game: Game, options: BaseOptions) -> Layer:
    """Return the first layer, after checking that the game's chance can be listed and that its deals are few."""
    enumerator = chance_enumerator(game)
    if enumerator.unlisted_chance:
        raise enumerator.refusal(enumerator.unlisted_chance)
    with _within_limits(game, options, dealing=True):
        if _deal_count(game, options) > 100 * MOST_OUTCOMES:
            enumerator.guess_deals(options, 1)  # The error describes the latest guess, and the count may be cached.
            raise enumerator.too_many_outcomes()
        return first_layer(game, options)


def _sample_next_layer(layer: Layer, playing: Ints) -> tuple[Layer, int]:
    """Expand the first positions of `playing` until there are enough outcomes. Also return how many were expanded."""
    enumerator = chance_enumerator(layer.game)
    parts = []
    expanded = 0
    outcome_count = 0
    while expanded < len(playing) and outcome_count < _SAMPLE_SIZE:
        some = playing[expanded : 4 * expanded + 1]
        for part in enumerator.outcomes(layer.nodes[some]):
            parts.append(part._replace(parents=some[part.parents]))
            outcome_count += len(part.nodes)
        expanded += len(some)
    # A survey never looks back, so the earlier layers can be freed.
    return dataclasses.replace(layer.after(join_outcomes(parts)), before=None), expanded


@functools.lru_cache(maxsize=256)
def survey(game: Game, options: BaseOptions, most: int = MOST_POSITIONS) -> int:
    """Estimate the number of positions in a game's tree, by expanding a random sample at each step.

    Raises:
        Unsolvable: If the estimate is over `most`, or if the game's tree cannot be built.
    """
    layer = _deals(game, options)
    rng = np.random.default_rng(0)
    positions = float(layer.outcome_count)
    scale = 1.0  # Each position of the sample stands for this many positions of the tree.
    with _within_limits(game, options, dealing=False):
        while True:
            playing = rng.permutation(np.flatnonzero(layer.field("status") == PLAYING))
            if not len(playing):
                return round(positions)
            layer, expanded = _sample_next_layer(layer, playing)
            scale *= len(playing) / expanded
            positions += scale * layer.outcome_count
            _check_size(game, options, positions, layer.steps, most)


def walk(game: Game, options: BaseOptions) -> Iterator[Layer]:
    """Yield every position of a game's tree, in layers. A layer always comes after the layer of its parents.

    The walk is depth first, so it holds only the layers on the way to the latest layer.

    Raises:
        Unsolvable: If the tree is too large, or cannot be built.
    """
    survey(game, options)
    pending = [iter([first_layer(game, options)])]
    positions = 0
    with _within_limits(game, options, dealing=False):
        while pending:
            layer = next(pending[-1], None)
            if layer is None:
                pending.pop()
                continue
            positions += layer.outcome_count
            _check_size(game, options, positions, layer.steps, MOST_POSITIONS)
            yield layer
            pending.append(layer.children())
