"""The rules of the games that a run trains on, which may mix numbers of players and values of other options."""

from collections.abc import Mapping, Sequence
from typing import Any

from parlour_agents.evaluation.duplicate import labelled_rng
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, BaseOptions, as_json_value, brief, unknown
from parlour_envs.errors import InputError

MOST_MIXED = 1024  # The limit on the sets of rules in one mix.


def checked_variations(game: Game, vary: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Check a config's `vary` table, which lists values for some of the game's own options."""
    known = {name: allowed for name, allowed in game.options.allowed().items() if name not in COMMON_OPTIONS}
    del known["num_players"]
    checked = {}
    for name, values in vary.items():
        if name == "num_players":
            raise InputError("To mix numbers of players, use the setting `players`, and not vary.")
        if name not in known:
            raise InputError(unknown("option to vary", name, known))
        if not isinstance(values, list | tuple) or not 0 < len(values) <= MOST_MIXED:
            raise InputError(f"In vary, {name} must list from 1 to {MOST_MIXED:,} values, not {brief(values)}.")
        checked[name] = [as_json_value(known[name].check(name, value)) for value in values]
    return checked


def mixed_rules(
    game: Game, fixed: Mapping[str, Any], players: Sequence[int], vary: Mapping[str, list[Any]], num_envs: int
) -> list[BaseOptions]:
    """Return the sets of rules that the games of a batch take in turn.

    Each value comes as often as it is listed, independently of the other options. A combination that the game refuses
    is left out, since a rule may suit only some numbers of players.
    """
    count = min(num_envs, MOST_MIXED) if vary else max(1, len(players))
    combinations = [dict(fixed) for _ in range(count)]
    if players:
        for index, options in enumerate(combinations):
            options["num_players"] = players[index % len(players)]
    for name, values in vary.items():
        shuffled = labelled_rng("mix", name).permutation(count)
        for index, options in zip(shuffled, combinations, strict=True):
            options[name] = values[index % len(values)]

    mix = []
    refusals = []
    for options in combinations:
        try:
            mix.append(game.configure(options))
        except ValueError as refusal:  # The check of a user's own game may raise a plain ValueError.
            if "num_players" in options and options["num_players"] not in game.player_counts:
                raise
            refusals.append(refusal)
    if not mix:
        raise refusals[0]
    return mix
