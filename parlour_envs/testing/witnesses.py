"""The checks on a game's events: that they tell a seat all that it knows, and nothing more."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.packs import members
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints, as_vectors
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.event_recorder import Script, event_recorder, moves_dtype
from parlour_envs.engine.worlds import Worlds
from parlour_envs.history.event_arrays import add_to_digests

LEAK = (
    "an event gives away something hidden. Make it `private` or the detail `secret`, or if the seat is meant to see "
    "it and `resample` may forget it, make it `fleeting`"
)
MISSING = "an event is missing: two games give a seat the same history, but not the same"
UNTOLD_MOVE = "an event is missing: two different moves give the seat that makes them the same history"


class Told(NamedTuple):
    """Some tables after a step, and for each seat a digest of what it was told."""

    tables: Tables
    digests: Ints
    strict_digests: Ints


def views(game: Game, tables: Tables, seats: Ints) -> tuple[Floats, Bytes]:
    seen, masks = (
        np.empty((*seats.shape, game.layout.size), np.float32),
        np.empty((*seats.shape, game.actions), np.int8),
    )
    drivers(game).observe(tables, np.ones(len(tables), bool), np.ascontiguousarray(seats), seen, masks)
    return seen, masks


def nth_legal(masks: Bytes, fractions: Doubles) -> Ints:
    before = masks.cumsum(axis=-1)
    return (before > (fractions * before[..., -1]).astype(int)[..., None]).argmax(axis=-1)


class Witnesses:
    """It follows some games from their deal. `require(holds, fault)` and `draw(*shape)` have a row for each."""

    def __init__(self, game: Game, require: Callable[[Flags, str], None], draw: Callable[..., Doubles]) -> None:
        self.game, self.require, self.draw = game, require, draw
        self._met: dict[tuple[int, int], tuple[Floats, Bytes]] = {}

    def _told(self, tables: Tables, blanks: Tables, actions: Ints | None = None, before: Ints | None = None) -> Told:
        """The deal of these tables, or else one step from them."""
        shadows, targets, count = tables.copy(), tables.copy(), len(tables)
        moves = np.zeros((count, tables["steps"].max() + 1, self.game.table.SEATS), moves_dtype(self.game))
        if actions is not None:
            moves[np.arange(count), tables["steps"], : actions.shape[1]] = actions + 1
            targets["steps"] += 1
        digests, strict = np.zeros((2, count, tables["players"][0]), np.int64)
        digests += 0 if before is None else before
        script = Script(targets, blanks, moves, np.zeros(count, np.int64))
        for rows in event_recorder(self.game).follow(shadows, np.full(count, actions is None), script):
            add_to_digests(self.game, rows, digests)
            add_to_digests(self.game, rows, strict, strictly=True)
        return Told(shadows, digests, strict)

    def _knowledge(self, tables: Tables, seats: Ints) -> Floats:
        return as_vectors(self.game.table, Worlds(self.game, tables, seats).draw(np.zeros(len(tables), np.int64)))

    def _some_seats(self, tables: Tables) -> Ints:
        return (self.draw() * tables["players"]).astype(np.int64)

    def _check_complete(self, one: tuple[Floats, Bytes], other: tuple[Floats, Bytes], alike: Flags) -> None:
        wrong = (one[0] != other[0]) & alike[..., None]
        if wrong.any():
            name = next(each.name for each in self.game.layout.fields.values() if np.argwhere(wrong)[0, -1] < each.stop)
            self.require(~wrong, f"{MISSING} field {name!r} of its observation")
        self.require((one[1] == other[1]) | ~alike[..., None], f"{MISSING} mask")

    def _check_repeats(self, told: Told) -> None:
        """In a small game, one history comes up in many deals."""
        self._digests = told.digests
        seen = views(self.game, told.tables, np.indices(told.digests.shape)[1])
        first = seen[0].copy(), seen[1].copy()
        for (row, seat), digest in np.ndenumerate(told.digests):
            met = self._met.setdefault((seat, int(digest)), (seen[0][row, seat], seen[1][row, seat]))
            first[0][row, seat], first[1][row, seat] = met
        self._check_complete(seen, first, np.ones(told.digests.shape, bool))

    def _check_secret(self, one: Told, other: Told, seats: Ints, judged: Flags, where: str = "") -> None:
        rows = np.arange(len(seats))
        judged = judged & (one.strict_digests[rows, seats] != other.strict_digests[rows, seats])
        for each in (one.tables, other.tables):
            judged &= each["status"] == PLAYING
        if judged.any():
            known, known_there = (self._knowledge(each.tables[judged], seats[judged]) for each in (one, other))
            judged[judged] = (known == known_there).all(axis=1)
            self.require(~judged, where + LEAK)

    def check_deal(self, tables: Tables, blanks: Tables) -> None:
        told, everywhere = self._told(tables, blanks), np.ones(len(tables), bool)
        self._check_repeats(told)
        if not self.game.resample:
            return
        for seat in range(tables["players"][0]):
            seats = np.full(len(tables), seat)
            _, firsts, which = np.unique(self._knowledge(tables, seats), True, True, axis=0)
            self._check_secret(told, Told._make(each[firsts[which.ravel()]] for each in told), seats, everywhere)
        if decks := self._decks_two_cards_apart(tables, blanks):
            self._check_secret(*decks, self._some_seats(tables), everywhere, "with a stacked deck, ")

    def _decks_two_cards_apart(self, tables: Tables, blanks: Tables) -> tuple[Told, Told] | None:
        """None for a game that does not deal from a stacked deck."""
        cards, rows = np.array(members(blanks["pack"][0]) * int(blanks["packs"][0])), np.arange(len(tables))
        if not 1 < len(cards) < self.game.table.STACK:
            return None
        one, dealt = blanks.repeat(len(rows)), tables.copy()
        one["stock"][:, 0], one["stock"][:, 1 : len(cards) + 1] = len(cards), cards[self.draw(len(cards)).argsort()]
        other, places = one.copy(), 1 + (self.draw(2) * len(cards)).astype(np.int64)
        other["stock"][rows[:, None], places] = one["stock"][rows[:, None], places[:, ::-1]]
        dealt["seed"] += 1
        try:
            told, reseeded = self._told(tables, one), self._told(dealt, one)
            obeys = np.array_equal(told.tables["stock"], reseeded.tables["stock"])
            return (told, self._told(tables, other)) if obeys and np.array_equal(told[1], reseeded[1]) else None
        except IndexError:
            return None

    def check_move(self, tables: Tables, masks: Bytes, actions: Ints, closely: bool) -> None:
        """These moves are about to be made, and `masks` are the movers'."""
        rows, playing, seats = np.arange(len(tables)), tables["status"] == PLAYING, self._some_seats(tables)
        told = self._told(tables, tables, actions, self._digests)
        if closely:
            own, changed = seats if self.game.simultaneous else 0 * seats, actions.copy()
            changed[rows, own] = nth_legal(masks[rows, own], self.draw())
            other, mover = (
                self._told(tables, tables, changed, self._digests),
                seats if self.game.simultaneous else tables["turn"],
            )
            alike = (told.digests == other.digests) & (told.strict_digests == other.strict_digests)
            self.require(~(playing & (changed != actions).any(axis=1) & alike[rows, mover * playing]), UNTOLD_MOVE)
            self._check_worlds(tables, actions, told, seats)
        self._check_repeats(told)

    def _check_worlds(self, tables: Tables, actions: Ints, told: Told, seats: Ints) -> None:
        """Play on in a world that looks the same, with the same luck: by the same moves, and then by any."""
        game, rows, worlds = self.game, np.arange(len(tables)), tables.copy()
        if game.resample:
            worlds = Worlds(game, tables, seats).draw((self.draw() * 2**53).astype(np.int64))
            for name in ("seed", "redeals", "rng"):
                worlds[name] = tables[name]
        playing = tables["status"] == PLAYING
        movers = np.indices(actions.shape)[1] if game.simultaneous else (worlds["turn"] * playing)[:, None]
        masks = views(game, worlds, movers)[1]
        is_legal = np.take_along_axis(masks, actions[..., None], 2)[..., 0] != 0
        for keeps in (is_legal, is_legal & (movers == seats[:, None])):
            chosen = np.where(keeps, actions, nth_legal(masks, self.draw(actions.shape[1])))
            there = self._told(worlds, worlds, chosen, self._digests)
            alike = (told.digests == there.digests)[rows, seats] & playing
            seen, seen_there = (views(game, each.tables, seats[:, None]) for each in (told, there))
            self._check_complete(seen, seen_there, alike[:, None])
            if game.resample and keeps is is_legal:
                # A new deal wipes out all that was known of the last.
                same_deal = (told.tables["deal"] == tables["deal"]) & (there.tables["deal"] == tables["deal"])
                self._check_secret(told, there, seats, is_legal.all(axis=1) & same_deal)
