"""What lies behind one of OpenSpiel's states. A position never changes, so copies of a state share it."""

import functools
from typing import Any, Self

import numpy as np

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.core.scene import player
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.chance_enumerator import Unsolvable, chance_enumerator
from parlour_envs.history.sentences import as_line
from parlour_envs.text import descriptions
from parlour_envs.trees.layers import Layer, joined, views_of


class Position:
    """In a game that is too large to solve. A shuffled stack in it has no order yet, so it holds no cards to come."""

    def __init__(self, game: Game, node: Ints) -> None:
        self.game, self.node = game, node

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @functools.cached_property
    def tables(self) -> Tables:
        return chance_enumerator(self.game).tables(self.node)

    @functools.cached_property
    def payoffs(self) -> list[float] | None:
        """None until the game is over."""
        table = self.tables[0]
        return None if table["status"] == PLAYING else table["payoffs"][: table["players"]].tolist()

    @functools.cached_property
    def movers(self) -> list[int]:
        table = self.tables[0]
        return list(range(table["players"])) if self.game.simultaneous else [int(table["turn"])]

    def view(self, seat: int) -> tuple[Floats, Bytes]:
        """One row of observations, and one of masks."""
        return views_of(self.game, self.tables, np.array([seat]))

    def legal(self, seat: int) -> list[int]:
        return descriptions.legal_actions(self.game, self.tables[0], seat)

    def information_state(self, seat: int) -> str:
        raise Unsolvable(f"{self.game.title} has no information states here, since it cannot be solved.")


class Spot(Position):
    """In a small game's tree."""

    def __init__(self, layer: Layer, index: int, before: "Spot | None") -> None:
        super().__init__(layer.game, layer.nodes[index : index + 1])
        self.layer, self.index, self.before, self._told = layer, index, before, dict[int, str]()

    def line(self) -> list["Spot"]:
        """From the deal to here."""
        spots = [self]
        while before := spots[-1].before:
            spots.append(before)
        return spots[::-1]

    def information_state(self, seat: int) -> str:
        if seat not in self._told:
            past = player(seat)
            for spot in self.line():
                if seat not in spot._told:
                    rows = spot.layer.told[slice(*spot.layer.told_spans[spot.index])].tolist()
                    spot._told[seat] = "\n".join([past, *filter(None, (as_line(self.game, row, seat) for row in rows))])
                past = spot._told[seat]
        return self._told[seat]

    def following(self, actions: tuple[int, ...]) -> Layer:
        outcomes = joined(chance_enumerator(self.game).outcomes(self.node, actions=actions))
        return self.layer.after(outcomes._replace(parents=outcomes.parents + self.index))
