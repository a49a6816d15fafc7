"""The compiled entry points: loops over tables, written once and specialised to each game on first use."""

import functools
import sys
from typing import Any

import numpy as np

from parlour_envs.compiler.freezing import digest_of, freeze
from parlour_envs.compiler.intrinsics import as_record, fetch_ahead
from parlour_envs.compiler.kernels import FLAG, INT, Kernel, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.machine import scratch, wipe
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints
from parlour_envs.core.table import ENDED, PLAYING, RAISE, TRUNCATED, blend, derive_seed
from parlour_envs.engine.referee import Rules, referee
from parlour_envs.errors import InputError

REFUSED, OVER = -1, -2  # what `step_one` returns in place of the next seat to move
_CACHE_BYTES = 16 << 20  # a larger batch waits on memory, unless it asks for each game a little early

_INTS, _INTS2, _FLAGS = array_of(np.int64), array_of(np.int64, 2), array_of(np.bool_)
_VIEWS = (_INTS2, array_of(np.float32, 3), array_of(np.int8, 3))


class Drivers:
    """One game's kernels. Those that take `first` and `stop` work on that range of tables, for threads."""

    def __init__(self, game: Game) -> None:
        self.game = game
        frozen = freeze([getattr(game, name) for name in Rules._fields], game.bounds_checks)
        self.rules = Rules(*frozen.value)
        self.referee = referee(game, self.rules)
        self._frozen = frozen

    def fingerprint(self) -> str | None:
        """It changes with the rules, and may with the version of Python or Parlour. None if it cannot be known."""
        game, layout = self.game, self.game.layout
        shapes = (game.dtype, game.actions, game.row, game.simultaneous, game.horizon, layout.describe())
        with np.printoptions(threshold=sys.maxsize):
            items = repr(layout.items)
        return None if self._frozen.unknown else digest_of(self._frozen.digest, shapes, items)[:24]

    def compile(self, function: Kernel, *arguments: Any, hot: bool = False) -> Kernel:
        """Compile a function whose first argument is an array of this game's tables."""
        game = self.game
        return kernel(
            function, (array_of(game.dtype), *arguments), game.title, game.bounds_checks, hot and not game.bounds_checks
        )

    def compile_all(self, *unwanted: str) -> None:
        absent = {*unwanted, *(name for name in ("resample", "heuristic") if not getattr(self.rules, name))}
        for name, member in vars(Drivers).items():
            if isinstance(member, functools.cached_property) and name not in absent:
                getattr(self, name)

    @functools.cached_property
    def reset(self) -> Kernel:
        begin = self.referee.begin

        def reset(tables: Tables, blanks: Tables, seeds: Ints, where: Flags) -> None:
            for index in range(len(tables)):
                if where[index]:
                    begin(tables, index, blanks, seeds[index])

        return self.compile(reset, array_of(self.game.dtype), _INTS, _FLAGS)

    @functools.cached_property
    def step_one(self) -> Kernel:
        step, offenders = self.referee.step, self.referee.offenders

        def step_one(tables: Tables, actions: Ints, rewards: Doubles) -> int:
            table = tables[0]
            if table.on_illegal == RAISE and offenders(table, actions):
                return REFUSED
            wipe(rewards)
            step(table, actions, rewards)
            return table.turn if table.status == PLAYING else OVER

        return self.compile(step_one, _INTS, array_of(np.float64))

    @functools.cached_property
    def observe_one(self) -> Kernel:
        show = self.referee.show

        def observe_one(tables: Tables, seat: int, observation: Floats, mask: Bytes) -> None:
            show(tables[0], seat, observation, mask)

        return self.compile(observe_one, INT, array_of(np.float32), array_of(np.int8))

    @functools.cached_property
    def observe(self) -> Kernel:
        show = self.referee.show

        def observe(tables: Tables, where: Flags, seats: Ints, observations: Floats, masks: Bytes) -> None:
            for index in range(len(tables)):
                if where[index]:
                    for column in range(seats.shape[1]):
                        show(tables[index], seats[index, column], observations[index, column], masks[index, column])

        return self.compile(observe, _FLAGS, *_VIEWS)

    @functools.cached_property
    def first_refused(self) -> Kernel:
        offenders, action_count = self.referee.offenders, self.game.actions

        def first_refused(tables: Tables, actions: Ints, active: Flags, first: int, stop: int) -> int:
            for index in range(first, stop):
                table = tables[index]
                if active[index] and table.status == PLAYING and offenders(table, actions[index]):
                    for action in actions[index]:
                        if table.on_illegal == RAISE or not 0 <= action < action_count:
                            return index
            return -1

        return self.compile(first_refused, _INTS2, _FLAGS, INT, INT, hot=True)

    @functools.cached_property
    def step(self) -> Kernel:
        begin, advance, show = self.referee.begin, self.referee.step, self.referee.show
        is_forced, simultaneous = self.referee.is_forced, self.game.simultaneous

        def step(
            tables: Tables,
            blanks: Tables,
            actions: Ints,
            active: Flags,
            autoreset: bool,
            skip_forced: bool,
            show_all: bool,
            seats: Ints,
            observations: Floats,
            masks: Bytes,
            rewards: Floats,
            terminated: Flags,
            truncated: Flags,
            first: int,
            stop: int,
        ) -> None:
            wipe(rewards[first:stop])
            outgrows_cache = tables.nbytes + observations.nbytes > _CACHE_BYTES
            for index in range(first, stop):
                if outgrows_cache and active[index]:
                    fetch_ahead(tables, index + 2)
                    fetch_ahead(observations, index + 2)
                table = tables[index]
                moves = active[index] and table.status == PLAYING
                while moves:
                    advance(table, actions[index], rewards[index])
                    if not (skip_forced and is_forced(table, actions[index])):
                        break
                terminated[index], truncated[index] = table.status == ENDED, table.status == TRUNCATED
                if autoreset and table.status != PLAYING:
                    begin(tables, index, blanks, derive_seed(table.seed, 0))
                if moves or show_all:
                    for mover in range(seats.shape[1] if simultaneous else 1):
                        seats[index, mover] = seat = mover if simultaneous else table.turn
                        show(table, seat, observations[index, mover], masks[index, mover])

        inputs = (array_of(self.game.dtype), _INTS2, _FLAGS, FLAG, FLAG, FLAG)
        return self.compile(step, *inputs, *_VIEWS, array_of(np.float32, 2), _FLAGS, _FLAGS, INT, INT, hot=True)

    @functools.cached_property
    def random_actions(self) -> Kernel:
        random_action, simultaneous = self.referee.random_action, self.game.simultaneous

        def random_actions(tables: Tables, luck: int, actions: Ints, first: int, stop: int) -> None:
            movers = actions.shape[1] if simultaneous else 1
            for index in range(first, stop):
                for mover in range(movers):
                    actions[index, mover] = random_action(tables[index], mover, luck + index * movers + mover)

        return self.compile(random_actions, INT, _INTS2, INT, INT, hot=True)

    @functools.cached_property
    def resample(self) -> Kernel:
        if not self.rules.resample:
            raise InputError(f"{self.game.title} has no `resample`, which search and imagined worlds need.")
        reimagine = self.referee.reimagine

        def resample(tables: Tables, seats: Ints, seeds: Ints) -> None:
            for index in range(len(tables)):
                reimagine(tables[index], seats[index], seeds[index])

        return self.compile(resample, _INTS, _INTS)

    @functools.cached_property
    def standings(self) -> Kernel:
        return self._judge(self.rules.standing)

    @functools.cached_property
    def prospects(self) -> Kernel:
        return self._judge(self.rules.prospects or self.rules.standing)

    def _judge(self, standing: Kernel) -> Kernel:
        def standings(tables: Tables, payoffs: Doubles) -> None:
            for index in range(len(tables)):
                table = tables[index]
                if table.status == PLAYING:
                    standing(table, payoffs[index])
                else:
                    for seat in range(table.players):
                        payoffs[index, seat] = table.payoffs[seat]

        return self.compile(standings, array_of(np.float64, 2))

    @functools.cached_property
    def play_out(self) -> Kernel:
        play, random_action = self.referee.play, self.referee.random_action
        simultaneous, most_seats = self.game.simultaneous, self.game.table.SEATS

        def play_out(tables: Tables, luck: int, first: int, stop: int) -> None:
            actions = scratch(most_seats)
            for index in range(first, stop):
                table, draw = tables[index], blend(luck, index)
                while table.status == PLAYING:
                    for mover in range(table.players if simultaneous else 1):
                        draw += 1
                        actions[mover] = random_action(table, mover, draw)
                    play(table, actions)

        return self.compile(play_out, INT, INT, INT, hot=True)

    @functools.cached_property
    def heuristic(self) -> Kernel:
        choose, view_dtype = self.rules.heuristic, self.game.layout.dtype

        def heuristic(observations: Floats, masks: Bytes, luck: Ints, actions: Ints) -> None:
            for row in range(len(actions)):
                mask, choices, last = masks[row], 0, 0
                for action in range(len(mask)):
                    choices, last = choices + (mask[action] != 0), max(last, action * (mask[action] != 0))
                chosen = choose(as_record(observations[row], view_dtype), mask, luck[row]) if choices > 1 else last
                if chosen < 0 or not mask[chosen]:
                    raise IndexError("the heuristic chose an action that is not legal")
                actions[row] = chosen

        # Its input comes from the caller, who may have made it up, so its indices are always checked.
        signature = (array_of(np.float32, 2), array_of(np.int8, 2), _INTS, _INTS)
        return kernel(heuristic, signature, f"the heuristic of {self.game.title}", checked=True, hot=True)


@functools.cache
def drivers(game: Game) -> Drivers:
    """A game's kernels. The first call fixes its rules."""
    return Drivers(game)
