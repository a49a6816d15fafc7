"""Walk through every position of a small game, and refuse any other game quickly."""

import contextlib
import dataclasses
import functools
import statistics
from collections.abc import Iterator

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.scene import listed
from parlour_envs.core.table import PLAYING, derive_seed
from parlour_envs.engine.chance_enumerator import MOST_OUTCOMES, TooManyOutcomes, Unsolvable, chance_enumerator
from parlour_envs.trees.layers import Layer, first_layer, joined

MOST_POSITIONS = 200_000_000
MOST_STEPS = 1000
_GUESSES, _MOST_TRIES = 5, 60
_SAMPLE = 2000  # outcomes at each step, from which the size of the tree is judged
_SURVEY_TRIALS = 8


def tree_options(options: BaseOptions) -> BaseOptions:
    """The same rules, without the options that change neither the tree nor its payoffs."""
    return dataclasses.replace(options, on_illegal="forfeit", reward="outcome", render_mode=None)


def _deal_count(game: Game, options: BaseOptions) -> float:
    """Each guess is a hundred times too high less than once in a hundred."""
    return statistics.median(
        chance_enumerator(game).guess_deals(options, derive_seed(0, each)) for each in range(_GUESSES)
    )


def _lowered(options: BaseOptions, name: str) -> BaseOptions:
    """With this option as low as the others allow."""
    least = int(options.allowed()[name].low)
    for value in range(least, least + _MOST_TRIES):
        with contextlib.suppress(ValueError):
            return dataclasses.replace(options, **{name: value})  # type: ignore[arg-type]
    return options


def _shrinkers(game: Game, options: BaseOptions, dealing: bool) -> list[str]:
    """The options that make the deal smaller, or else any that could make the game shorter."""
    whole = [name for name, each in options.allowed().items() if each.kind is int]
    names = [name for name in whole if _lowered(options, name) != options]
    if not dealing:
        return names
    deals = _deal_count(game, options)
    names = [name for name in names if _deal_count(game, _lowered(options, name)) < deals / 2]
    return names if _deal_count(game, functools.reduce(_lowered, names * 2, options)) <= MOST_OUTCOMES else []


def too_large(game: Game, options: BaseOptions, cause: str, dealing: bool = False) -> Unsolvable:
    """The error for a game that is past a limit, with the options that would shrink it."""
    names = [
        name + f" (now {getattr(options, name)})" * (getattr(options, name) is not None)
        for name in _shrinkers(game, options, dealing)
    ]
    advice = f"Low values of {listed(names)} shrink it." if names else "No option shrinks it enough."
    return Unsolvable(f"{game.title} is too large to solve with these options: {cause}. {advice}")


def incomplete_history(game: Game, steps: int, of_moves: bool) -> Unsolvable:
    return Unsolvable(
        f"{game.title} cannot be solved, since its history is not complete: at step {steps}, a seat has had the same "
        f"events with different {'moves of its own' if of_moves else 'observations'}. Tell all that a seat sees and "
        f"does{'' if game.suits_matter else ', or set suits_matter=True'}."
    )


@contextlib.contextmanager
def _within_limits(game: Game, options: BaseOptions, dealing: bool) -> Iterator[None]:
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
    listing = chance_enumerator(game)
    if listing.unlisted_chance:
        raise listing.refusal(listing.unlisted_chance)
    with _within_limits(game, options, dealing=True):
        if _deal_count(game, options) > 100 * MOST_OUTCOMES:
            raise TooManyOutcomes(f"the limit of {MOST_OUTCOMES:,} outcomes")
        return first_layer(game, options, _SURVEY_TRIALS)


@functools.lru_cache(maxsize=256)
def survey(game: Game, options: BaseOptions, most: int = MOST_POSITIONS) -> int:
    """About how many positions there are, judged by following some at random. `Unsolvable` if that is over `most`."""
    layer, rng = _deals(game, options), np.random.default_rng(0)
    positions, scale = float(layer.tried), 1.0
    with _within_limits(game, options, dealing=False):
        while len(playing := rng.permutation(np.flatnonzero(layer.field("status") == PLAYING))):
            parts, taken, tried = [], 0, 0
            while taken < len(playing) and tried < _SAMPLE:
                some = playing[taken : 4 * taken + 1]
                for part in chance_enumerator(game).outcomes(
                    layer.nodes[some], trials=_SURVEY_TRIALS if tried < 50 else 0
                ):
                    parts.append(part._replace(parents=some[part.parents]))
                    tried += len(part.nodes)
                taken += len(some)
            layer = dataclasses.replace(layer.after(joined(parts)), before=None)
            scale *= len(playing) / taken
            positions += scale * tried
            _check_size(game, options, positions, layer.steps, most)
    return round(positions)


def walk(game: Game, options: BaseOptions) -> Iterator[Layer]:
    """Every position, each after those that led to it. Only the layers on the way to the latest are held."""
    survey(game, options)
    pending, positions = [iter([first_layer(game, options)])], 0
    with _within_limits(game, options, dealing=False):
        while pending:
            if (layer := next(pending[-1], None)) is None:
                pending.pop()
                continue
            positions += layer.tried
            _check_size(game, options, positions, layer.steps, MOST_POSITIONS)
            yield layer
            pending.append(layer.following())
