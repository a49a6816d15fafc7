"""The rules of the games that a run trains on: a mix of table sizes and of other options."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import generator
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, BaseOptions, as_json_value, brief, unknown
from parlour_envs.core.records import Floats, Ints
from parlour_envs.errors import InputError

MOST_MIXED = 1024  # sets of rules in one mix
_MEMORY = 0.9  # the share of a measured spread that carries over to the next rollout


def checked_variations(game: Game, vary: Mapping[str, Any]) -> dict[str, list[Any]]:
    """A config's `vary` table, which lists values for some of the game's own options."""
    known = {name: each for name, each in game.options.allowed().items() if name not in COMMON_OPTIONS}
    del known["num_players"]
    for name, values in vary.items():
        if name == "num_players":
            raise InputError("Table sizes are mixed by the setting `players`, not in vary.")
        if name not in known:
            raise InputError(unknown("option to vary", name, known))
        if not isinstance(values, list | tuple) or not 0 < len(values) <= MOST_MIXED:
            raise InputError(f"In vary, {name} must list from 1 to {MOST_MIXED:,} values, not {brief(values)}.")
    return {name: [as_json_value(known[name].check(name, each)) for each in values] for name, values in vary.items()}


def mixed_rules(
    game: Game, fixed: Mapping[str, Any], players: Sequence[int], vary: Mapping[str, list[Any]], tables: int
) -> list[BaseOptions]:
    """Each value comes as often as it is listed, whatever the other options are. Tables take the rules in turn."""
    count = min(tables, MOST_MIXED) if vary else len(players) or 1
    columns = {"num_players": [players[place % len(players)] for place in range(count)]} if players else {}
    for name, values in vary.items():
        columns[name] = [values[place % len(values)] for place in generator("mix", name).permutation(count)]
    mix, refusals = [], []
    for place in range(count):
        options = {**fixed, **{name: values[place] for name, values in columns.items()}}
        try:
            mix.append(game.configure(options))
        except ValueError as refusal:  # a rule may suit only some player counts
            if options.get("num_players", game.player_counts[0]) not in game.player_counts:
                raise
            refusals.append(refusal)
    if not mix:
        raise refusals[0]
    return mix


class AdvantageScaler:
    """Shrinks the advantages under rules with high stakes, whose luck would drown out all that the others teach.

    The values stay in the game's own units: they only move more slowly there.
    """

    def __init__(self, mix: Sequence[BaseOptions], varied: Collection[str], tables: int) -> None:
        keys = [repr([getattr(rules, name) for name in varied]) for rules in mix]
        self._groups = np.resize(np.unique(keys, return_inverse=True)[1], tables)
        self._usual = np.bincount(self._groups).argmax()
        self._sums = np.full((2, self._groups.max() + 1), 1e-12)  # of squared advantages, and of decisions

    def levelled(self, tables: Ints, advantages: Floats) -> Floats:
        groups, count = self._groups[tables], self._sums.shape[1]
        self._sums *= _MEMORY
        self._sums += [np.bincount(groups, np.square(advantages), count), np.bincount(groups, minlength=count)]
        spreads = np.sqrt((self._sums[0] + 1e-12) / (self._sums[1] + 1e-12))
        return (advantages * np.minimum(1, spreads[self._usual] / spreads)[groups]).astype(np.float32)
