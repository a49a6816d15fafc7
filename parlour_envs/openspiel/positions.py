"""The positions behind OpenSpiel's states. A position never changes, so the copies of a state can share it."""

import functools
from typing import Any, NamedTuple, Self

import numpy as np

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.core.scene import player
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.chance_enumerator import chance_enumerator
from parlour_envs.engine.worlds import Worlds
from parlour_envs.history.sentences import as_line
from parlour_envs.text import descriptions
from parlour_envs.trees.layers import Layer, join_outcomes, views_of


class Position:
    """A position of any game. Its shuffled stacks have no order yet, so it cannot reveal the cards to come."""

    def __init__(self, game: Game, node: Ints) -> None:
        self.game = game
        self.node = node

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @functools.cached_property
    def tables(self) -> Tables:
        """The position as an array of one table."""
        return chance_enumerator(self.game).tables(self.node)

    @functools.cached_property
    def payoffs(self) -> list[float] | None:
        """Each seat's payoff, or None if the game is not over."""
        table = self.tables[0]
        return None if table["status"] == PLAYING else table["payoffs"][: table["players"]].tolist()

    @functools.cached_property
    def movers(self) -> list[int]:
        """The seats that must move."""
        table = self.tables[0]
        return list(range(table["players"])) if self.game.simultaneous else [int(table["turn"])]

    def view(self, seat: int) -> tuple[Floats, Bytes]:
        """Return the seat's observation and mask, each as an array of one row."""
        return views_of(self.game, self.tables, np.array([seat]))

    def legal(self, seat: int) -> list[int]:
        return descriptions.legal_actions(self.game, self.tables[0], seat)


def _lines(game: Game, events: Ints, seat: int) -> list[str]:
    """Return a line of text for each of these events that the seat saw."""
    lines = [as_line(game, row, seat) for row in events.tolist()]
    return [line for line in lines if line]


class Imagined(NamedTuple):
    """The start of an imagined game: a resampled `world`, and the information state of the seat that imagines it."""

    world: Position
    seat: int
    information_state: str

    def known_to(self, seat: int) -> str:
        """Return a seat's information state. The other seats have no past in the world, so they know what they see."""
        if seat == self.seat:
            return self.information_state
        seen = descriptions.plain_view(self.world.game, self.world.view(seat)[0][0])
        return "\n".join([player(seat), *seen, f"legal actions: {self.world.legal(seat)}"])


class SampledPosition(Position):
    """A position of a game that samples its chance.

    Attributes:
        steps: The events of each step since the deal, or since the world was imagined.
        imagined: How an imagined game started, or None if the game was dealt.
    """

    def __init__(self, game: Game, node: Ints, steps: tuple[Ints, ...], imagined: Imagined | None) -> None:
        super().__init__(game, node)
        self.steps = steps
        self.imagined = imagined
        self._information_states: dict[int, str] = {}

    def information_state(self, seat: int) -> str:
        """Return the seat's name, and then one line for each event that the seat has seen."""
        if seat not in self._information_states:
            start = self.imagined.known_to(seat) if self.imagined else player(seat)
            lines = [line for events in self.steps for line in _lines(self.game, events, seat)]
            self._information_states[seat] = "\n".join([start, *lines])
        return self._information_states[seat]

    def resampled(self, seat: int, seed: int) -> "SampledPosition":
        """Return a position that is made from what the seat knows, and from `seed`."""
        node = chance_enumerator(self.game).nodes(Worlds(self.game, self.tables, seat).draw([seed]))
        imagined = Imagined(Position(self.game, node), seat, self.information_state(seat))
        return SampledPosition(self.game, node, (), imagined)


class TreePosition(Position):
    """A position in the tree of a small game. It knows its ancestors, so it has information states."""

    def __init__(self, layer: Layer, index: int, before: "TreePosition | None") -> None:
        super().__init__(layer.game, layer.nodes[index : index + 1])
        self.layer = layer
        self.index = index
        self.before = before
        self._information_states: dict[int, str] = {}

    def ancestry(self) -> list["TreePosition"]:
        """Return the positions from the deal to this position."""
        positions = [self]
        while positions[-1].before is not None:
            positions.append(positions[-1].before)
        return positions[::-1]

    def information_state(self, seat: int) -> str:
        """Return the seat's name, and then one line for each event that the seat has seen."""
        if seat not in self._information_states:
            past = player(seat)
            for position in self.ancestry():
                if seat not in position._information_states:
                    position._information_states[seat] = "\n".join([past, *position._last_events(seat)])
                past = position._information_states[seat]
        return self._information_states[seat]

    def _last_events(self, seat: int) -> list[str]:
        """Return a line of text for each event of the last step that the seat saw."""
        start, stop = self.layer.event_spans[self.index]
        return _lines(self.game, self.layer.events[start:stop], seat)

    def children(self, actions: tuple[int, ...]) -> Layer:
        """Return the layer of all the positions that can follow these `actions`."""
        outcomes = join_outcomes(chance_enumerator(self.game).outcomes(self.node, actions=actions))
        return self.layer.after(outcomes._replace(parents=outcomes.parents + self.index))
