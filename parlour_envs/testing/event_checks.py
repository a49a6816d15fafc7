"""The checks on a game's events, which must tell each seat everything that it knows, and nothing more.

A history is *complete* if two games with the same history always give the seat the same observation and mask. It is
*secret* if it does not depend on anything that `resample` treats as hidden. Histories are compared by their hashes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.layout import Field
from parlour_envs.core.packs import members
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints, as_vectors
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import observe_seats
from parlour_envs.engine.event_recorder import PlayedGames, event_recorder, moves_dtype
from parlour_envs.engine.worlds import Worlds
from parlour_envs.history.event_arrays import add_to_digests

_LEAK = (
    "An event gives away something hidden: a seat's history depends on something that `resample` deals again. "
    "Declare the event as `private`, or the detail as `secret`. If the seat is meant to see the event, and `resample` "
    "is allowed to forget it, declare the event as `fleeting`."
)
_MISSING = (
    "An event is missing. Two games gave a seat the same history, but {difference} differs between them. "
    "Use `tell` to tell the seat about everything that changes what it sees."
)
_UNTOLD_MOVE = (
    "An event is missing. Two different moves gave the same history to the seat that made them. "
    "Use `tell` to tell a seat about each of its own moves."
)


class _Histories(NamedTuple):
    """Some games after a step, with hashes of the history of each seat.

    Attributes:
        tables: The tables after the step.
        digests: A hash of each seat's whole history, with shape [games, seats].
        strict_digests: A hash of only this step's events, in the stricter form that is used to look for leaks.
    """

    tables: Tables
    digests: Ints
    strict_digests: Ints


def pick_legal(masks: Bytes, fractions: Doubles) -> Ints:
    """Return a legal action for each mask. Each fraction, from 0 up to 1, says how far along the legal actions."""
    legal_so_far = masks.cumsum(axis=-1)
    index = (fractions * legal_so_far[..., -1]).astype(int)
    return (legal_so_far > index[..., None]).argmax(axis=-1)


def first_wrong_field(game: Game, wrong: Flags) -> Field:
    """Return the field that holds the first True in `wrong`, whose last axis runs over an observation."""
    place = np.argwhere(wrong)[0, -1]
    return next(field for field in game.layout.fields.values() if place < field.stop)


class EventChecks:
    """Follows a batch of games from their deal, and checks the events of each step.

    Args:
        game: The game.
        require: `require(holds, problem)` fails in the first game whose row of `holds` is not all True.
        random: `random(*shape)` returns random fractions of this shape for each game.
    """

    def __init__(self, game: Game, require: Callable[[Flags, str], None], random: Callable[..., Doubles]) -> None:
        self.game = game
        self.require = require
        self.random = random
        self._digests: Ints | None = None  # These are the hashes of the histories so far.
        self._first_views: dict[tuple[int, int], tuple[Floats, Bytes]] = {}  # The key is a seat and a hash.

    def check_deal(self, tables: Tables, blanks: Tables) -> None:
        """Check the events of the deal that made `tables` from `blanks`."""
        dealt = self._replay(tables, blanks)
        self._advance_to(dealt)
        if not self.game.resample:
            return

        # Compare each game with the first game in which the seat knows the same.
        every_game = np.ones(len(tables), bool)
        for seat in range(tables["players"][0]):
            seats = np.full(len(tables), seat)
            knowledge = self._knowledge(tables, seats)
            _, firsts, groups = np.unique(knowledge, return_index=True, return_inverse=True, axis=0)
            partners = firsts[groups.ravel()]
            self._check_secret(dealt, _Histories._make(each[partners] for each in dealt), seats, every_game)

        # With a large pack, two random deals rarely look the same to a seat. Two decks that differ little often do.
        pair = self._deal_with_two_cards_swapped(tables, blanks)
        if pair:
            note = " The check found this by dealing from two stacked decks, in which two cards had changed places."
            self._check_secret(*pair, self._random_seats(tables), every_game, note)

    def check_move(self, tables: Tables, masks: Bytes, actions: Ints, thoroughly: bool) -> None:
        """Check the events of the step that is about to be played. `masks` are the masks of the movers."""
        seats = self._random_seats(tables)
        stepped = self._replay(tables, tables, actions)
        if thoroughly:
            self._check_own_move_is_told(tables, masks, actions, stepped, seats)
            self._check_worlds(tables, actions, stepped, seats)
        self._advance_to(stepped)

    def _replay(self, tables: Tables, blanks: Tables, actions: Ints | None = None) -> _Histories:
        """Play `actions` on copies of the tables. With no actions, make the tables' deal again from `blanks`."""
        count = len(tables)
        replayed = tables.copy()
        targets = tables.copy()
        moves = np.zeros((count, tables["steps"].max() + 1, self.game.table.SEATS), moves_dtype(self.game))
        digests, strict_digests = np.zeros((2, count, tables["players"][0]), np.int64)
        if actions is not None:
            moves[np.arange(count), tables["steps"], : actions.shape[1]] = actions + 1
            targets["steps"] += 1
            digests[:] = self._digests
        played = PlayedGames(targets, blanks, moves, np.zeros(count, np.int64))
        for rows in event_recorder(self.game).replay(replayed, np.full(count, actions is None), played):
            add_to_digests(self.game, rows, digests)
            add_to_digests(self.game, rows, strict_digests, strictly=True)
        return _Histories(replayed, digests, strict_digests)

    def _knowledge(self, tables: Tables, seats: Ints) -> Floats:
        """Return a vector for each table that depends only on what the seat knows: its world for a fixed seed."""
        worlds = Worlds(self.game, tables, seats).draw(np.zeros(len(tables), np.int64))
        return as_vectors(self.game.table, worlds)

    def _random_seats(self, tables: Tables) -> Ints:
        return (self.random() * tables["players"]).astype(np.int64)

    def _advance_to(self, histories: _Histories) -> None:
        """Adopt these histories. If a seat has had the same history before, it must have had the same view too."""
        self._digests = histories.digests
        every_seat = np.indices(histories.digests.shape)[1]
        observations, masks = observe_seats(self.game, histories.tables, every_seat)
        first_observations = observations.copy()
        first_masks = masks.copy()
        for (row, seat), digest in np.ndenumerate(histories.digests):
            view = observations[row, seat], masks[row, seat]
            first_view = self._first_views.setdefault((seat, int(digest)), view)
            first_observations[row, seat], first_masks[row, seat] = first_view
        self._check_complete((observations, masks), (first_observations, first_masks), np.ones(every_seat.shape, bool))

    def _check_complete(self, one: tuple[Floats, Bytes], other: tuple[Floats, Bytes], same_history: Flags) -> None:
        """Check that two sets of observations and masks agree wherever the history is the same."""
        wrong = (one[0] != other[0]) & same_history[..., None]
        if wrong.any():
            name = first_wrong_field(self.game, wrong).name
            self.require(~wrong, _MISSING.format(difference=f"the field {name!r} of its observation"))
        self.require((one[1] == other[1]) | ~same_history[..., None], _MISSING.format(difference="its action mask"))

    def _check_secret(self, one: _Histories, other: _Histories, seats: Ints, compared: Flags, note: str = "") -> None:
        """Check that a seat that was told different things in two games also knows different things afterwards."""
        rows = np.arange(len(seats))
        suspect = compared & (one.strict_digests[rows, seats] != other.strict_digests[rows, seats])
        suspect &= (one.tables["status"] == PLAYING) & (other.tables["status"] == PLAYING)
        if suspect.any():
            knowledge = self._knowledge(one.tables[suspect], seats[suspect])
            other_knowledge = self._knowledge(other.tables[suspect], seats[suspect])
            leaks = np.zeros(len(seats), bool)
            leaks[suspect] = (knowledge == other_knowledge).all(axis=1)
            self.require(~leaks, _LEAK + note)

    def _deal_with_two_cards_swapped(self, tables: Tables, blanks: Tables) -> tuple[_Histories, _Histories] | None:
        """Deal each game from two stacked decks that differ by one swap. Return None if the game ignores decks."""
        cards = np.array(members(blanks["pack"][0]) * int(blanks["packs"][0]))
        if not 1 < len(cards) < self.game.table.STACK:
            return None
        stacked = blanks.repeat(len(tables))
        stacked["stock"][:, 0] = len(cards)
        stacked["stock"][:, 1 : len(cards) + 1] = cards[self.random(len(cards)).argsort()]

        rows = np.arange(len(tables))[:, None]
        places = 1 + (self.random(2) * len(cards)).astype(np.int64)
        swapped = stacked.copy()
        swapped["stock"][rows, places] = stacked["stock"][rows, places[:, ::-1]]

        # A game obeys a stacked deck if its deal no longer depends on the seed.
        with_other_seeds = tables.copy()
        with_other_seeds["seed"] += 1
        try:
            dealt = self._replay(tables, stacked)
            reseeded = self._replay(with_other_seeds, stacked)
            same_stock = np.array_equal(dealt.tables["stock"], reseeded.tables["stock"])
            if not same_stock or not np.array_equal(dealt.digests, reseeded.digests):
                return None
            return dealt, self._replay(tables, swapped)
        except IndexError:  # A game that fills its own stock may overflow a stock that is already full.
            return None

    def _check_own_move_is_told(
        self, tables: Tables, masks: Bytes, actions: Ints, stepped: _Histories, seats: Ints
    ) -> None:
        """Check that a seat's history changes if the seat plays another action."""
        rows = np.arange(len(tables))
        playing = tables["status"] == PLAYING
        if self.game.simultaneous:
            movers = moving_seats = seats
        else:
            movers = np.zeros_like(seats)
            moving_seats = np.where(playing, tables["turn"], 0)
        other_actions = actions.copy()
        other_actions[rows, movers] = pick_legal(masks[rows, movers], self.random())
        other = self._replay(tables, tables, other_actions)

        action_differs = (other_actions != actions).any(axis=1)
        same_history = (stepped.digests == other.digests) & (stepped.strict_digests == other.strict_digests)
        self.require(~(playing & action_differs & same_history[rows, moving_seats]), _UNTOLD_MOVE)

    def _check_worlds(self, tables: Tables, actions: Ints, stepped: _Histories, seats: Ints) -> None:
        """Play the step in a world that looks the same to the seat, and that has the same future chance."""
        game = self.game
        rows = np.arange(len(tables))
        playing = tables["status"] == PLAYING
        worlds = tables.copy()
        if game.resample:
            worlds = Worlds(game, tables, seats).draw((self.random() * 2**53).astype(np.int64))
            for name in ("seed", "redeals", "rng"):
                worlds[name] = tables[name]
        movers = np.indices(actions.shape)[1] if game.simultaneous else np.where(playing, worlds["turn"], 0)[:, None]
        _, masks = observe_seats(game, worlds, movers)
        is_legal = np.take_along_axis(masks, actions[..., None], 2)[..., 0] != 0
        views = observe_seats(game, stepped.tables, seats[:, None])

        def play_in_worlds(keep_action: Flags) -> _Histories:
            """Keep these actions, replace the others at random, and check that the seat's history is complete."""
            chosen = np.where(keep_action, actions, pick_legal(masks, self.random(actions.shape[1])))
            there = self._replay(worlds, worlds, chosen)
            same_history = (stepped.digests == there.digests)[rows, seats] & playing
            self._check_complete(views, observe_seats(game, there.tables, seats[:, None]), same_history[:, None])
            return there

        there = play_in_worlds(is_legal)
        if game.resample:
            # After a new deal, a seat's knowledge says nothing about the old cards, so it cannot show a leak.
            same_deal = (stepped.tables["deal"] == tables["deal"]) & (there.tables["deal"] == tables["deal"])
            self._check_secret(stepped, there, seats, is_legal.all(axis=1) & same_deal)
        # Let the other seats play differently too, which finds a move that the seat sees but is not told about.
        play_in_worlds(is_legal & (movers == seats[:, None]))
