"""How a network reads a game's observation, worked out from its layout."""

import functools
from typing import NamedTuple

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.records import Floats, Ints

# Fields over these axes reach the network only through the items that they describe.
_LONG_AXES = {"card", "rank", "value", "space"}


class Wiring(NamedTuple):
    """Places in the flat observation, and action numbers. A game with no items has no rows for them."""

    summary: Ints  # [inputs]: what describes the table as a whole
    features: Ints  # [items, inputs]
    traits: Floats  # [items, traits]
    gates: Ints  # [items, fields]: an item is in play when all of these are above zero
    item_actions: Ints  # [items, actions]
    other_actions: Ints


@functools.cache
def wiring(game: Game) -> Wiring:
    layout, items = game.layout, game.layout.items
    shared = _LONG_AXES | ({"suit"} if items and items.axes == ("suit",) else set())
    summary = [np.arange(f.start, f.stop) for f in layout.fields.values() if not shared & set(f.axes)]

    def places(names: tuple[str, ...]) -> Ints:
        return np.hstack([np.array(layout.item_places(name), np.int64) for name in names])

    if items is None:
        features = gates = item_actions = np.zeros((0, 0), np.int64)
        traits = np.zeros((0, 0), np.float32)
    else:
        too_long = {"card"} - set(items.axes)
        features = places(tuple(name for name, f in layout.fields.items() if not too_long & set(f.axes)))
        gates = places(items.in_play)
        traits = np.array(items.traits, np.float32).reshape(len(features), -1)
        item_actions = np.arange(len(features))[:, None] + np.array(items.actions)
    others = np.setdiff1d(np.arange(game.actions), item_actions)
    return Wiring(np.concatenate(summary), features, traits, gates, item_actions, others)
